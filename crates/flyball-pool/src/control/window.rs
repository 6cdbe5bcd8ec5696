//! Measuring one level. Only attempts that start inside a window count towards it.

use super::jitter::Jitter;
use super::reading::{Latency, Reading};
use super::{Attempt, Outcome, Seconds};

/// A window says something of its level only if work waited for this share of its time.
const LIMITED_SHARE: f64 = 0.1;

/// No reading is surer than this, since timers and schedulers disturb many attempts at once.
const LEAST_ERROR: f64 = 0.01;

/// Keeps ratios finite when the clock is too coarse for the work.
const SHORTEST_LATENCY: Seconds = 1e-9;

/// When a window begins and ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Whether to count the attempts that fill a raised level. That saves a round trip, but they start
    /// together, on new connections or threads, and ahead of the queue that they make.
    pub counts_first_burst: bool,
    /// The fewest successes for each place under the level, and in all.
    pub turnovers: f64,
    pub successes: f64,
    /// The window lasts for `shortest`, then until its error is down to `error` or `longest` has passed.
    pub shortest: Seconds,
    pub longest: Seconds,
    pub error: f64,
    /// It ends at once if latency is surely above this.
    pub alarm: Option<Latency>,
}

#[derive(Debug, Clone)]
pub(super) struct Window {
    number: u32,
    level: usize,
    plan: Plan,
    open: bool,
    totals: Totals,
}

#[derive(Debug, Clone, Default)]
struct Totals {
    elapsed: Seconds,
    /// The time in which work waited, and the number in flight summed over that time.
    limited: Seconds,
    occupancy: f64,
    /// The window's own attempts that are still in flight, and the sum of their ages.
    pending: f64,
    ages: Seconds,
    successes: f64,
    durations: Seconds,
    squared_durations: f64,
}

impl Window {
    pub fn first(level: usize, plan: Plan) -> Self {
        Self { number: 0, level, plan, open: true, totals: Totals::default() }
    }

    pub fn next(&self, level: usize, plan: Plan, in_flight: usize) -> Self {
        let open = in_flight <= level && (level <= self.level || plan.counts_first_burst);
        Self { number: self.number.wrapping_add(1), open, ..Self::first(level, plan) }
    }

    pub fn pass(&mut self, time: Seconds, in_flight: usize, backlog: bool) {
        let totals = &mut self.totals;
        // Counting an idle spell would spoil the window in which work comes back.
        if !self.open || in_flight == 0 && !backlog {
            return;
        }
        totals.elapsed += time;
        totals.ages += time * totals.pending;
        if backlog {
            totals.limited += time;
            totals.occupancy += time * in_flight as f64;
        }
    }

    /// Takes in an attempt that starts now, and returns the mark to know it by.
    pub fn enrol(&mut self) -> Option<u32> {
        self.totals.pending += f64::from(self.open);
        self.open.then_some(self.number)
    }

    pub fn record(&mut self, attempt: Attempt, outcome: Outcome, now: Seconds, in_flight: usize) {
        self.open |= in_flight < self.level;
        if attempt.window != Some(self.number) {
            return;
        }
        let (totals, duration) = (&mut self.totals, now - attempt.started);
        totals.pending = (totals.pending - 1.0).max(0.0);
        totals.ages = (totals.ages - duration).max(0.0);
        if outcome == Outcome::Success {
            totals.successes += 1.0;
            totals.durations += duration;
            totals.squared_durations += duration * duration;
        }
    }

    pub fn was_limited(&self) -> bool {
        self.totals.occupancy > 0.0 && self.totals.limited >= LIMITED_SHARE * self.totals.elapsed
    }

    /// The result, once the window has seen enough.
    pub fn reading(&self, jitter: Jitter) -> Option<Reading> {
        let (totals, plan) = (&self.totals, &self.plan);
        if totals.elapsed < plan.shortest {
            return None;
        }
        let in_flight = totals.occupancy / totals.limited;
        let reading = |latency, cut_short| Reading { level: self.level, in_flight, latency, cut_short };
        if totals.successes >= plan.successes.max(plan.turnovers * self.level as f64) {
            let latency = totals.latency(jitter);
            (latency.error <= plan.error || totals.elapsed >= plan.longest).then(|| reading(latency, false))
        } else {
            let (alarm, so_far) = (plan.alarm?, totals.latency_so_far(jitter)?);
            (so_far.mean > alarm.mean && so_far.times_at_least(alarm, 2.0) > 1.0)
                .then(|| reading(so_far, true))
        }
    }
}

impl Totals {
    /// Quick attempts finish first, so the mean of the finished ones is too low. The ages of the rest make
    /// up for that, without a wait for the slowest.
    fn latency(&self, jitter: Jitter) -> Latency {
        let mean = (self.durations + jitter.overrun() * self.ages) / self.successes;
        let seen_variance = self.squared_durations * self.successes / self.durations.powi(2) - 1.0;
        let error = (jitter.relative_variance().max(seen_variance) / self.successes).sqrt();
        Latency { mean: mean.max(SHORTEST_LATENCY), error: error.hypot(LEAST_ERROR) }
    }

    /// What the mean would be if every attempt finished now.
    fn latency_so_far(&self, jitter: Jitter) -> Option<Latency> {
        let attempts = self.successes + self.pending;
        (attempts > 0.0).then(|| Latency {
            mean: (self.durations + self.ages) / attempts,
            error: (jitter.relative_variance() / attempts).sqrt().hypot(LEAST_ERROR),
        })
    }
}
