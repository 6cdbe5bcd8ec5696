//! Turning a level that changes into a histogram.

use std::time::{Duration, Instant};

use super::DemandHistogram;
use super::demand::EXACT_UP_TO;

/// Follows a level of demand, which starts at 0, and adds up the time spent at each value.
///
/// The caller passes the time in, so a simulated clock serves as well as the real one.
///
/// ```
/// use std::time::{Duration, Instant};
/// use flyball_pool::monitor::DemandGauge;
///
/// let start = Instant::now();
/// let second = Duration::from_secs(1);
/// let mut in_flight = DemandGauge::new(start);
/// in_flight.set(4, start + second);
/// let histogram = in_flight.histogram(start + 3 * second);
/// assert_eq!(Vec::from_iter(histogram.iter()), [(0, second), (4, 2 * second)]);
/// ```
#[derive(Debug, Clone)]
pub struct DemandGauge {
    /// The levels that are exact, which are cheaper to find here than in `past`.
    low: Vec<Duration>,
    past: DemandHistogram,
    level: usize,
    since: Instant,
}

impl DemandGauge {
    /// A gauge that reads 0 from `now`.
    pub fn new(now: Instant) -> Self {
        Self { low: Default::default(), past: DemandHistogram::new(), level: 0, since: now }
    }

    /// The level last set.
    pub fn level(&self) -> usize {
        self.level
    }

    /// Sets the level from `now` on. A time before the last change counts as the time of that change.
    pub fn set(&mut self, level: usize, now: Instant) {
        if (self.low.len()..=EXACT_UP_TO).contains(&self.level) {
            self.low.resize(self.level + 1, Duration::ZERO);
        }
        match self.low.get_mut(self.level) {
            Some(time) => *time += now - self.since,
            None => self.past.record(self.level, now - self.since),
        }
        self.level = level;
        self.since = now.max(self.since);
    }

    /// The time spent at each level up to `now`.
    pub fn histogram(&self, now: Instant) -> DemandHistogram {
        let low = self.low.iter().copied().enumerate().filter(|(_, time)| !time.is_zero());
        let mut histogram = DemandHistogram(low.chain(self.past.iter()).collect());
        histogram.record(self.level, now - self.since);
        histogram
    }
}
