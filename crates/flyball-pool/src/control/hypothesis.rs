//! One way in which the service may work, and what a measurement says of it.

use super::Seconds;
use super::belief::{Belief, Reading};
use super::shape::{Inflation, Shape};

/// The chances for each second: that the unloaded latency jumps, that the capacity does, and that the latency so far
/// has been put down to the wrong cause.
const LATENCY_JUMPS: f64 = 0.003;
const CAPACITY_JUMPS: f64 = 0.008;
const MISTAKES: f64 = 0.002;

/// The variance of the logarithm of a latency: what a jump adds, and what each second does.
const JUMP: f64 = 1.0;
const DRIFT: f64 = 0.015 * 0.015;

/// This share of the measurements is disturbed. Their variance is so many times as large, and so much more.
const OUTLIERS: f64 = 0.04;
const OUTLIER_VARIANCE: (f64, f64) = (6.0, 0.02);

/// Keeps the probabilities from all being zero.
const MIN_PROBABILITY: f64 = 1e-100;

#[derive(Debug, Clone, Copy)]
pub(super) struct Hypothesis {
    pub shape: Shape,
    log_capacity: f64,
    prior: f64,
    pub probability: f64,
    pub unloaded: Unloaded,
}

/// The logarithms of the latency with nothing waiting: of all attempts, and of the quick ones.
#[derive(Debug, Clone, Copy)]
pub(super) struct Unloaded {
    pub mean: Belief,
    pub quick: Belief,
}

/// What a measurement shows of [`Unloaded`], if a hypothesis is true.
#[derive(Debug, Clone, Copy)]
pub(super) struct Readings {
    pub mean: Reading,
    /// Only where the tail is heavy.
    pub quick: Option<Reading>,
}

/// What all hypotheses together have said of the last measurement.
pub(super) struct Consensus {
    pub unloaded: Unloaded,
    pub log_in_flight: f64,
    pub log_inflation: f64,
}

impl Hypothesis {
    pub fn new(shape: Shape, log_capacity: f64, prior: f64) -> Self {
        let unloaded = Unloaded { mean: Belief::NONE, quick: Belief::NONE };
        Self { shape, log_capacity, prior, probability: prior, unloaded }
    }

    pub fn inflation(&self, log_in_flight: f64) -> Inflation {
        self.shape.inflation(log_in_flight - self.log_capacity)
    }

    /// Applies Bayes' rule, over all that may have happened in the time `elapsed`. The probability is left unscaled.
    pub fn update(&mut self, readings: Readings, before: &Consensus, elapsed: Seconds) {
        let own = self.unloaded.widened(DRIFT * elapsed);
        let common = before.unloaded.widened(DRIFT * elapsed);
        let misplaced = before.log_inflation - self.inflation(before.log_in_flight).log;
        let cases = [
            own.given(readings, self.probability),
            own.given(readings.disturbed(), self.probability * OUTLIERS),
            own.widened(JUMP).given(readings, self.probability * LATENCY_JUMPS * elapsed),
            common.given(readings, self.prior * CAPACITY_JUMPS * elapsed),
            common.shifted(misplaced).given(readings, self.prior * MISTAKES * elapsed),
        ];
        let probability: f64 = cases.iter().map(|(probability, _)| probability).sum();
        if probability > MIN_PROBABILITY {
            self.unloaded = Unloaded::mix(cases.into_iter());
        }
        self.probability = probability + MIN_PROBABILITY;
    }
}

impl Unloaded {
    pub fn mix(parts: impl Iterator<Item = (f64, Self)> + Clone) -> Self {
        Self {
            mean: Belief::mix(parts.clone().map(|(weight, part)| (weight, part.mean))),
            quick: Belief::mix(parts.map(|(weight, part)| (weight, part.quick))),
        }
    }

    fn widened(self, by: f64) -> Self {
        Self { mean: self.mean.widened(by), quick: self.quick.widened(by) }
    }

    fn shifted(self, by: f64) -> Self {
        Self { mean: self.mean.shifted(by), quick: self.quick.shifted(by) }
    }

    /// `weight` times the likelihood of the readings, and the beliefs after them.
    fn given(self, readings: Readings, weight: f64) -> (f64, Self) {
        let (likelihood, mean) = self.mean.given(readings.mean);
        let (quick_likelihood, quick) = match readings.quick {
            Some(reading) if likelihood > 0.0 => self.quick.given(reading),
            _ => (1.0, self.quick),
        };
        (weight * likelihood * quick_likelihood, Self { mean, quick })
    }
}

impl Readings {
    fn disturbed(self) -> Self {
        let (times, more) = OUTLIER_VARIANCE;
        let blur = |reading: Reading| Reading { variance: times * reading.variance + more, ..reading };
        Self { mean: blur(self.mean), quick: self.quick.map(blur) }
    }
}
