//! The phases of the search, and how one leads to another.

use std::ops::RangeInclusive;

use super::contention::Contention;
use super::latency::Latency;
use super::measurement::Measurement;
use super::ramp_up::{self, RampUp, Step};
use super::refusals::{Refusals, Response};
use super::steady::{Action, ProbeResult, SteadyState};
use super::window::Plan;
use super::{Reason, Seconds};

/// Multiples of the unloaded latency: a back-off has gone too far below the first, and far enough below the
/// second.
const FLAT: f64 = 1.2;
const ACCEPTABLE: f64 = 1.9;

/// The unloaded latency is void once it is this multiple of the present one.
const SPED_UP: f64 = 1.5;

const MIN_CUT: f64 = 1.7;
const MAX_CUT: f64 = 4.0;

/// The pause before a refused level is tried again. The try may idle one slot while it backs off, so with
/// few slots the pause is longer: this many seconds, shared between them.
const MIN_PAUSE: Seconds = 1.0;
const MAX_PAUSE: Seconds = 4.0;
const PAUSE_SHARED: Seconds = 12.0;

#[derive(Debug, Clone, Copy)]
enum Phase {
    RampingUp(RampUp),
    Steady(SteadyState),
    /// At a neighbour of the steady level, which has just given this measurement.
    Probing(SteadyState, Measurement),
    /// Cutting the level after latency jumped. Has the latency from between the last two cuts.
    BackingOff(Option<Latency>),
    /// Just under a level that was refused, until this time at least.
    Capped(Seconds),
}

#[derive(Debug, Clone)]
pub(super) struct Search {
    level: usize,
    min: usize,
    max: usize,
    memory_bound: usize,
    phase: Phase,
    /// The latency with nothing waiting, as last known.
    unloaded: Option<Latency>,
    contention: Contention,
    refusals: Refusals,
}

/// A method that returns a [`Reason`] has begun a new phase, maybe at the same level.
impl Search {
    pub fn new(start: usize, levels: RangeInclusive<usize>) -> Self {
        let (min, max) = levels.into_inner();
        let phase = Phase::RampingUp(RampUp::new(ramp_up::MAX_RATIO, None));
        Self {
            level: start.clamp(min, max),
            min,
            max,
            memory_bound: usize::MAX,
            phase,
            unloaded: None,
            contention: Contention::default(),
            refusals: Refusals::default(),
        }
    }

    pub fn restarted_at(&self, level: usize) -> Self {
        Self::new(level, self.min..=self.max)
    }

    pub fn level(&self) -> usize {
        self.level
    }

    pub fn max(&self) -> usize {
        self.max.min(self.memory_bound)
    }

    pub fn set_memory_bound(&mut self, attempts: usize) -> Option<Reason> {
        self.memory_bound = attempts.max(self.min);
        if self.level <= self.memory_bound {
            return None;
        }
        let ramp_up = RampUp::new(ramp_up::CAUTIOUS_RATIO, self.unloaded);
        self.enter(Phase::RampingUp(ramp_up), self.level as f64, Reason::MemoryShort)
    }

    /// How the level should be measured.
    pub fn plan(&self) -> Plan {
        match &self.phase {
            Phase::RampingUp(ramp_up) => ramp_up.plan(),
            Phase::Steady(steady) | Phase::Probing(steady, _) => steady.plan(),
            Phase::BackingOff(_) | Phase::Capped(_) => Plan::QUICK,
        }
    }

    pub fn started(&mut self) {
        self.refusals.started(self.level);
    }

    pub fn succeeded(&mut self, ahead: usize) {
        self.refusals.succeeded(ahead);
    }

    /// Whether a refusal is put down to chance. If not, it has to be passed to [`Self::refused`].
    pub fn tolerates_refusal(&mut self, ahead: usize, now: Seconds) -> bool {
        let expects_limit = match self.phase {
            Phase::Capped(_) => true,
            Phase::RampingUp(ramp_up) => ramp_up.is_recovery(),
            _ => false,
        };
        self.refusals.tolerates(ahead, expects_limit, now)
    }

