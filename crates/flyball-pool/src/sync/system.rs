//! The real locks, threads and clock.

use std::sync::PoisonError;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread;
use std::time::{Duration, Instant};

/// A tenth of what it takes to put a thread to sleep and wake it on another core.
const MOMENT: Duration = Duration::from_micros(3);

/// How many moments a thread stands back from a taken lock before it sleeps on it.
const BACK_OFFS: u32 = 6;

pub(crate) fn now() -> Instant {
    Instant::now()
}

/// Spins by the clock, because the length of a spin instruction varies tenfold between processors.
pub(crate) fn spin_a_moment() {
    let start = now();
    while start.elapsed() < MOMENT {
        std::hint::spin_loop();
    }
}

/// Poison is ignored because none of the caller's code runs under one of this crate's locks.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks a mutex that several threads take over and over. Watching it would pull its cache line from the
/// holder on every turn; standing back lets the holder take many turns at full speed.
#[inline]
pub(crate) fn lock_backing_off<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..BACK_OFFS {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        spin_a_moment();
    }
    lock(mutex)
}

pub(crate) fn wait<'a, T>(bell: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    bell.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait_until<'a, T>(bell: &Condvar, guard: MutexGuard<'a, T>, end: Instant) -> MutexGuard<'a, T> {
    let left = end.saturating_duration_since(now());
    bell.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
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
