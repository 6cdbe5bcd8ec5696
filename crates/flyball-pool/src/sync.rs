//! Locks, threads and the clock, in one place so that the model checker can stand in for them.

use std::sync::PoisonError;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread;
use std::time::Instant;

pub(crate) fn now() -> Instant {
    Instant::now()
}

/// Poison is ignored because no task runs, and none is dropped, under one of this crate's locks.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait<'a, T>(bell: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    bell.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait_until<'a, T>(bell: &Condvar, guard: MutexGuard<'a, T>, end: Instant) -> MutexGuard<'a, T> {
    let left = end.saturating_duration_since(now());
    bell.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
}
