//! Picks the next level: the best one by the curve, a neighbour of that to learn from, or what refusals allow.

use std::ops::RangeInclusive;

use super::belief::Belief;
use super::best_level::best_level;
use super::cap::Cap;
use super::contention::Contention;
use super::curve::Curve;
use super::probes::{Choice, Probes};
use super::refusals::{Refusals, Response};
use super::window::{Measurement, Plan};
use super::{Reason, Seconds};

/// Logarithms of ratios between levels: a move that is not worth making, and one that is only a step on the way.
const TOO_NEAR: f64 = 0.036;
const FAR: f64 = 0.4;

/// Above this slope, latency counts as flat. Above this multiple of the unloaded latency, much of it is waiting.
const FLAT: f64 = 0.6;
const INFLATED: f64 = 1.5;

/// Latency has jumped if its logarithm is this far from what was expected, with at most this variance.
const JUMP: f64 = 0.4;
const WELL_KNOWN: f64 = 0.1;

/// A window ends early at this multiple of the latency that is expected.
const MAX_LATENCY: f64 = 2.0;

/// An isolated refusal sets no cap while the level is still this multiple of the last one measured.
const LARGE_STEP: f64 = 1.35;

#[derive(Debug, Clone)]
pub(super) struct Search {
    level: usize,
    /// The level that is thought best. It differs from `level` during a probe.
    base: usize,
    min: usize,
    max: usize,
    memory_bound: usize,
    plan: Plan,
    /// None until there is a measurement.
    curve: Option<Curve>,
    measured_at: Seconds,
    measured_level: usize,
    probes: Probes,
    cap: Option<Cap>,
    contention: Contention,
    refusals: Refusals,
}

/// After a method has returned a [`Reason`], a new window is needed, maybe at the same level.
impl Search {
    pub fn new(start: usize, levels: RangeInclusive<usize>) -> Self {
        let (min, max) = levels.into_inner();
        let level = start.clamp(min, max);
        Self {
            level,
            base: level,
            min,
            max,
            memory_bound: usize::MAX,
            plan: Plan::QUICK,
            curve: None,
            measured_at: 0.0,
            measured_level: level,
            probes: Probes::default(),
            cap: None,
            contention: Contention::default(),
            refusals: Refusals::default(),
        }
    }

    pub fn restarted_at(&self, level: usize) -> Self {
        Self::new(level, self.min..=self.max)
    }

    /// Forgets all that has happened since it was like `earlier`, but for how much memory there is.
    pub fn go_back_to(&mut self, earlier: Self) {
        let memory_bound = self.memory_bound;
        *self = earlier;
        self.set_memory_bound(memory_bound);
    }

    pub fn level(&self) -> usize {
        self.level
    }

    pub fn max(&self) -> usize {
        self.max.min(self.memory_bound)
    }

    pub fn set_memory_bound(&mut self, attempts: usize) -> Option<Reason> {
        self.memory_bound = attempts.max(self.min);
        self.base = self.base.min(self.memory_bound);
        (self.level > self.memory_bound).then(|| self.move_to(self.base, Reason::MemoryShort))
    }

    /// How the level should be measured, from a moment with so many `in_flight`.
    pub fn plan(&self, in_flight: usize) -> Plan {
        let level = self.level.max(in_flight);
        let expected =
            self.curve.as_ref().map(|curve| curve.latency(level as f64).plus_deviations(1.0).exp());
        Plan { max_latency: expected.map(|expected| (MAX_LATENCY * expected, level)), ..self.plan }
    }

    pub fn started(&mut self) {
        self.refusals.started(self.level);
    }

    pub fn succeeded(&mut self, ahead: usize) {
        self.refusals.succeeded(ahead);
    }

    /// Whether a refusal is put down to chance. If not, it has to be passed to [`Self::refused`].
    pub fn tolerates_refusal(&mut self, ahead: usize, now: Seconds) -> bool {
        self.refusals.tolerates(ahead, self.cap.is_some(), now)
    }

    /// Whether neither the number in flight nor known chance explains a refusal.
    pub fn may_be_rate_limited(&self, ahead: usize, now: Seconds) -> bool {
        self.refusals.may_be_rate_limited(ahead, now)
    }

    /// Takes this share of refusals for chance from now on.
    pub fn tolerate(&mut self, share: f64, now: Seconds) -> Reason {
        self.refusals.tolerate(share, now);
        self.restore(self.level)
    }

    /// Forgets the level that was refused, since it was the rate that was too high.
    pub fn remove_cap(&mut self) {
        self.cap = None;
    }

    fn restore(&mut self, level: usize) -> Reason {
        self.cap = None;
        self.plan = Plan::QUICK;
        self.move_to(level, Reason::RefusedByChance)
    }

