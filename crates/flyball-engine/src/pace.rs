use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// How long one assignment should take: long enough to repay waking a thread, short enough to share
/// the work out and to keep latency low.
pub(crate) const ASSIGNMENT_TIME: Duration = Duration::from_millis(2);

const MAX_PER_ASSIGNMENT: usize = 16_384;

/// A turn's messages should still be in the core's cache when the next step takes them.
const MAX_PER_TURN: usize = 128;

/// How many messages a stage gets through in [`ASSIGNMENT_TIME`], learned from its own turns.
pub(crate) struct Pace(AtomicUsize);

impl Pace {
    /// Starts at one, in case the stage is slow.
    pub fn new() -> Self {
        Self(AtomicUsize::new(1))
    }

    pub fn per_assignment(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn per_turn(&self) -> usize {
        (self.per_assignment() / 4).clamp(1, MAX_PER_TURN)
    }

    /// Falls at once but rises by steps, because a few quick messages prove little.
    pub fn learn(&self, messages: usize, took: Duration) {
        let measured = ASSIGNMENT_TIME.as_nanos() as u64 * messages as u64 / (took.as_nanos() as u64).max(1);
        let most = (self.per_assignment() * 2).min(MAX_PER_ASSIGNMENT);
        self.0.store((measured as usize).clamp(1, most), Relaxed);
    }
}
