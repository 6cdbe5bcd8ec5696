//! Loom's locks and threads and a simulated clock, under the names of the real ones.
//!
//! Loom runs all of a model's threads on one real thread, so a real thread-local is shared by all of them.

use std::cell::Cell;
use std::io;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

pub(crate) use loom::sync::Condvar;
pub(crate) use loom::thread;

/// A deadline at least this far off never passes, so a model that relies on one fails as a deadlock.
const NEVER: Duration = Duration::from_secs(60);

const STACK_SIZE: usize = 1 << 15;

thread_local! {
    static CLOCK: Cell<Instant> = Cell::new(Instant::now());
    static THREADS_GRANTED: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }
}

/// Remembers its mutex, so that a timed wait can lock it again.
pub(crate) struct MutexGuard<'a, T> {
    held: loom::sync::MutexGuard<'a, T>,
    mutex: &'a Mutex<T>,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.held
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.held
    }
}

pub(crate) fn now() -> Instant {
    CLOCK.get()
}

pub(crate) fn spin_briefly() {}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    MutexGuard { held: mutex.0.lock().unwrap(), mutex }
}

pub(crate) use lock as lock_backing_off;

pub(crate) fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    MutexGuard { held: condvar.wait(guard.held).unwrap(), mutex: guard.mutex }
}

/// Loom's own timed wait never times out. This one does, at any point that loom picks after the unlock.
pub(crate) fn wait_until<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    deadline: Instant,
) -> MutexGuard<'a, T> {
    if deadline - now() >= NEVER {
        return wait(condvar, guard);
    }
    drop(guard.held);
    let guard = lock(guard.mutex);
    CLOCK.set(now().max(deadline));
    guard
}

/// Sets how many more threads the system will start.
pub(crate) fn grant_threads(threads: usize) {
    THREADS_GRANTED.set(threads);
}

pub(crate) fn start_thread(
    name: String,
    _stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<thread::ThreadId> {
    grant_threads(THREADS_GRANTED.get().checked_sub(1).ok_or(io::ErrorKind::WouldBlock)?);
    thread::Builder::new().name(name).stack_size(STACK_SIZE).spawn(body).map(|started| started.thread().id())
}
