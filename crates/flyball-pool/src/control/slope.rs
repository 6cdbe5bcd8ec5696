//! What a step to a neighbouring level is believed to bring.

use super::measurement::Measurement;

/// How far a slope may have moved between two probes.
const DRIFT: f64 = 0.12;

/// The error of a slope that is only guessed.
const GUESS_ERROR: f64 = 0.5;

/// The relative change in throughput for a relative change in level: 1 while nothing is saturated, 0 where
/// the excess queues, and negative where it does harm.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slope {
    mean: f64,
    error: f64,
}

impl Slope {
    pub fn guess(mean: f64) -> Self {
        Self { mean, error: GUESS_ERROR }
    }

    pub fn between(one: Measurement, other: Measurement) -> Self {
        let run = (other.level as f64 / one.level as f64).ln();
        let gain = other.throughput_over(one);
        Self { mean: gain.value.ln() / run, error: gain.error / run.abs() }
    }

    /// One step of a Kalman filter: a precise probe settles the matter, and noisy ones add up.
    pub fn learn(&mut self, seen: Self) {
        let variance = self.error.powi(2) + DRIFT.powi(2);
        let trust = variance / (variance + seen.error.powi(2));
        self.mean += trust * (seen.mean - self.mean);
        self.error = (variance * (1.0 - trust)).sqrt();
    }

    pub fn at_least(self, errors: f64) -> f64 {
        self.mean - errors * self.error
    }

    pub fn at_most(self, errors: f64) -> f64 {
        self.mean + errors * self.error
    }
}