    pub fn refused(&mut self, ahead: usize, now: Seconds) -> Option<Reason> {
        let level = match self.refusals.evaluate(self.level, ahead, now) {
            Response::Ignore => return None,
            Response::Restore(level) => return Some(self.restore(level)),
            Response::Trim(level) if level as f64 > LARGE_STEP * self.measured_level as f64 => level,
            Response::Trim(level) | Response::LowerTo(level) => {
                // From thousands, one at a time would cost too many refusals.
                let level = level.min(self.level - self.level / 100).max(self.min);
                self.cap = Some(Cap::new(level, ahead == 0, now));
                self.plan = Plan::QUICK;
                level
            }
        };
        Some(self.move_to(level, Reason::Overloaded))
    }

    pub fn consider(&mut self, measurement: &Measurement, now: Seconds) -> Reason {
        let elapsed = now - self.measured_at;
        self.measured_at = now;
        self.measured_level = self.level;
        let curve = self.curve.get_or_insert_with(|| Curve::new(self.max));
        let expected = curve.latency(measurement.in_flight);
        curve.learn(measurement, elapsed);
        self.contention.observe(curve, measurement.latency.tail.is_heavy, elapsed);

        let (level, base) = (self.level as f64, self.base as f64);
        let was_probe = self.level != self.base;
        if was_probe {
            self.probes.ended(level < base, -curve.gain(base, level), elapsed, now);
        }
        let best = best_level(curve, self.contention, measurement, level, base);
        let is_flat = curve.slope(level).mean > FLAT;

        let distance = (best / base).ln();
        let best = if distance.abs() < TOO_NEAR { self.base } else { self.clamp_level(best) };
        let is_far = distance.abs() > FAR && best.abs_diff(self.base) > 1;
        self.plan = if is_far { Plan::QUICK } else { Plan::CAREFUL };
        if is_far {
            self.probes = Probes::default();
        }
        // On the way back from a probe, a small move of the base is not what the operator sees.
        let is_way_back = best == self.base || (best > self.level) != (best > self.base);
        let reason =
            if is_way_back { Reason::ProbeEnded } else { explain(distance, is_flat, measurement, expected) };
        if let Some(cap) = self.cap.filter(|cap| best > cap.level) {
            let allowed = self.test_cap(cap, measurement, now);
            return self.move_to(allowed.min(best), if cap.is_untried() { Reason::Probing } else { reason });
        }

        let is_held_by_max = best == self.max() && is_flat;
        let may_probe = !(was_probe || is_far || measurement.ended_early || is_held_by_max);
        self.move_to(best, reason);
        if may_probe && self.probe(measurement, now) { Reason::Probing } else { reason }
    }

    /// Goes to a neighbour of the base, if it is time to.
    fn probe(&mut self, measurement: &Measurement, now: Seconds) -> bool {
        let Some(curve) = &self.curve else { return false };
        let base = self.base as f64;
        let choice = Choice {
            level: base,
            can_go_up: self.base < self.max(),
            can_go_down: self.base > self.min,
            is_down_first: curve.inflation(base) >= INFLATED,
            highest_slope: curve.slope(1.5 * base).plus_deviations(2.0),
        };
        let latency = measurement.latency;
        let error = latency.quick.filter(|_| latency.tail.is_heavy).unwrap_or(latency.mean).error;
        let Some(level) = self.probes.next(choice, error, now) else { return false };
        self.level = self.clamp_level(level);
        if let Some(cap) = self.cap.filter(|cap| self.level > cap.level) {
            self.level = self.level.min(self.test_cap(cap, measurement, now));
        }
        true
    }

    /// The highest level that may be tried now.
    fn test_cap(&mut self, cap: Cap, measurement: &Measurement, now: Seconds) -> usize {
        self.plan = Plan::AT_A_CAP;
        if !cap.is_due(measurement.peak, &self.refusals, now) {
            return cap.level;
        }
        let (level, rest) = cap.raised();
        self.cap = rest;
        level
    }

    fn clamp_level(&self, level: f64) -> usize {
        (level.round() as usize).clamp(self.min, self.max())
    }

    fn move_to(&mut self, level: usize, reason: Reason) -> Reason {
        self.level = level.clamp(self.min, self.max());
        self.base = self.level;
        reason
    }
}

/// Why the logarithm of the best level has moved by `distance`. `expected` is that of the latency.
fn explain(distance: f64, is_flat: bool, measurement: &Measurement, expected: Belief) -> Reason {
    let is_sure = expected.variance + measurement.latency.mean.error.powi(2) < WELL_KNOWN;
    let jump = if is_sure { measurement.latency.mean.value.ln() - expected.mean } else { 0.0 };
    match distance > 0.0 {
        true if jump < -JUMP => Reason::LatencyFell,
        true if is_flat => Reason::LatencyFlat,
        true => Reason::MoreIsFaster,
        false if jump > JUMP || measurement.ended_early => Reason::LatencyRose,
        false if distance < -FAR => Reason::Saturated,
        false => Reason::FewerSuffice,
    }
}
