//! The steady state, which stays at a good level and probes its neighbours now and then.

use super::Seconds;
use super::contention::Contention;
use super::latency::Latency;
use super::measurement::Measurement;
use super::slope::Slope;
use super::window::Plan;

/// How far a probe goes: as a rule, and at most.
const DEFAULT_PROBE_RATIO: f64 = 1.3;
const MAX_PROBE_RATIO: f64 = 2.0;

/// Latency has jumped, or dropped, if it surely moved by these factors.
const JUMP: f64 = 1.6;
const DROP: f64 = 1.15;

/// Each probe that finds nothing adds this to the pause before the next, up to the longest.
const PAUSE_STEP: Seconds = 0.2;
const MAX_PAUSE: Seconds = 0.6;

/// One probe in this many goes down: while that may pay, and once it clearly does not.
const DOWN_IN_DOUBT: u32 = 2;
const DOWN_OTHERWISE: u32 = 6;

/// Above this multiple of the unloaded latency, much of the time is spent waiting.
const INFLATED: f64 = 1.5;

/// Slopes that show room for much more, and that show latency to be flat.
const STEEP: f64 = 0.65;
const FLAT: f64 = 0.8;

#[derive(Debug, Clone, Copy)]
pub(super) struct SteadyState {
    pub latency: Latency,
    /// The latency with nothing waiting.
    pub unloaded: Latency,
    pub contention: Contention,
    stage: Stage,
    up: Slope,
    down: Slope,
    last_step_was_steep: bool,
    probes: u32,
    paused_until: Seconds,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    /// The latency is only an estimate.
    Expected,
    /// It is from the probe that led here, and the slopes are still those of the previous level.
    Arrived,
    Settled,
}

pub(super) enum Action {
    Stay,
    Probe(f64),
    BackOff,
}

pub(super) enum ProbeResult {
    NoBetter,
    Better,
    /// Higher, with room for much more, and this as the unloaded latency.
    FarBetter(Latency),
}

impl SteadyState {
    pub fn new(expected: Latency, unloaded: Latency, contention: Contention) -> Self {
        let unknown = Slope::guess(0.0);
        let stage = Stage::Expected;
        Self {
            latency: expected,
            unloaded,
            contention,
            stage,
            up: unknown,
            down: unknown,
            last_step_was_steep: false,
            probes: 0,
            paused_until: 0.0,
        }
    }

    pub fn plan(&self) -> Plan {
        Plan { max_latency: Some((2.0, self.latency)), ..Plan::CAREFUL }
    }

    fn is_inflated(&self, latency: Latency) -> bool {
        latency.times_at_least(self.unloaded, 1.5) > INFLATED
    }

    /// Takes in a measurement at the steady level.
    pub fn observe(&mut self, measurement: Measurement, now: Seconds) -> Action {
        let latency = measurement.latency;
        if measurement.ended_early || latency.times_at_least(self.latency, 2.5) > JUMP {
            return Action::BackOff;
        }
        self.lower_unloaded(latency);
        let before = self.latency;
        if self.stage != Stage::Settled || before.times_at_least(latency, 2.0) > DROP {
            self.guess_slopes(latency);
        } else {
            self.latency = before.updated(latency);
        }
        if self.stage != Stage::Expected {
            self.contention.observe(before, latency);
        }
        self.stage = Stage::Settled;
        if now < self.paused_until {
            Action::Stay
        } else {
            Action::Probe(self.neighbour(measurement.level as f64))
        }
    }

    fn lower_unloaded(&mut self, latency: Latency) {
        if latency.over(self.unloaded).value < 1.0 {
            self.unloaded = self.unloaded.updated(latency);
        }
    }

    /// The more of the latency is waiting, the less a higher level is likely to bring.
    fn guess_slopes(&mut self, latency: Latency) {
        let inflation = latency.times_at_least(self.unloaded, 0.5);
        self.up = Slope::guess((1.7 - inflation).clamp(0.0, 0.7));
        self.down = Slope::guess((2.0 - inflation).clamp(0.0, 1.0));
        self.latency = latency;
        self.probes = 0;
        self.paused_until = 0.0;
    }

    fn neighbour(&mut self, level: f64) -> f64 {
        let required_slope = self.required_slope(self.latency);
        let period = if self.down.at_least(1.0) > required_slope { DOWN_OTHERWISE } else { DOWN_IN_DOUBT };
        let down_first = self.down.at_most(0.0) < required_slope;
        self.probes = self.probes.wrapping_add(1);
        if self.probes % period != u32::from(down_first) || level == 1.0 {
            // A step too small to stand out from the noise would tell nothing.
            return (level
                * (2.5 * self.latency.mean.error).exp().clamp(DEFAULT_PROBE_RATIO, MAX_PROBE_RATIO))
            .max(level + 1.0);
        }
        let inflation = self.latency.over(self.unloaded).value;
        let ratio = if self.contention.is_evident() && inflation > DEFAULT_PROBE_RATIO {
            // This shows every client of the service a latency nearer to the unloaded one.
            MAX_PROBE_RATIO
        } else if down_first {
            (inflation / INFLATED).clamp(DEFAULT_PROBE_RATIO, MAX_PROBE_RATIO)
        } else {
            DEFAULT_PROBE_RATIO
        };
        (level / ratio).min(level - 1.0)
    }

    fn required_slope(&self, latency: Latency) -> f64 {
        self.contention.required_slope(latency.times_at_least(self.unloaded, 1.0))
    }

    /// Compares a probe with the measurement just before it. If it is better, its level becomes the steady
    /// one.
    pub fn evaluate(&mut self, base: Measurement, probe: Measurement, now: Seconds) -> ProbeResult {
        let upward = probe.level > base.level;
        let side = if upward { &mut self.up } else { &mut self.down };
        side.learn(Slope::between(base, probe));
        let slope = *side;
        self.lower_unloaded(probe.latency);
        if slope.at_least(1.0) > FLAT && !self.is_inflated(base.latency) {
            self.unloaded = self.unloaded.updated(base.latency);
        }
        let required_slope =
            self.required_slope(self.latency.inflated(probe.latency.over(self.latency).value.sqrt()));
        let better =
            if upward { slope.at_least(0.5) > required_slope } else { slope.at_most(0.7) < required_slope };
        if probe.ended_early || !better {
            self.pause(now);
            return ProbeResult::NoBetter;
        }
        self.latency = probe.latency;
        self.stage = Stage::Arrived;
        let steep = upward && slope.at_least(0.5) > STEEP;
        let was_steep = self.last_step_was_steep;
        self.last_step_was_steep = steep;
        if steep && !self.is_inflated(probe.latency) {
            ProbeResult::FarBetter(self.unloaded)
        } else if steep && was_steep && !self.contention.is_evident() {
            // Twice no sign of the waiting that the inflation implies: the unloaded latency was wrong.
            ProbeResult::FarBetter(probe.latency)
        } else {
            ProbeResult::Better
        }
    }

    pub fn pause(&mut self, now: Seconds) {
        self.paused_until = now + (PAUSE_STEP * f64::from(self.probes.saturating_sub(1))).min(MAX_PAUSE);
    }
}
