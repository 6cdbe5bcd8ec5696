//! Staying at a good level, and trying its neighbours now and then.

use super::Seconds;
use super::crowding::Crowding;
use super::reading::{Latency, Reading};
use super::slope::Slope;
use super::window::Plan;

/// How far a probe goes: as a rule, and at most.
const NEAR: f64 = 1.3;
const FAR: f64 = 2.0;

/// Latency has jumped, or dropped, if it surely moved by these factors.
const JUMP: f64 = 1.6;
const DROP: f64 = 1.15;

/// Each probe that finds nothing adds this to the rest before the next, up to the longest.
const REST_STEP: Seconds = 0.2;
const LONGEST_REST: Seconds = 0.6;

/// One probe in this many goes down: while that may pay, and once it clearly does not.
const DOWN_IN_DOUBT: u32 = 2;
const DOWN_OTHERWISE: u32 = 6;

/// Above this multiple of the unloaded latency, much of the time is spent waiting.
const INFLATED: f64 = 1.5;

/// Slopes that show room for much more, and that show latency to be flat.
const STEEP: f64 = 0.65;
const FLAT: f64 = 0.8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Home {
    pub latency: Latency,
    /// The latency with nothing waiting.
    pub unloaded: Latency,
    pub crowding: Crowding,
    stage: Stage,
    up: Slope,
    down: Slope,
    came_steeply: bool,
    probes: u32,
    rest_until: Seconds,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    /// The latency is only an estimate.
    Expected,
    /// It is from the probe that led here, and the slopes are still those of the old home.
    Arrived,
    Settled,
}

pub(super) enum Next {
    Stay,
    Probe(f64),
    Retreat,
}

pub(super) enum Finding {
    NoBetter,
    Better,
    /// Higher, with room for much more, and this as the unloaded latency.
    FarBetter(Latency),
}

impl Home {
    pub fn new(expected: Latency, unloaded: Latency, crowding: Crowding) -> Self {
        let unknown = Slope::guess(0.0);
        let stage = Stage::Expected;
        Self {
            latency: expected,
            unloaded,
            crowding,
            stage,
            up: unknown,
            down: unknown,
            came_steeply: false,
            probes: 0,
            rest_until: 0.0,
        }
    }

    pub fn plan(&self) -> Plan {
        Plan { alarm: Some(self.latency.times(2.0)), ..Plan::CAREFUL }
    }

    fn is_inflated(&self, latency: Latency) -> bool {
        latency.times_at_least(self.unloaded, 1.5) > INFLATED
    }

    /// Takes in a reading at the home level.
    pub fn observe(&mut self, reading: Reading, now: Seconds) -> Next {
        let latency = reading.latency;
        if reading.cut_short || latency.times_at_least(self.latency, 2.5) > JUMP {
            return Next::Retreat;
        }
        self.lower_unloaded(latency);
        let before = self.latency;
        if self.stage != Stage::Settled || before.times_at_least(latency, 2.0) > DROP {
            self.guess_slopes(latency);
        } else {
            self.latency = before.updated(latency);
        }
        if self.stage != Stage::Expected {
            self.crowding.observe(before, latency);
        }
        self.stage = Stage::Settled;
        if now < self.rest_until { Next::Stay } else { Next::Probe(self.neighbour(reading.level as f64)) }
    }

    fn lower_unloaded(&mut self, latency: Latency) {
        if latency.mean < self.unloaded.mean {
            self.unloaded = self.unloaded.updated(latency);
        }
    }

    /// The more of the latency is waiting, the less a higher level is likely to bring.
    fn guess_slopes(&mut self, latency: Latency) {
        let inflation = latency.times_at_least(self.unloaded, 0.5);
        self.up = Slope::guess((1.7 - inflation).clamp(0.0, 0.7));
        self.down = Slope::guess((2.0 - inflation).clamp(0.0, 1.0));
        (self.latency, self.probes, self.rest_until) = (latency, 0, 0.0);
    }

    fn neighbour(&mut self, level: f64) -> f64 {
        let price = self.price(self.latency);
        let period = if self.down.at_least(1.0) > price { DOWN_OTHERWISE } else { DOWN_IN_DOUBT };
        let down_first = self.down.at_most(0.0) < price;
        self.probes = self.probes.wrapping_add(1);
        if self.probes % period != u32::from(down_first) || level == 1.0 {
            // A step too small to stand out from the noise would tell nothing.
            return (level * (2.5 * self.latency.error).exp().clamp(NEAR, FAR)).max(level + 1.0);
        }
        let inflation = self.latency.mean / self.unloaded.mean;
        let ratio = if self.crowding.is_evident() && inflation > NEAR {
            // This shows every client of the service a latency nearer to the unloaded one.
            FAR
        } else if down_first {
            (inflation / INFLATED).clamp(NEAR, FAR)
        } else {
            NEAR
        };
        (level / ratio).min(level - 1.0)
    }

    fn price(&self, latency: Latency) -> f64 {
        self.crowding.price(latency.times_at_least(self.unloaded, 1.0))
    }

    /// Compares a probe with the reading at home just before it. If it is better, it becomes the home.
    pub fn judge(&mut self, base: Reading, probe: Reading, now: Seconds) -> Finding {
        let upward = probe.level > base.level;
        let side = if upward { &mut self.up } else { &mut self.down };
        side.learn(Slope::between(base, probe));
        let slope = *side;
        self.lower_unloaded(probe.latency);
        if slope.at_least(1.0) > FLAT && !self.is_inflated(base.latency) {
            self.unloaded = self.unloaded.updated(base.latency);
        }
        let price = self.price(self.latency.midway_to(probe.latency));
        let better = if upward { slope.at_least(0.5) > price } else { slope.at_most(0.7) < price };
        if probe.cut_short || !better {
            self.rest(now);
            return Finding::NoBetter;
        }
        (self.latency, self.stage) = (probe.latency, Stage::Arrived);
        let steep = upward && slope.at_least(0.5) > STEEP;
        let was_steep = std::mem::replace(&mut self.came_steeply, steep);
        if steep && !self.is_inflated(probe.latency) {
            Finding::FarBetter(self.unloaded)
        } else if steep && was_steep && !self.crowding.is_evident() {
            // Twice no sign of the waiting that the inflation implies: the unloaded latency was wrong.
            Finding::FarBetter(probe.latency)
        } else {
            Finding::Better
        }
    }

    pub fn rest(&mut self, now: Seconds) {
        self.rest_until = now + (REST_STEP * f64::from(self.probes.saturating_sub(1))).min(LONGEST_REST);
    }
}
