use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// About what it costs to wake a thread.
const LIGHT: Duration = Duration::from_micros(50);
/// Well above [`LIGHT`], so that a port near the line does not change back and forth.
const HEAVY: Duration = Duration::from_micros(250);
const LEAST_ASSIGNMENTS: u64 = 8;

/// Decides whether a port's assignments go through the pool's queue, or are run by the thread that made them
/// possible. Order, levels and back-pressure are the same either way.
#[derive(Default)]
pub(crate) struct Handover {
    is_direct: AtomicBool,
    assignments: AtomicU64,
    nanos: AtomicU64,
}

impl Handover {
    pub fn is_direct(&self) -> bool {
        self.is_direct.load(Relaxed)
    }

    pub fn measure(&self, assignment: Duration) {
        self.assignments.fetch_add(1, Relaxed);
        self.nanos.fetch_add(assignment.as_nanos() as u64, Relaxed);
    }

    /// Looks at the assignments since it last did. If it changes its mind, gives their mean time.
    pub fn reconsider(&self) -> Option<Duration> {
        let enough = self.assignments.load(Relaxed) >= LEAST_ASSIGNMENTS;
        let assignments = enough.then(|| self.assignments.swap(0, Relaxed))?;
        let mean = Duration::from_nanos(self.nanos.swap(0, Relaxed) / assignments.max(1));
        let is_direct = mean < if self.is_direct() { HEAVY } else { LIGHT };
        (self.is_direct.swap(is_direct, Relaxed) != is_direct).then_some(mean)
    }
}
