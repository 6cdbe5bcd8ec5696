//! Measuring one level. Only attempts that start inside a window count towards it.

use super::jitter::Spread;
use super::reading::{Latency, Reading};
use super::sample::{LEAST_ERROR, Sample};
use super::{Attempt, Outcome, Seconds};

/// A window says something of its level only if work waited for this share of its time.
const LIMITED_SHARE: f64 = 0.1;

/// When a window begins and ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Whether to count the attempts that fill a raised level. That saves a round trip, but they start
    /// together, on new connections or threads, and ahead of the queue that they make.
    pub counts_first_burst: bool,
    /// The fewest successes for each place under the level, and in all.
    pub turnovers: f64,
    pub successes: f64,
    /// The window lasts for `shortest`, then until its error is down to `error`. Once `patience` has passed,
    /// it settles for more and more.
    pub shortest: Seconds,
    pub patience: Seconds,
    pub error: f64,
    /// It ends at once if latency is surely above this.
    pub alarm: Option<Latency>,
}

impl Plan {
    /// About one round trip: enough to see latency move by a quarter.
    pub const QUICK: Self = Self {
        counts_first_burst: true,
        turnovers: 0.7,
        successes: 2.0,
        shortest: 0.03,
        patience: 0.11,
        error: 0.05,
        alarm: None,
    };

    /// For telling neighbouring levels apart.
    pub const CAREFUL: Self = Self {
        counts_first_burst: false,
        turnovers: 1.0,
        successes: 6.0,
        shortest: 0.1,
        patience: 0.25,
        error: 0.02,
        alarm: None,
    };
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
    /// The time before the window opened, and since.
    closed: Seconds,
    elapsed: Seconds,
    /// The time in which work waited.
    limited: Seconds,
    peak: usize,
    enrolled: u64,
    sample: Sample,
    /// The sum over the successes.
    in_flight_at_start: f64,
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
        if in_flight == 0 && !backlog {
            return;
        }
        if !self.open {
            totals.closed += time;
            return;
        }
        totals.elapsed += time;
        totals.peak = totals.peak.max(in_flight);
        totals.sample.pass(time);
        if backlog {
            totals.limited += time;
        }
    }

    /// Takes in an attempt that starts now, and returns the mark to know it by.
    pub fn enrol(&mut self) -> Option<u32> {
        self.open.then(|| {
            self.totals.enrolled += 1;
            self.totals.sample.start();
            self.number
        })
    }

    pub fn record(&mut self, attempt: Attempt, outcome: Outcome, now: Seconds, in_flight: usize) {
        self.open |= in_flight < self.level;
        if attempt.window != Some(self.number) {
            return;
        }
        let succeeded = outcome == Outcome::Success;
        self.totals.sample.finish(now - attempt.started, succeeded);
        if succeeded {
            self.totals.in_flight_at_start += f64::from(attempt.ahead) + 1.0;
        }
    }

    pub fn was_limited(&self) -> bool {
        self.totals.limited >= LIMITED_SHARE * self.totals.elapsed
    }

    /// The result, once the window has seen enough.
    pub fn reading(&self, spread: Spread) -> Option<Reading> {
        let (totals, plan) = (&self.totals, &self.plan);
        if totals.closed + totals.elapsed < plan.shortest {
            return None;
        }
        let sample = totals.sample;
        let in_flight = totals.in_flight_at_start.max(1.0) / sample.successes.max(1.0);
        let reading = |latency, cut_short| Reading {
            level: self.level,
            in_flight,
            peak: totals.peak,
            latency,
            cut_short,
            sample,
            spread,
        };
        let has_enough = sample.successes >= plan.successes.max(plan.turnovers * self.level as f64);
        if !(has_enough && self.was_limited())
            && let Some(latency) = self.alarming_latency(spread)
        {
            return Some(reading(latency, true));
        }
        let latency = has_enough.then(|| sample.latency(spread))??;
        let good_enough = plan.error * (totals.elapsed / plan.patience).powi(2).max(1.0);
        (totals.elapsed >= plan.shortest && latency.error <= good_enough).then(|| reading(latency, false))
    }

    fn alarming_latency(&self, spread: Spread) -> Option<Latency> {
        let alarm = self.plan.alarm?;
        // A window gets an attempt of its own within a round trip, unless those from before are stuck.
        let totals = &self.totals;
        let stuck = (totals.peak >= self.level || !self.open) && totals.enrolled == 0;
        let waited = Latency { mean: (totals.closed + totals.elapsed) / 2.0, error: LEAST_ERROR };
        let so_far = if stuck { waited } else { totals.sample.latency_so_far(spread)? };
        (so_far.mean > alarm.mean && so_far.times_at_least(alarm, 2.5) > 1.0).then_some(so_far)
    }
}
