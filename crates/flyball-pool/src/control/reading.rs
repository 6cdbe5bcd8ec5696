//! What was measured at one level, and how surely.

use super::Seconds;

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

    /// Joins two measurements of the same thing.
    pub fn pooled(self, other: Self) -> Self {
        let (weight, other_weight) = (self.error.powi(-2), other.error.powi(-2));
        let total = weight + other_weight;
        Self { mean: (self.mean * weight + other.mean * other_weight) / total, error: total.sqrt().recip() }
    }

    /// The same, but trusted less, because things may have changed since.
    pub fn aged(self, drift: f64) -> Self {
        Self { error: self.error.hypot(drift), ..self }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub level: usize,
    /// The mean while work was waiting.
    pub in_flight: f64,
    pub latency: Latency,
    /// Set if attempts were so late that the window did not wait for them. The latency is then a lower bound.
    pub cut_short: bool,
}

impl Reading {
    /// By Little's law. Counting completions would be far noisier when they come in waves.
    pub fn throughput(self) -> f64 {
        self.in_flight / self.latency.mean
    }
}
