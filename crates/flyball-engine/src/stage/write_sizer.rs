//! How many messages may wait for a writer in a job with checkpoints.
//!
//! A barrier waits behind them, so they should be written soon. But each write has a fixed cost, so they must not be few.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const TARGET_TIME: Duration = Duration::from_millis(500);
/// The fixed cost is to be at most one part in this many of a write.
const FIXED_COST_PARTS: u32 = 10;
const MAX_GROWTH: f64 = 8.0;

pub(crate) struct WriteSizer {
    messages: AtomicUsize,
    /// The shortest write stands for the fixed cost.
    shortest_nanos: AtomicU64,
}

impl WriteSizer {
    pub fn new() -> Self {
        Self { messages: 1.into(), shortest_nanos: u64::MAX.into() }
    }

    pub fn messages(&self) -> usize {
        self.messages.load(Relaxed)
    }

    pub fn record(&self, messages: usize, time: Duration) {
        let nanos = time.as_nanos() as u64;
        let shortest = Duration::from_nanos(self.shortest_nanos.fetch_min(nanos, Relaxed).min(nanos));
        let target = TARGET_TIME.max(shortest * FIXED_COST_PARTS);
        let fitting = ((messages as f64 * target.div_duration_f64(time).min(MAX_GROWTH)) as usize).max(1);
        if time > target {
            self.messages.store(fitting, Relaxed);
        } else {
            self.messages.fetch_max(fitting, Relaxed);
        }
    }
}
