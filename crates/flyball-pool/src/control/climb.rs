//! Raising the level by leaps for as long as latency stays flat.

use super::Seconds;
use super::reading::{Latency, Reading};
use super::sample::Sample;
use super::window::Plan;

/// The first leap after a probe that won outright, and each leap once latency has begun to stir.
pub(super) const WARY: f64 = 1.7;

/// The first leap past a level that was refused.
pub(super) const TIMID: f64 = 1.02;

/// Leaps double the level, and grow bolder where round trips are too few for that.
pub(super) const BOLD: f64 = 3.5;
const USUAL: f64 = 2.0;

/// How fast the logarithm of the level should rise, for each second: from 2 to 1000 in under 3 s.
const PACE: f64 = 2.4;

/// Slower work cannot keep that pace in any case, and is too heavy to overshoot with.
const HEAVY: Seconds = 1.2;

/// Each leap may be the last one to this power.
const ACCELERATION: i32 = 6;

/// Multiples of the flat latency: where leaps turn wary, where they end, where the climb then aims, and where
/// a leap is given up without waiting for its attempts.
const STIRRING: f64 = 1.1;
const SATURATED: f64 = 1.25;
const AIM: f64 = 1.4;
const OVERSHOT: f64 = 2.5;

#[derive(Debug, Clone, Copy)]
pub(super) struct Climb {
    /// The latency with nothing waiting, as known at the start and as known now.
    known: Option<Latency>,
    pub flat: Option<Latency>,
    /// The attempts at the flat levels. They are read afresh at each leap, as more is known of their jitter.
    passed: Sample,
    below: Option<Reading>,
    ratio: f64,
}

pub(super) enum Leap {
    To(f64),
    /// The climb is over, and this level should have at most about this latency.
    Settle(f64, Latency),
}

impl Climb {
    pub fn new(ratio: f64, known: Option<Latency>) -> Self {
        Self { known, flat: known, passed: Sample::default(), below: None, ratio }
    }

    pub fn plan(&self) -> Plan {
        // A latency from a handful of attempts is no ground for alarm.
        let alarm = self.flat.filter(|_| self.known.is_some() || self.passed.successes >= 6.0);
        Plan { alarm: alarm.map(|flat| flat.times(OVERSHOT)), ..Plan::QUICK }
    }

    /// Whether a fall to `level` would leave most of the last leap standing.
    pub fn survives(&self, level: usize) -> bool {
        self.below.is_some_and(|below| level as f64 > below.level as f64 * WARY.sqrt())
    }

    pub fn next(&mut self, reading: Reading) -> Leap {
        let level = reading.level as f64;
        let floor = self.below.map_or(level, |below| below.level as f64);
        let flat = self.reread_flat(reading);
        // In a hurry, a false stop costs far more than one leap too many, and a few attempts often mislead.
        let doubt = 1.5 + 1.5 * (boldest_leap(flat) - USUAL) * reading.latency.error_against(flat).min(0.4);
        let inflation = reading.latency.times_at_least(flat, doubt);
        if reading.cut_short || self.went_unused(reading) {
            return Leap::Settle(floor, flat.times(AIM));
        }
        if inflation > SATURATED {
            let aim = AIM * reading.throughput() * flat.mean;
            return Leap::Settle(aim.clamp(floor, level), flat.times(AIM));
        }
        if inflation <= 1.0 {
            self.passed = self.passed + reading.sample;
        }
        let flat = self.reread_flat(reading);
        let ratio = self.ratio.min(if inflation > STIRRING { WARY } else { boldest_leap(flat) });
        (self.below, self.ratio) = (Some(reading), ratio.powi(ACCELERATION));
        Leap::To((level * ratio).max(level + 1.0))
    }

    fn reread_flat(&mut self, reading: Reading) -> Latency {
        *self.flat.insert(match (self.known, self.passed.latency(reading.spread)) {
            (Some(known), Some(passed)) => known.updated(passed),
            (known, passed) => known.or(passed).unwrap_or(reading.latency),
        })
    }

    /// Whether the number in flight failed to follow the level, so that something else holds it back.
    fn went_unused(&self, reading: Reading) -> bool {
        self.below.is_some_and(|below| {
            let leap = reading.level as f64 / below.level as f64;
            leap > 1.5 && reading.in_flight / below.in_flight < leap.powf(0.2)
        })
    }
}

fn boldest_leap(latency: Latency) -> f64 {
    if latency.mean / (1.0 + latency.error) > HEAVY {
        return USUAL;
    }
    (PACE * latency.mean * (1.0 + latency.error)).exp().clamp(USUAL, BOLD)
}
