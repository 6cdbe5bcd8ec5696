//! Decides whether a stage's assignments go through the pool's queue, or are run by the thread that made them possible.
//!
//! Order, concurrency limits and back-pressure are the same either way.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// About what it costs to wake a thread.
const ENABLE_BELOW: Duration = Duration::from_micros(50);
/// Well above [`ENABLE_BELOW`], so that a stage near the line does not change back and forth.
const DISABLE_FROM: Duration = Duration::from_micros(250);
const MIN_ASSIGNMENTS: u64 = 8;

#[derive(Default)]
pub(crate) struct QueueBypass {
    is_enabled: AtomicBool,
    assignments: AtomicU64,
    nanos: AtomicU64,
}

impl QueueBypass {
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load(Relaxed)
    }

    pub fn record(&self, assignment_time: Duration) {
        self.assignments.fetch_add(1, Relaxed);
        self.nanos.fetch_add(assignment_time.as_nanos() as u64, Relaxed);
    }

    /// Decides anew from the assignments since the last decision. If that changes it, gives their mean time.
    pub fn update(&self) -> Option<Duration> {
        if self.assignments.load(Relaxed) < MIN_ASSIGNMENTS {
            return None;
        }
        let assignments = self.assignments.swap(0, Relaxed);
        let nanos = self.nanos.swap(0, Relaxed);
        let mean = Duration::from_nanos(nanos / assignments.max(1));
        let threshold = if self.is_enabled() { DISABLE_FROM } else { ENABLE_BELOW };
        let is_enabled = mean < threshold;
        let was_enabled = self.is_enabled.swap(is_enabled, Relaxed);
        (is_enabled != was_enabled).then_some(mean)
    }
}
