//! From the durations of a group of attempts, some still in flight, to their mean.

use super::Seconds;
use super::jitter::{Spread, Tail};

/// No measurement is surer than this, since timers and schedulers disturb many attempts at once.
pub(super) const MIN_ERROR: f64 = 0.01;

/// Keeps ratios finite when the clock is too coarse for the work.
const MIN_LATENCY: Seconds = 1e-9;

/// Where a few attempts take most of the time, a mean depends on luck. The quick attempts show a change far sooner.
#[derive(Debug, Clone, Copy)]
pub(super) struct Latency {
    pub mean: Estimate,
    /// The usual duration of the quick attempts. None until one has finished.
    pub quick: Option<Estimate>,
    pub tail: Tail,
}

/// A positive quantity.
#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    /// The standard error, as a share of the value.
    pub error: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sample {
    /// The attempts still in flight, and the sum of their ages.
    pending: f64,
    ages: Seconds,
    pub successes: f64,
    durations: Seconds,
    squared_durations: f64,
    /// The sums of the first four powers of 1/duration, in which the slow attempts hardly count.
    speeds: [f64; 4],
    /// For how long it has been watched.
    span: Seconds,
}

impl Sample {
    pub fn start(&mut self) {
        self.pending += 1.0;
    }

    pub fn advance(&mut self, time: Seconds) {
        self.ages += time * self.pending;
        self.span += time;
    }

    pub fn finish(&mut self, duration: Seconds, succeeded: bool) {
        self.pending -= 1.0;
        self.ages = (self.ages - duration).max(0.0);
        if succeeded {
            self.successes += 1.0;
            self.durations += duration;
            self.squared_durations += duration * duration;
            let speed = duration.max(MIN_LATENCY).recip();
            let mut power = 1.0;
            for sum in &mut self.speeds {
                power *= speed;
                *sum += power;
            }
        }
    }

    /// Quick attempts finish first, so the mean of the finished ones is too low. The ages of the rest make
    /// up for that, without a wait for the slowest.
    pub fn latency(&self, spread: Spread) -> Option<Latency> {
        (self.successes > 0.0).then(|| {
            let mean = if spread.tail.is_heavy && self.span > spread.tail.duration {
                // Those in flight are half done on average.
                (self.durations + 2.0 * self.ages) / (self.successes + self.pending)
            } else {
                (self.durations + spread.overrun() * self.ages) / self.successes
            };
            let seen_variance = self.squared_durations * self.successes / self.durations.powi(2) - 1.0;
            let error = (spread.relative_variance().max(seen_variance) / self.successes).sqrt();
            self.with_mean(mean, error, spread)
        })
    }

    /// What the mean would be if every attempt finished now.
    pub fn latency_so_far(&self, spread: Spread) -> Option<Latency> {
        let attempts = self.successes + self.pending;
        let error = (spread.relative_variance() / attempts).sqrt();
        (attempts > 0.0).then(|| self.with_mean((self.durations + self.ages) / attempts, error, spread))
    }

    pub fn with_mean(&self, mean: Seconds, error: f64, spread: Spread) -> Latency {
        Latency {
            mean: Estimate { value: mean.max(MIN_LATENCY), error: error.hypot(MIN_ERROR) },
            quick: self.quick(),
            tail: spread.tail,
        }
    }

    /// Adds the error that comes of having met more or fewer slow attempts than usual.
    pub fn with_luck(&self, mut latency: Latency) -> Latency {
        let tail = latency.tail;
        if tail.is_heavy {
            let count = (self.successes + self.pending).max(1.0);
            let by_luck = (tail.relative_variance / count).sqrt().max(latency.mean.error);
            // The slow attempts of a short window are missing from it.
            let unseen = (tail.duration / self.span.max(latency.mean.value) - 0.7).clamp(0.0, 3.0);
            latency.mean.error = by_luck.hypot(unseen);
        }
        latency
    }

    /// The mean with each duration weighted by its inverse square.
    fn quick(&self) -> Option<Estimate> {
        let [first, second, third, fourth] = self.speeds;
        let seen_variance = second / first.powi(2) - 2.0 * third / (first * second) + fourth / second.powi(2);
        // If a few attempts have all the weight, they say little of their own variance.
        let weighty = first.powi(2) / second;
        let error = (seen_variance + 0.3 / weighty.powi(2)).sqrt().hypot(MIN_ERROR);
        (self.successes > 0.0).then(|| Estimate { value: first / second, error })
    }
}
