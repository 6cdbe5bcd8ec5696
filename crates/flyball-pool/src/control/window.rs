//! A window: the period in which one level is measured. Only attempts that start inside it count.

use super::jitter::Spread;
use super::sample::{Latency, Sample};
use super::{Attempt, Outcome, Seconds};

/// A window says something of its level only if work waited for this share of its time.
const LIMITED_SHARE: f64 = 0.1;

/// Any machine stands still for this long now and then.
const MIN_PAUSE: Seconds = 0.03;

/// Fewer attempts than this may all be slow at once by chance.
const MIN_CROWD: usize = 8;

/// The result of a window.
#[derive(Debug, Clone, Copy)]
pub(super) struct Measurement {
    /// The mean that an attempt found as it started, counting itself.
    pub in_flight: f64,
    /// The most that were in flight at once.
    pub peak: usize,
    pub latency: Latency,
    /// Set if attempts were so late that the window did not wait for them. The latency is then a lower bound.
    pub ended_early: bool,
    /// See [`Plan::counts_first_burst`].
    pub has_first_burst: bool,
}

/// When a window begins and ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Whether to count the attempts that fill a raised level. That saves a round trip, but they start
    /// together, on new connections or threads, and ahead of the queue that they make.
    pub counts_first_burst: bool,
    /// The fewest successes for each slot under the level, and in all.
    pub successes_per_slot: f64,
    pub successes: f64,
    /// The window lasts for `min_duration`, then until its error is down to `target_error`. After
    /// `relax_after`, it accepts a larger and larger error.
    pub min_duration: Seconds,
    pub relax_after: Seconds,
    pub target_error: f64,
    /// With a heavy tail, it also lasts for this many of the slow attempts.
    pub tails: f64,
    /// It ends at once if latency is surely above this, which is for this many in flight.
    pub max_latency: Option<(Seconds, usize)>,
}

impl Plan {
    /// About one round trip: enough to see latency move by a quarter.
    pub const QUICK: Self = Self {
        counts_first_burst: true,
        successes_per_slot: 0.7,
        successes: 2.0,
        min_duration: 0.03,
        relax_after: 0.22,
        target_error: 0.05,
        tails: 0.0,
        max_latency: None,
    };

    /// A service may take a moment to notice a small excess.
    pub const AT_A_CAP: Self = Self { min_duration: 0.3, ..Self::QUICK };

    /// For telling neighbouring levels apart.
    pub const CAREFUL: Self = Self {
        counts_first_burst: false,
        successes_per_slot: 1.0,
        successes: 6.0,
        min_duration: 0.1,
        relax_after: 0.5,
        target_error: 0.02,
        tails: 1.8,
        max_latency: None,
    };
}

#[derive(Debug, Clone)]
pub(super) struct Window {
    number: u32,
    level: usize,
    plan: Plan,
    open: bool,
    has_first_burst: bool,
    /// The longest silence of the last window.
    usual_silence: Seconds,
    totals: Totals,
}

#[derive(Debug, Clone, Default)]
struct Totals {
    /// The time before the window opened, and since.
    closed: Seconds,
    elapsed: Seconds,
    /// The time in which work waited.
    limited: Seconds,
    /// The time in which work has waited since an attempt last ended, and the longest that this has been.
    silence: Seconds,
    longest_silence: Seconds,
    peak: usize,
    registered: u64,
    sample: Sample,
    /// The sum over the successes.
    in_flight_at_start: f64,
}

impl Window {
    pub fn first(level: usize, plan: Plan) -> Self {
        Self {
            number: 0,
            level,
            plan,
            open: true,
            has_first_burst: true,
            usual_silence: 0.0,
            totals: Totals::default(),
        }
    }

    pub fn next(&self, level: usize, plan: Plan, in_flight: usize) -> Self {
        let open = in_flight <= level && (level <= self.level || plan.counts_first_burst);
        Self {
            number: self.number.wrapping_add(1),
            open,
            has_first_burst: open && level > self.level,
            usual_silence: self.totals.longest_silence,
            ..Self::first(level, plan)
        }
    }

    pub fn advance(&mut self, time: Seconds, in_flight: usize, backlog: bool) {
        let totals = &mut self.totals;
        // Counting an idle spell would spoil the window in which work comes back.
        if in_flight == 0 && !backlog {
            self.open &= self.plan.counts_first_burst;
            return;
        }
        if backlog {
            totals.silence += time;
            totals.longest_silence = totals.longest_silence.max(totals.silence);
        }
        if !self.open {
            totals.closed += if backlog { time } else { 0.0 };
            return;
        }
        totals.elapsed += time;
        totals.peak = totals.peak.max(in_flight);
        totals.sample.advance(time);
        if backlog {
            totals.limited += time;
        }
    }

