//! The phases of the search, and how one leads to another.

use std::ops::RangeInclusive;

use super::climb::{self, Climb, Leap};
use super::crowding::Crowding;
use super::home::{Finding, Home, Next};
use super::reading::{Latency, Reading};
use super::refusals::{Refusals, Verdict};
use super::window::Plan;
use super::{Reason, Seconds};

/// Multiples of the unloaded latency: a retreat has gone too far below the first, and far enough below the second.
const FLAT: f64 = 1.2;
const BEARABLE: f64 = 1.9;

/// The unloaded latency is void once it is this multiple of the present one.
const SPED_UP: f64 = 1.5;

const GENTLEST_CUT: f64 = 1.7;
const DEEPEST_CUT: f64 = 4.0;

/// The pause before a refused level is tried again. The try may idle one place while it backs off, so with
/// few places the pause is longer: this many seconds, shared between them.
const SHORTEST_PAUSE: Seconds = 1.0;
const LONGEST_PAUSE: Seconds = 4.0;
const PAUSE_SHARED: Seconds = 12.0;

#[derive(Debug, Clone, Copy)]
enum Phase {
    Climbing(Climb),
    Holding(Home),
    /// At a neighbour of the home level, which has just given this reading.
    Probing(Home, Reading),
    /// Cutting the level after latency jumped. Has the latency from between the last two cuts.
    Retreating(Option<Latency>),
    /// Just under a level that was refused, until this time at least.
    Capped(Seconds),
}

#[derive(Debug, Clone)]
pub(super) struct Search {
    level: usize,
    least: usize,
    most: usize,
    phase: Phase,
    /// The latency with nothing waiting, as last known.
    unloaded: Option<Latency>,
    crowding: Crowding,
    refusals: Refusals,
}

/// A method that returns a [`Reason`] has begun a new phase, maybe at the same level.
impl Search {
    pub fn new(start: usize, levels: RangeInclusive<usize>) -> Self {
        let (least, most) = levels.into_inner();
        let phase = Phase::Climbing(Climb::new(climb::BOLD, None));
        Self {
            level: start.clamp(least, most),
            least,
            most,
            phase,
            unloaded: None,
            crowding: Crowding::default(),
            refusals: Refusals::default(),
        }
    }

    pub fn restarted_at(&self, level: usize) -> Self {
        Self::new(level, self.least..=self.most)
    }

    pub fn level(&self) -> usize {
        self.level
    }

    /// How the level should be measured.
    pub fn plan(&self) -> Plan {
        match &self.phase {
            Phase::Climbing(climb) => climb.plan(),
            Phase::Holding(home) | Phase::Probing(home, _) => home.plan(),
            Phase::Retreating(_) | Phase::Capped(_) => Plan::QUICK,
        }
    }

    pub fn started(&mut self) {
        self.refusals.started(self.level);
    }

    pub fn succeeded(&mut self) {
        self.refusals.succeeded();
    }

    pub fn refused(&mut self, ahead: usize, now: Seconds) -> Option<Reason> {
        match (self.refusals.judge(self.level, ahead, now), self.phase) {
            (Verdict::Ignore, _) => None,
            (Verdict::Trim(level), Phase::Climbing(climb)) if climb.survives(level) => {
                self.enter(self.phase, level as f64, Reason::Overloaded)
            }
            (Verdict::Trim(level) | Verdict::LowerTo(level), _) => {
                let pause = (PAUSE_SHARED / level as f64).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                self.enter(Phase::Capped(now + pause), level as f64, Reason::Overloaded)
            }
            (Verdict::Restore(level), _) => {
                let climb = Climb::new(climb::WARY, self.unloaded);
                self.enter(Phase::Climbing(climb), level as f64, Reason::RefusedByChance)
            }
        }
    }

    pub fn consider(&mut self, reading: Reading, now: Seconds) -> Option<Reason> {
        if self.has_sped_up(reading) {
            self.unloaded = None;
            return self.cut(reading, Some(reading.latency)).and(Some(Reason::LatencyFell));
        }
        match self.phase {
            Phase::Climbing(climb) => self.climb(climb, reading),
            Phase::Holding(home) => self.hold(home, reading, now),
            Phase::Probing(home, base) => self.end_probe(home, base, reading, now),
            Phase::Retreating(above) => self.retreat(above, reading),
            Phase::Capped(until) => {
                // While refused work backs off, its places are empty and the level is untested.
                let due = if reading.peak >= self.level { until } else { until + LONGEST_PAUSE };
                if now >= due && self.refusals.are_made_up_for() { self.lift_cap(reading) } else { None }
            }
        }
    }

