//! Raising the level by leaps for as long as latency stays flat.

use super::Seconds;
use super::reading::{Latency, Reading};
use super::sample::Sample;
use super::window::Plan;

/// Leaps double the level, and grow bolder where round trips are too few for that.
const USUAL: f64 = 2.0;
pub(super) const BOLD: f64 = 3.5;

/// The first leap after a probe that won outright, and each leap once latency has begun to stir.
pub(super) const WARY: f64 = 1.7;

/// The first leap past a level that was refused.
pub(super) const TIMID: f64 = 1.03;

/// Each leap may be the last one to this power.
const ACCELERATION: i32 = 4;

/// How fast the logarithm of the level should rise, for each second: from 2 to 1000 in under 3 s.
const PACE: f64 = 2.4;

/// Slower work cannot keep that pace in any case, and is too heavy to overshoot with.
const HEAVY: Seconds = 1.2;

/// Multiples of the flat latency: what counts as the same, where leaps turn wary, where they end, where the
/// climb then aims, and where a leap is given up without waiting for its attempts.
const SAME: f64 = 1.05;
const STIRRING: f64 = 1.1;
const SATURATED: f64 = 1.25;
const AIM: f64 = 1.4;
const OVERSHOT: f64 = 2.5;

/// The error above which the flat latency is measured again before a climb ends.
const UNSURE: f64 = 0.14;

/// A service may take a moment to notice a small excess.
const SMALL_LEAP_TRIAL: Seconds = 0.2;

#[derive(Debug, Clone, Copy)]
pub(super) struct Climb {
    /// The latency with nothing waiting, as known at the start and as known now.
    known: Option<Latency>,
    pub flat: Option<Latency>,
    /// The attempts at the flat levels. They are read afresh at each leap, as more is known of their jitter.
    passed: Sample,
    below: Option<Reading>,
    /// The highest level that seemed not to be saturated.
    floor: Option<f64>,
    first_ratio: f64,
    ratio: f64,
    stepped_back: bool,
}

pub(super) enum Leap {
    Up(f64),
    /// To a level that was flat, to measure it again.
    Back(f64),
    /// The climb is over, and this level should have at most about this latency.
    Settle(f64, Latency),
}

impl Climb {
    pub fn new(ratio: f64, known: Option<Latency>) -> Self {
        Self {
            known,
            flat: known,
            passed: Sample::default(),
            below: None,
            floor: None,
            first_ratio: ratio,
            ratio,
            stepped_back: false,
        }
    }

    pub fn plan(&self) -> Plan {
        let overshot = if self.is_unsure() { 2.0 * OVERSHOT } else { OVERSHOT };
        let is_small = self.is_timid() && self.ratio < WARY.powi(ACCELERATION);
        let shortest = if is_small { SMALL_LEAP_TRIAL } else { Plan::QUICK.shortest };
        Plan { alarm: self.flat.map(|flat| flat.times(overshot)), shortest, ..Plan::QUICK }
    }

    pub fn is_timid(&self) -> bool {
        self.first_ratio == TIMID
    }

    /// Whether the flat latency comes from this climb alone.
    pub fn is_from_scratch(&self) -> bool {
        self.known.is_none()
    }

    /// Whether a fall to `level` would leave much of the last leap standing.
    pub fn survives(&self, level: usize) -> bool {
        self.below.is_some_and(|below| level as f64 > below.level as f64 * WARY.sqrt())
    }

    pub fn next(&mut self, reading: Reading) -> Leap {
        let level = reading.level as f64;
        let is_back = self.stepped_back && self.below.is_none();
        let flat = self.reread_flat(reading);
        // In a hurry, a false stop costs far more than one leap too many.
        let doubt = 1.5 + (boldest_leap(flat) - USUAL) * reading.latency.error_against(flat).min(0.4);
        let [surely, likely] = [doubt, 0.7]
            .map(|errors| if is_back { 1.0 } else { reading.latency.times_at_least(flat, errors) });
        if reading.cut_short || surely > SATURATED || self.went_unused(reading) {
            return self.stop(reading, flat);
        }
        // If a whole leap left latency where it was, then the first attempts were quick by luck.
        let unmoved = self.below.is_some_and(|below| reading.latency.mean < STIRRING * below.latency.mean);
        let corrects_luck = unmoved && self.is_unsure();
        if likely <= SAME || corrects_luck {
            self.passed = self.passed + reading.sample;
        }
        if likely <= SATURATED || corrects_luck {
            self.floor = Some(level);
        }
        let may_be_saturated = surely > STIRRING || likely > AIM;
        let ratio =
            self.ratio.min(if may_be_saturated { WARY } else { boldest_leap(self.reread_flat(reading)) });
        (self.below, self.ratio) = (Some(reading), ratio.powi(ACCELERATION));
        Leap::Up((level * ratio).max(level + 1.0))
    }

    fn stop(&mut self, reading: Reading, flat: Latency) -> Leap {
        let level = reading.level as f64;
        let floor = self.floor.unwrap_or(level / WARY);
        if self.is_unsure() && !self.stepped_back {
            (self.below, self.ratio, self.stepped_back) = (None, USUAL, true);
            return Leap::Back(floor);
        }
        // By Little's law, throughput times the flat latency is how many the other side works on at once.
        let aim = if reading.cut_short { floor } else { AIM * reading.throughput() * flat.mean };
        Leap::Settle(aim.min(level).max(floor), flat.times(AIM))
    }

    /// Whether the flat latency rests on a few attempts, which may all have been quick by luck.
    fn is_unsure(&self) -> bool {
        self.is_from_scratch() && !self.is_timid() && self.flat.is_some_and(|flat| flat.error > UNSURE)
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
            leap > 1.5 && (reading.peak as f64) < below.peak as f64 * leap.powf(0.25)
        })
    }
}

fn boldest_leap(latency: Latency) -> f64 {
    if latency.mean / (1.0 + latency.error) > HEAVY {
        return USUAL;
    }
    (PACE * latency.mean * (1.0 + latency.error)).exp().clamp(USUAL, BOLD)
}
