//! The measurement of one level, with its error.

use super::Seconds;
use super::jitter::Spread;
use super::sample::Sample;

/// How far a latency may have moved between two measurements.
const DRIFT: f64 = 0.03;

/// A mean duration.
#[derive(Debug, Clone, Copy)]
pub(super) struct Latency {
    pub mean: Seconds,
    /// The standard error, as a share of the mean.
    pub error: f64,
}

impl Latency {
    /// The standard error of the ratio between the two.
    pub fn error_against(self, other: Self) -> f64 {
        self.error.hypot(other.error)
    }

    /// The ratio to `other`, less the given number of standard errors.
    pub fn times_at_least(self, other: Self, errors: f64) -> f64 {
        self.mean / other.mean * (-errors * self.error_against(other)).exp()
    }

    pub fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, ..self }
    }

    pub fn midway_to(self, other: Self) -> Self {
        self.times((other.mean / self.mean).sqrt())
    }

    /// Takes in a later measurement of the same thing, weighing each by its precision.
    pub fn updated(self, later: Self) -> Self {
        let weight = self.error.hypot(DRIFT).powi(-2);
        let later_weight = later.error.powi(-2);
        let total = weight + later_weight;
        Self { mean: (self.mean * weight + later.mean * later_weight) / total, error: total.sqrt().recip() }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Measurement {
    pub level: usize,
    /// The mean that an attempt found as it started, counting itself.
    pub in_flight: f64,
    /// The most that were in flight at once.
    pub peak: usize,
    pub latency: Latency,
    /// Set if attempts were so late that the window did not wait for them. The latency is then a lower bound.
    pub ended_early: bool,
    /// What the latency was worked out from.
    pub sample: Sample,
    pub spread: Spread,
}

impl Measurement {
    /// By Little's law. Counting completions would be far noisier when they come in waves.
    pub fn throughput(self) -> f64 {
        self.in_flight / self.latency.mean
    }
}