    /// Whether the unloaded latency is out of date. Nothing then shows how much of the present one is waiting.
    fn has_sped_up(&self, reading: Reading) -> bool {
        let relies_on_it = match self.phase {
            Phase::Climbing(climb) => !climb.is_from_scratch(),
            Phase::Holding(_) | Phase::Probing(..) => true,
            Phase::Retreating(_) | Phase::Capped(_) => false,
        };
        relies_on_it && self.unloaded.is_some_and(|old| old.times_at_least(reading.latency, 3.0) > SPED_UP)
    }

    fn climb(&mut self, mut climb: Climb, reading: Reading) -> Option<Reason> {
        let leap = climb.next(reading);
        let flat = climb.flat.unwrap_or(reading.latency);
        // A climb from a cap begins under load, so its flat latency may not be the unloaded one.
        if !climb.is_timid() || self.unloaded.is_none_or(|known| known.mean > flat.mean) {
            self.unloaded = Some(flat);
        }
        let (level, expected) = match leap {
            Leap::Back(level) => return self.enter(Phase::Climbing(climb), level, Reason::Saturated),
            Leap::Up(level) if self.level < self.most => {
                return self.enter(Phase::Climbing(climb), level, Reason::LatencyFlat);
            }
            Leap::Up(level) => (level, reading.latency),
            Leap::Settle(level, expected) => (level, expected),
        };
        self.settle(level, expected)
    }

    fn hold(&mut self, mut home: Home, reading: Reading, now: Seconds) -> Option<Reason> {
        let next = home.observe(reading, now);
        (self.unloaded, self.crowding) = (Some(home.unloaded), home.crowding);
        match next {
            Next::Retreat => return self.cut(reading, None),
            Next::Probe(level) if self.allowed(level) != self.level => {
                return self.enter(Phase::Probing(home, reading), level, Reason::Probing);
            }
            Next::Probe(_) => home.rest(now),
            Next::Stay => {}
        }
        self.phase = Phase::Holding(home);
        None
    }

    fn end_probe(&mut self, mut home: Home, base: Reading, probe: Reading, now: Seconds) -> Option<Reason> {
        match home.judge(base, probe, now) {
            Finding::NoBetter => self.enter(Phase::Holding(home), base.level as f64, Reason::ProbeEnded),
            Finding::Better => {
                let reason =
                    if probe.level > base.level { Reason::MoreIsFaster } else { Reason::FewerSuffice };
                self.enter(Phase::Holding(home), probe.level as f64, reason)
            }
            Finding::FarBetter(unloaded) => self.climb(Climb::new(climb::WARY, Some(unloaded)), probe),
        }
    }

    fn cut(&mut self, reading: Reading, above: Option<Latency>) -> Option<Reason> {
        let inflation = self.unloaded.map_or(1.0, |unloaded| reading.latency.mean / unloaded.mean);
        let level = self.level as f64
            / if reading.cut_short {
                DEEPEST_CUT
            } else {
                inflation.powf(0.65).clamp(GENTLEST_CUT, DEEPEST_CUT)
            };
        self.enter(Phase::Retreating(above), level, Reason::LatencyRose)
    }

    /// Either the service has less capacity, and cuts bring the old latency back, or it has become slower, and
    /// they stop helping.
    fn retreat(&mut self, above: Option<Latency>, reading: Reading) -> Option<Reason> {
        let inflation =
            self.unloaded.map_or(f64::INFINITY, |unloaded| reading.latency.times_at_least(unloaded, 1.0));
        let unmoved = above.is_some_and(|above| (above.mean / reading.latency.mean).ln().abs() < FLAT.ln());
        if inflation <= FLAT || unmoved || self.level == self.least {
            // To a client with a small share, a busy neighbour looks just like a slower service.
            if self.unloaded.take_if(|_| inflation > FLAT).is_some() {
                self.crowding = Crowding::LIKELY;
            }
            self.climb(Climb::new(climb::WARY, self.unloaded), reading)
        } else if inflation <= BEARABLE {
            self.settle(self.level as f64, reading.latency)
        } else {
            self.cut(reading, Some(reading.latency))
        }
    }

    fn settle(&mut self, level: f64, expected: Latency) -> Option<Reason> {
        let home = Home::new(expected, self.unloaded.unwrap_or(expected), self.crowding);
        self.enter(Phase::Holding(home), level, Reason::Saturated)
    }

    fn lift_cap(&mut self, reading: Reading) -> Option<Reason> {
        if self.unloaded.is_some_and(|unloaded| reading.latency.times_at_least(unloaded, 1.0) > BEARABLE) {
            self.settle(self.level as f64, reading.latency)
        } else {
            self.climb(Climb::new(climb::TIMID, None), reading).and(Some(Reason::Probing))
        }
    }

    fn allowed(&self, level: f64) -> usize {
        (level.round() as usize).clamp(self.least, self.most)
    }

    fn enter(&mut self, phase: Phase, level: f64, reason: Reason) -> Option<Reason> {
        (self.phase, self.level) = (phase, self.allowed(level));
        Some(reason)
    }
}