    /// Whether neither the number in flight nor known chance explains a refusal.
    pub fn may_be_rate_limited(&self, ahead: usize, now: Seconds) -> bool {
        self.refusals.may_be_rate_limited(ahead, now)
    }

    /// Takes this share of refusals for chance from now on.
    pub fn tolerate(&mut self, share: f64, now: Seconds) -> Option<Reason> {
        self.refusals.tolerate(share, now);
        self.restore(self.level)
    }

    fn restore(&mut self, level: usize) -> Option<Reason> {
        let ramp_up = RampUp::new(ramp_up::CAUTIOUS_RATIO, self.unloaded);
        self.enter(Phase::RampingUp(ramp_up), level as f64, Reason::RefusedByChance)
    }

    pub fn refused(&mut self, ahead: usize, now: Seconds) -> Option<Reason> {
        match (self.refusals.evaluate(self.level, ahead, now), self.phase) {
            (Response::Ignore, _) => None,
            (Response::Trim(level), Phase::RampingUp(ramp_up)) if ramp_up.survives(level) => {
                self.enter(self.phase, level as f64, Reason::Overloaded)
            }
            (Response::Trim(level) | Response::LowerTo(level), _) => {
                let pause = (PAUSE_SHARED / level as f64).clamp(MIN_PAUSE, MAX_PAUSE);
                self.enter(Phase::Capped(now + pause), level as f64, Reason::Overloaded)
            }
            (Response::Restore(level), _) => self.restore(level),
        }
    }

    pub fn consider(&mut self, measurement: Measurement, now: Seconds) -> Option<Reason> {
        if self.has_sped_up(measurement) {
            self.unloaded = None;
            self.cut(measurement, Some(measurement.latency));
            return Some(Reason::LatencyFell);
        }
        match self.phase {
            Phase::RampingUp(ramp_up) => self.ramp_up(ramp_up, measurement),
            Phase::Steady(steady) => self.stay_or_probe(steady, measurement, now),
            Phase::Probing(steady, base) => self.end_probe(steady, base, measurement, now),
            Phase::BackingOff(above) => self.back_off(above, measurement),
            Phase::Capped(until) => {
                // While refused work backs off, its slots are empty and the level is untested.
                let due = if measurement.peak >= self.level { until } else { until + MAX_PAUSE };
                if now >= due && self.refusals.is_debt_paid() { self.lift_cap(measurement) } else { None }
            }
        }
    }

    /// Whether the unloaded latency is out of date. Nothing then shows how much of the present one is
    /// waiting.
    fn has_sped_up(&self, measurement: Measurement) -> bool {
        let relies_on_it = match self.phase {
            Phase::RampingUp(ramp_up) => !ramp_up.is_from_scratch(),
            Phase::Steady(_) | Phase::Probing(..) => true,
            Phase::BackingOff(_) | Phase::Capped(_) => false,
        };
        relies_on_it
            && self.unloaded.is_some_and(|old| old.times_at_least(measurement.latency, 3.0) > SPED_UP)
    }

    fn ramp_up(&mut self, mut ramp_up: RampUp, measurement: Measurement) -> Option<Reason> {
        let step = ramp_up.next(measurement);
        let flat = ramp_up.flat.unwrap_or(measurement.latency);
        // A ramp-up from a cap begins under load, so its flat latency may not be the unloaded one.
        if !ramp_up.is_recovery() || self.unloaded.is_none_or(|known| known.over(flat).value > 1.0) {
            self.unloaded = Some(flat);
        }
        let (level, expected) = match step {
            Step::Back(level) => return self.enter(Phase::RampingUp(ramp_up), level, Reason::Saturated),
            Step::Up(level) if self.level < self.max() => {
                return self.enter(Phase::RampingUp(ramp_up), level, Reason::LatencyFlat);
            }
            Step::Up(level) => (level, measurement.latency),
            Step::Settle(level, expected) => (level, expected),
        };
        self.settle(level, expected)
    }

