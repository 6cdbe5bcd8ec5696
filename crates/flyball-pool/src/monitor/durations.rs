//! Percentiles of durations in bounded memory.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

/// About 73 years, well inside what the histogram can grow to hold.
const MAX_NANOS: u64 = 1 << 61;

/// Counts durations to within 1%, in at most 56 KiB.
///
/// ```
/// use std::time::Duration;
/// use flyball_pool::monitor::DurationHistogram;
///
/// let mut latencies = DurationHistogram::new();
/// latencies.record_many(Duration::from_nanos(200), 99);
/// latencies.record(Duration::from_secs(3));
/// assert_eq!(latencies.percentile(50.0), Some(Duration::from_nanos(200)));
/// assert!(latencies.max() >= Some(Duration::from_secs(3)));
/// ```
#[derive(Clone)]
pub struct DurationHistogram(Histogram<u64>);

impl DurationHistogram {
    /// An empty histogram.
    pub fn new() -> Self {
        Self(Histogram::new(2).expect("two significant figures are supported"))
    }

    /// Counts one duration.
    pub fn record(&mut self, duration: Duration) {
        self.record_many(duration, 1);
    }

    /// Counts the same duration `times` times, as for the messages of a batch.
    pub fn record_many(&mut self, duration: Duration, times: u64) {
        if times > 0 {
            let nanos = duration.as_nanos().min(MAX_NANOS.into()) as u64;
            self.0.record_n(nanos, times).expect("the histogram grows to fit");
        }
    }

    /// Adds all of `other`'s counts.
    pub fn merge(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows to fit");
    }

    /// How many durations have been counted.
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The duration that `percent` (0 to 100) of those counted do not exceed, or `None` if there are none.
    pub fn percentile(&self, percent: f64) -> Option<Duration> {
        self.unless_empty(self.0.value_at_percentile(percent))
    }

    /// The mean, or `None` if nothing has been counted.
    pub fn mean(&self) -> Option<Duration> {
        self.unless_empty(self.0.mean().round() as u64)
    }

    /// The longest, or `None` if nothing has been counted.
    pub fn max(&self) -> Option<Duration> {
        self.unless_empty(self.0.max())
    }

    fn unless_empty(&self, nanos: u64) -> Option<Duration> {
        (!self.0.is_empty()).then(|| Duration::from_nanos(nanos))
    }
}

impl Default for DurationHistogram {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for DurationHistogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DurationHistogram")
            .field("count", &self.count())
            .field("median", &self.percentile(50.0))
            .field("max", &self.max())
            .finish()
    }
}
