//! The real locks, threads and clock.

use std::sync::PoisonError;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread;
use std::time::{Duration, Instant};

/// A tenth of what it takes to put a thread to sleep and wake it on another core.
const SPIN_TIME: Duration = Duration::from_micros(3);

/// How many times a thread backs off from a held lock before it sleeps on it.
const BACK_OFFS: u32 = 6;

pub(crate) fn now() -> Instant {
    Instant::now()
}

/// Spins by the clock, because the length of a spin instruction varies tenfold between processors.
pub(crate) fn spin_briefly() {
    let start = now();
    while start.elapsed() < SPIN_TIME {
        std::hint::spin_loop();
    }
}

/// Poison is ignored because none of the caller's code runs under one of this crate's locks.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks a mutex that several threads take over and over. Polling it would pull its cache line from the
/// holder each time; backing off lets the holder take it many times at full speed.
#[inline]
pub(crate) fn lock_backing_off<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..BACK_OFFS {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        spin_briefly();
    }
    lock(mutex)
}

pub(crate) fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait_until<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    deadline: Instant,
) -> MutexGuard<'a, T> {
    let left = deadline.saturating_duration_since(now());
    condvar.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
}

pub(crate) fn start_thread(
    name: String,
    stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<thread::ThreadId> {
    let mut builder = thread::Builder::new().name(name);
    if let Some(bytes) = stack_size {
        builder = builder.stack_size(bytes);
    }
    builder.spawn(body).map(|started| started.thread().id())
}
