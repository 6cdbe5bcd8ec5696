//! Adaptive batch sizes: how many messages a stage is given at once.
//!
//! The size falls at once but at most doubles, because a few quick messages prove little.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// How long one assignment should take: long enough to repay waking a thread, short enough to share
/// the work out and to keep latency low.
pub(crate) const TARGET_ASSIGNMENT_TIME: Duration = Duration::from_millis(2);

const MAX_PER_ASSIGNMENT: usize = 16_384;

/// The messages of an invocation should still be in the core's cache when the next step takes them.
/// With fewer, threads meet more often at the step's counters, which is slow between distant cores.
const MAX_PER_INVOCATION: usize = 512;

/// Learns how many messages a stage gets through in [`TARGET_ASSIGNMENT_TIME`].
pub(crate) struct BatchSizer(AtomicUsize);

impl BatchSizer {
    /// Starts at one, in case the stage is slow.
    pub fn new() -> Self {
        Self(AtomicUsize::new(1))
    }

    pub fn per_assignment(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn per_invocation(&self) -> usize {
        (self.per_assignment() / 4).clamp(1, MAX_PER_INVOCATION)
    }

    pub fn record(&self, messages: usize, elapsed: Duration) {
        let target_nanos = TARGET_ASSIGNMENT_TIME.as_nanos() as u64;
        let elapsed_nanos = (elapsed.as_nanos() as u64).max(1);
        let measured = target_nanos * messages as u64 / elapsed_nanos;
        let max = (self.per_assignment() * 2).min(MAX_PER_ASSIGNMENT);
        self.0.store((measured as usize).clamp(1, max), Relaxed);
    }
}
