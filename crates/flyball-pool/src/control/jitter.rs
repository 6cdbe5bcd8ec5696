//! How much durations vary by chance.

use super::Seconds;

/// How many pairs are watched at once, and about how many are remembered.
const PAIRS: usize = 32;
const MEMORY: f64 = 100.0;

/// Compares attempts that started one after the other. They met the same load, so neither a change of level
/// nor one huge outlier passes for jitter. Those that *finish* together would be too much alike.
#[derive(Debug, Clone)]
pub(super) struct Jitter {
    pairs: [Pair; PAIRS],
    next: usize,
    /// The mean of ((a − b)/(a + b))²: 0 for constant durations and 1/3 for exponential ones.
    contrast: f64,
    weight: f64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Pair {
    started: u8,
    finished: u8,
    first_duration: Option<Seconds>,
}

impl Default for Jitter {
    fn default() -> Self {
        Self { pairs: Default::default(), next: 0, contrast: 0.15, weight: 1.0 }
    }
}

impl Jitter {
    /// The pair that an attempt which starts now belongs to, if one is free.
    pub fn register(&mut self) -> Option<u8> {
        let number = self.next;
        let pair = &mut self.pairs[self.next];
        let joins = pair.started < 2;
        pair.started += u8::from(joins);
        if pair.started == 2 {
            self.next = (number + 1) % PAIRS;
        }
        joins.then_some(number as u8)
    }

    /// An attempt that did not succeed has no duration.
    pub fn record(&mut self, pair: u8, duration: Option<Seconds>) {
        let pair = &mut self.pairs[usize::from(pair)];
        pair.finished += 1;
        if pair.finished == 1 {
            pair.first_duration = duration;
            return;
        }
        let first_duration = pair.first_duration;
        *pair = Pair::default();
        if let Some((a, b)) = first_duration.zip(duration)
            && a + b > 0.0
        {
            self.weight = (self.weight + 1.0).min(MEMORY);
            self.contrast += (((a - b) / (a + b)).powi(2) - self.contrast) / self.weight;
        }
    }

    pub fn spread(&self) -> Spread {
        Spread((3.5 * self.contrast).min(1.0))
    }
}

/// From 0 for constant durations to 1 for exponential ones, or worse.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread(f64);

impl Spread {
    /// How much longer than the mean an attempt will take, for each second that it has lasted.
    pub fn overrun(self) -> f64 {
        self.0
    }

    /// The variance of durations over the square of their mean.
    pub fn relative_variance(self) -> f64 {
        self.0 / (2.0 - self.0)
    }
}
