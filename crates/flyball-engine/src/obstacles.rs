//! What has lately kept a step from doing more, other than its concurrency limit.
//!
//! A message that meets no obstacle takes no lock here.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::MessageError;
use crate::locks::Blocker;

#[derive(Default)]
pub(crate) struct Obstacles {
    awaited_lock: Mutex<Option<Arc<str>>>,
    failures_in_a_row: AtomicU64,
    /// The kind and the status of the last error.
    last_error: Mutex<(&'static str, u16)>,
}

/// The attempts of a step that have failed since one last succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FailedAttempts {
    /// How many there are.
    pub count: u64,
    /// The [kind](MessageError::kind) of the last one's error.
    pub kind: &'static str,
    /// Its [status](MessageError::status).
    pub status: u16,
}

impl Obstacles {
    pub fn record_wait(&self, blocker: Blocker) {
        *self.awaited_lock.lock() = match blocker {
            Blocker::Lock(name) => Some(name),
            Blocker::Permits => None,
        };
    }

    pub fn record_attempt(&self, error: Option<&MessageError>) {
        if let Some(error) = error {
            *self.last_error.lock() = (error.kind(), error.status());
            self.failures_in_a_row.fetch_add(1, Relaxed);
        } else if self.failures_in_a_row.load(Relaxed) > 0 {
            self.failures_in_a_row.store(0, Relaxed);
        }
    }

    pub fn awaited_lock(&self) -> Option<Arc<str>> {
        self.awaited_lock.lock().clone()
    }

    pub fn failed_attempts(&self) -> Option<FailedAttempts> {
        let count = self.failures_in_a_row.load(Relaxed);
        let (kind, status) = *self.last_error.lock();
        (count > 0).then_some(FailedAttempts { count, kind, status })
    }
}
