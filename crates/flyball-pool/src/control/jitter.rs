//! How much durations vary by chance.

use super::Seconds;

/// How many pairs are watched at once, and about how many are remembered.
const PAIRS: usize = 32;
const MEMORY: f64 = 100.0;

/// The same for the slow attempts, which are rare, and how often they are looked at.
const TAIL_MEMORY: f64 = 500.0;
const SCALE_MEMORY: f64 = 20.0;
const TAIL_INTERVAL: Seconds = 0.005;

/// A tail is heavy if both the relative variance and the share of pairs that are alike are above one of these rows.
/// Where few are alike, as with exponential durations, there are no quick attempts that stand apart from a tail.
const HEAVY: [(f64, f64); 2] = [(0.3, 0.33), (1.5, 0.19)];

/// Fewer pairs than this show no tail.
const MIN_PAIRS: f64 = 6.0;

/// Two attempts are alike within this ratio.
const ALIKE: f64 = 1.25;

/// Compares attempts that started one after the other. They met the same load, so neither a change of level
/// nor one huge outlier passes for jitter. Those that *finish* together would be too much alike.
#[derive(Debug, Clone)]
pub(super) struct Jitter {
    pairs: [Pair; PAIRS],
    next: usize,
    /// The mean of ((a − b)/(a + b))²: 0 for constant durations and 1/3 for exponential ones.
    contrast: f64,
    weight: f64,
    differences: Differences,
    /// The same in units of `scale`, so that a change of all durations does not pass for a tail.
    scaled: Differences,
    /// The usual duration of the quicker of two.
    scale: Seconds,
    /// It is worked out only now and then, since that looks at every pair.
    tail: Tail,
}

/// Sums over recent pairs.
#[derive(Debug, Clone, Copy, Default)]
struct Differences {
    pairs: f64,
    durations: Seconds,
    absolute: Seconds,
    squared: f64,
    alike: f64,
}

/// What the slow attempts are like.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tail {
    pub is_heavy: bool,
    /// The variance of durations over the square of their mean.
    pub relative_variance: f64,
    /// About how long they take.
    pub duration: Seconds,
    /// About how much they add to the mean.
    pub excess: Seconds,
    known_at: Seconds,
}

#[derive(Debug, Clone, Copy, Default)]
struct Pair {
    started: u8,
    finished: u8,
    first_duration: Option<Seconds>,
    /// The sum over those that are in flight.
    starts: Seconds,
}

impl Default for Jitter {
    fn default() -> Self {
        Self {
            pairs: Default::default(),
            next: 0,
            contrast: 0.15,
            weight: 1.0,
            differences: Differences::default(),
            scaled: Differences::default(),
            scale: 0.0,
            tail: Tail::default(),
        }
    }
}

impl Jitter {
    /// The pair that an attempt which starts now belongs to, if one is free.
    pub fn register(&mut self, now: Seconds) -> Option<u8> {
        let number = self.next;
        let pair = &mut self.pairs[self.next];
        let joins = pair.started < 2;
        if joins {
            pair.started += 1;
            pair.starts += now;
        }
        if pair.started == 2 {
            self.next = (number + 1) % PAIRS;
        }
        joins.then_some(number as u8)
    }

    pub fn record(&mut self, pair: u8, started: Seconds, succeeded: Option<Seconds>) {
        let duration = succeeded.map(|now| now - started);
        let pair = &mut self.pairs[usize::from(pair)];
        pair.starts -= started;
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
            self.differences.fade();
            self.differences.add(a, b);
            self.scale += (a.min(b) - self.scale) / self.weight.min(SCALE_MEMORY);
            let unit = self.unit(a.min(b));
            self.scaled.fade();
            self.scaled.add(a / unit, b / unit);
        }
    }

    fn unit(&self, quicker: Seconds) -> Seconds {
        self.scale.max(quicker / 3.0).max(f64::EPSILON)
    }

    pub fn spread(&mut self, now: Seconds) -> Spread {
        if now >= self.tail.known_at + TAIL_INTERVAL {
            self.tail = self.tail_at(now);
        }
        Spread { width: (3.5 * self.contrast).min(1.0), tail: self.tail }
    }

    /// An attempt that its neighbour has left behind counts with its age, so that a tail shows before it has ended.
    fn tail_at(&self, now: Seconds) -> Tail {
        let mut sums = self.differences;
        let mut scaled = self.scaled;
        for pair in self.pairs.iter().filter(|pair| pair.started == 2) {
            if let Some(first) = pair.first_duration.filter(|&first| now - pair.starts > first) {
                let age = now - pair.starts;
                sums.add(first, age);
                scaled.add(first / self.unit(first), age / self.unit(first));
            }
        }
        if sums.absolute == 0.0 {
            return Tail { known_at: now, ..Tail::default() };
        }
        let relative_variance = 2.0 * scaled.squared * scaled.pairs / scaled.durations.powi(2);
        let is_above = |(variance, alike)| relative_variance > variance && sums.alike / sums.pairs > alike;
        Tail {
            is_heavy: sums.pairs >= MIN_PAIRS && HEAVY.into_iter().any(is_above),
            relative_variance,
            duration: sums.squared / sums.absolute,
            excess: 0.6 * sums.absolute / sums.pairs,
            known_at: now,
        }
    }
}

impl Differences {
    fn add(&mut self, a: Seconds, b: Seconds) {
        self.pairs += 1.0;
        self.durations += a + b;
        self.absolute += (a - b).abs();
        self.squared += (a - b).powi(2);
        self.alike += f64::from(a.max(b) < ALIKE * a.min(b));
    }

    fn fade(&mut self) {
        for sum in
            [&mut self.pairs, &mut self.durations, &mut self.absolute, &mut self.squared, &mut self.alike]
        {
            *sum *= 1.0 - 1.0 / TAIL_MEMORY;
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    /// From 0 for constant durations to 1 for exponential ones, or worse.
    width: f64,
    pub tail: Tail,
}

impl Spread {
    /// How much longer than the mean an attempt will take, for each second that it has lasted.
    pub fn overrun(self) -> f64 {
        self.width
    }

    /// The variance of durations over the square of their mean.
    pub fn relative_variance(self) -> f64 {
        self.width / (2.0 - self.width)
    }
}
