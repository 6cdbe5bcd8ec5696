//! The measurement of one level, with its error.

use super::jitter::Spread;
use super::latency::{Estimate, Latency};
use super::sample::Sample;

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
    /// Its throughput as a multiple of that of `other`, by Little's law. Counting completions would be far noisier
    /// when they come in waves.
    pub fn throughput_over(self, other: Self) -> Estimate {
        let speed = other.latency.over(self.latency);
        Estimate { value: speed.value * self.in_flight / other.in_flight, ..speed }
    }
}