    fn stay_or_probe(
        &mut self,
        mut steady: SteadyState,
        measurement: Measurement,
        now: Seconds,
    ) -> Option<Reason> {
        let next = steady.observe(measurement, now);
        self.unloaded = Some(steady.unloaded);
        self.contention = steady.contention;
        match next {
            Action::BackOff => return self.cut(measurement, None),
            Action::Probe(level) if self.clamp_level(level) != self.level => {
                return self.enter(Phase::Probing(steady, measurement), level, Reason::Probing);
            }
            Action::Probe(_) => steady.pause(now),
            Action::Stay => {}
        }
        self.phase = Phase::Steady(steady);
        None
    }

    fn end_probe(
        &mut self,
        mut steady: SteadyState,
        base: Measurement,
        probe: Measurement,
        now: Seconds,
    ) -> Option<Reason> {
        match steady.evaluate(base, probe, now) {
            ProbeResult::NoBetter => self.enter(Phase::Steady(steady), base.level as f64, Reason::ProbeEnded),
            ProbeResult::Better => {
                let reason =
                    if probe.level > base.level { Reason::MoreIsFaster } else { Reason::FewerSuffice };
                self.enter(Phase::Steady(steady), probe.level as f64, reason)
            }
            ProbeResult::FarBetter(unloaded) => {
                self.ramp_up(RampUp::new(ramp_up::CAUTIOUS_RATIO, Some(unloaded)), probe)
            }
        }
    }

    fn cut(&mut self, measurement: Measurement, above: Option<Latency>) -> Option<Reason> {
        let inflation = self.unloaded.map_or(1.0, |unloaded| measurement.latency.over(unloaded).value);
        let divisor =
            if measurement.ended_early { MAX_CUT } else { inflation.powf(0.65).clamp(MIN_CUT, MAX_CUT) };
        let level = self.level as f64 / divisor;
        self.enter(Phase::BackingOff(above), level, Reason::LatencyRose)
    }

    /// Either the service has less capacity, and cuts bring the old latency back, or it has become slower,
    /// and they stop helping.
    fn back_off(&mut self, above: Option<Latency>, measurement: Measurement) -> Option<Reason> {
        let inflation =
            self.unloaded.map_or(f64::INFINITY, |unloaded| measurement.latency.times_at_least(unloaded, 1.0));
        let unmoved = above.is_some_and(|above| above.over(measurement.latency).value.ln().abs() < FLAT.ln());
        if inflation <= FLAT || unmoved || self.level == self.min {
            // To a client with a small share, a busy neighbour looks just like a slower service.
            if inflation > FLAT && self.unloaded.is_some() {
                self.unloaded = None;
                self.contention = Contention::LIKELY;
            }
            self.ramp_up(RampUp::new(ramp_up::CAUTIOUS_RATIO, self.unloaded), measurement)
        } else if inflation <= ACCEPTABLE
            && above.is_some_and(|above| above.times_at_least(measurement.latency, 1.0) < 1.6)
        {
            // The cut has brought less than it would against a queue, so the service has become slower.
            self.unloaded = None;
            self.ramp_up(RampUp::new(ramp_up::CAUTIOUS_RATIO, None), measurement)
        } else if inflation <= ACCEPTABLE {
            self.settle(self.level as f64, measurement.latency)
        } else {
            self.cut(measurement, Some(measurement.latency))
        }
    }

    fn settle(&mut self, level: f64, expected: Latency) -> Option<Reason> {
        let steady = SteadyState::new(expected, self.unloaded.unwrap_or(expected), self.contention);
        self.enter(Phase::Steady(steady), level, Reason::Saturated)
    }

    fn lift_cap(&mut self, measurement: Measurement) -> Option<Reason> {
        if self
            .unloaded
            .is_some_and(|unloaded| measurement.latency.times_at_least(unloaded, 1.0) > ACCEPTABLE)
        {
            self.settle(self.level as f64, measurement.latency)
        } else {
            self.ramp_up(RampUp::new(ramp_up::RECOVERY_RATIO, None), measurement);
            Some(Reason::Probing)
        }
    }

    fn clamp_level(&self, level: f64) -> usize {
        (level.round() as usize).clamp(self.min, self.max())
    }

    fn enter(&mut self, phase: Phase, level: f64, reason: Reason) -> Option<Reason> {
        self.phase = phase;
        self.level = self.clamp_level(level);
        Some(reason)
    }
}