    /// Takes in an attempt that starts now, and returns the window's number if it is open.
    pub fn register(&mut self) -> Option<u32> {
        if !self.open {
            return None;
        }
        self.totals.registered += 1;
        self.totals.sample.start();
        Some(self.number)
    }

    pub fn record(&mut self, attempt: Attempt, outcome: Outcome, now: Seconds, in_flight: usize) {
        self.open |= in_flight < self.level;
        self.totals.silence = 0.0;
        if attempt.window != Some(self.number) {
            return;
        }
        let succeeded = outcome == Outcome::Success;
        self.totals.sample.finish(now - attempt.started, succeeded);
        if succeeded {
            self.totals.in_flight_at_start += f64::from(attempt.ahead) + 1.0;
        }
    }

    /// Whether nothing has ended for longer than attempts with this latency explain.
    pub fn had_pause(&self, usual: Latency) -> bool {
        let mean = usual.mean.value;
        let between_ends = mean / self.totals.peak.max(1) as f64;
        // Attempts may end in waves, a whole latency apart. The last window shows whether they do.
        let between_waves = if usual.tail.is_heavy {
            usual.tail.duration.max(mean)
        } else {
            (2.0 * self.usual_silence).clamp(0.25 * mean, mean)
        };
        self.totals.peak > 2
            && self.totals.longest_silence > 1.2 * between_waves + 8.0 * between_ends + MIN_PAUSE
    }

    /// For how long work has waited with no attempt ending.
    pub fn silence(&self) -> Seconds {
        self.totals.silence
    }

    pub fn was_limited(&self) -> bool {
        self.totals.limited >= LIMITED_SHARE * self.totals.elapsed
    }

    /// The result, once the window has seen enough.
    pub fn measurement(&self, spread: Spread) -> Option<Measurement> {
        let totals = &self.totals;
        let plan = &self.plan;
        if totals.closed + totals.elapsed < plan.min_duration {
            return None;
        }
        let sample = totals.sample;
        let in_flight = totals.in_flight_at_start.max(1.0) / sample.successes.max(1.0);
        let measurement = |latency, in_flight, ended_early| Measurement {
            in_flight,
            peak: totals.peak,
            latency: sample.with_luck(latency),
            ended_early,
            has_first_burst: self.has_first_burst,
        };
        let has_enough = sample.successes >= plan.successes.max(plan.successes_per_slot * self.level as f64);
        if !(has_enough && self.was_limited())
            && let Some((max_latency, level)) = plan.max_latency
            && let Some(latency) = self.latency_above(max_latency, spread)
        {
            return Some(measurement(latency, level as f64, true));
        }
        if !has_enough {
            return None;
        }
        let latency = sample.latency(spread)?;
        let good_enough = plan.target_error * (totals.elapsed / plan.relax_after).powi(2).max(1.0);
        let for_tail = if spread.tail.is_heavy { plan.tails * spread.tail.duration } else { 0.0 };
        (totals.elapsed >= plan.min_duration.max(for_tail) && latency.mean.error <= good_enough)
            .then(|| measurement(latency, in_flight, false))
    }

    fn latency_above(&self, max: Seconds, spread: Spread) -> Option<Latency> {
        // A window gets an attempt of its own within a round trip, unless those from before are stuck.
        let totals = &self.totals;
        let stuck = (totals.peak >= self.level || !self.open) && totals.registered == 0;
        // The last slow attempts of a burst are no sign of overload.
        if !stuck && !self.was_limited() {
            return None;
        }
        if stuck && self.level < MIN_CROWD {
            return None;
        }
        let waited = totals.sample.with_mean((totals.closed + totals.limited) / 2.0, 0.0, spread);
        let so_far = if stuck { waited } else { totals.sample.latency_so_far(spread)? };
        let is_sure = || {
            let mean = totals.sample.with_luck(so_far).mean;
            mean.value * (-2.5 * mean.error).exp() > max
        };
        // Overload would have delayed the quick ones too.
        let is_only_a_tail =
            so_far.quick.is_some_and(|quick| quick.value < max / 4.0) && totals.peak < 4 * MIN_CROWD;
        (so_far.mean.value > max && !is_only_a_tail && is_sure()).then_some(so_far)
    }
}
