//! When to take a checkpoint. The job has to run dry for one, which is free if its steps are quick and costly if they
//! wait for long.

use std::time::Duration;

use flyball_engine::Epoch;

/// Half of the promise, since an epoch may take longer than the one before.
const DEFAULT_LENGTH: Duration = Duration::from_millis(500);
/// An epoch is made long enough that running dry is at most one part in this many of it.
const PARTS: u32 = 10;
const MIN_SLACK: Duration = Duration::from_millis(200);
const MAX_SLACK: Duration = Duration::from_secs(60);
const GROWTH: f64 = 8.0;
/// A source that only trickles keeps this much of an allowance that it has not used.
const TRICKLE: usize = 64;

/// Nothing is known of the steps yet, and one may take minutes.
pub(super) const FIRST_ALLOWANCE: usize = 1;

pub(super) struct Interval {
    allowance: usize,
    /// The age at which the epoch ends, if its allowance lasts that long.
    pub length: Duration,
}

impl Interval {
    pub fn new() -> Self {
        Self { allowance: FIRST_ALLOWANCE, length: DEFAULT_LENGTH }
    }

    /// The allowance after an epoch that has ended at this age.
    pub fn after(&mut self, epoch: &Epoch, age: Duration) -> usize {
        self.length = DEFAULT_LENGTH.max(epoch.slack * PARTS);
        let fitting = (epoch.admitted as f64 * self.length.div_duration_f64(age).min(GROWTH)) as usize;
        let unused = if epoch.admitted < self.allowance { self.allowance.min(TRICKLE) } else { 1 };
        self.allowance = fitting.max(unused);
        self.allowance
    }

    /// A further allowance, if running dry is costing too much for an epoch of this age. A message may even be waiting
    /// for one that is not let in.
    pub fn extension(&mut self, epoch: &Epoch, age: Duration) -> Option<usize> {
        if epoch.slack <= (age / PARTS).clamp(MIN_SLACK, MAX_SLACK) {
            return None;
        }
        self.allowance = epoch.admitted.max(1).saturating_mul(GROWTH as usize);
        self.length = 3 * age;
        Some(self.allowance)
    }
}
