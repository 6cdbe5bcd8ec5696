//! From the durations of a group of attempts, some still in flight, to their mean.

use std::ops::Add;

use super::Seconds;
use super::jitter::Spread;
use super::measurement::Latency;

/// No measurement is surer than this, since timers and schedulers disturb many attempts at once.
pub(super) const MIN_ERROR: f64 = 0.01;

/// Keeps ratios finite when the clock is too coarse for the work.
const MIN_LATENCY: Seconds = 1e-9;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sample {
    /// The attempts still in flight, and the sum of their ages.
    pending: f64,
    ages: Seconds,
    pub successes: f64,
    durations: Seconds,
    squared_durations: f64,
}

impl Sample {
    pub fn start(&mut self) {
        self.pending += 1.0;
    }

    pub fn advance(&mut self, time: Seconds) {
        self.ages += time * self.pending;
    }

    pub fn finish(&mut self, duration: Seconds, succeeded: bool) {
        self.pending -= 1.0;
        self.ages = (self.ages - duration).max(0.0);
        if succeeded {
            self.successes += 1.0;
            self.durations += duration;
            self.squared_durations += duration * duration;
        }
    }

    /// Quick attempts finish first, so the mean of the finished ones is too low. The ages of the rest make
    /// up for that, without a wait for the slowest.
    pub fn latency(&self, spread: Spread) -> Option<Latency> {
        (self.successes > 0.0).then(|| {
            let mean = (self.durations + spread.overrun() * self.ages) / self.successes;
            let seen_variance = self.squared_durations * self.successes / self.durations.powi(2) - 1.0;
            let error = (spread.relative_variance().max(seen_variance) / self.successes).sqrt();
            Latency { mean: mean.max(MIN_LATENCY), error: error.hypot(MIN_ERROR) }
        })
    }

    /// What the mean would be if every attempt finished now.
    pub fn latency_so_far(&self, spread: Spread) -> Option<Latency> {
        let attempts = self.successes + self.pending;
        (attempts > 0.0).then(|| Latency {
            mean: (self.durations + self.ages) / attempts,
            error: (spread.relative_variance() / attempts).sqrt().hypot(MIN_ERROR),
        })
    }
}

impl Add for Sample {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pending: self.pending + other.pending,
            ages: self.ages + other.ages,
            successes: self.successes + other.successes,
            durations: self.durations + other.durations,
            squared_durations: self.squared_durations + other.squared_durations,
        }
    }
}
