//! The ramp-up phase, which multiplies the level step by step for as long as latency stays flat.

use super::Seconds;
use super::latency::{Estimate, Latency};
use super::measurement::Measurement;
use super::sample::Sample;
use super::window::Plan;

/// A step doubles the level, or multiplies it by more if round trips are too slow to keep up `GROWTH_RATE`.
const DEFAULT_RATIO: f64 = 2.0;
pub(super) const MAX_RATIO: f64 = 3.5;

/// For the first step after a probe that was far better, and for each step once latency has begun to rise.
pub(super) const CAUTIOUS_RATIO: f64 = 1.7;

/// For the first step past a level that was refused.
pub(super) const RECOVERY_RATIO: f64 = 1.03;

/// Each step's ratio may be the previous one to this power.
const ACCELERATION: i32 = 4;

/// How fast the logarithm of the level should rise, for each second: from 2 to 1000 in under 3 s.
const GROWTH_RATE: f64 = 2.4;

/// Slower work cannot keep that rate in any case, and overshooting with it costs too much.
const SLOW_LATENCY: Seconds = 1.2;

/// Multiples of the flat latency: what counts as the same, where steps turn cautious, where they end, what
/// the ramp-up then aims for, and where a step is given up without waiting for its attempts.
const SAME: f64 = 1.05;
const RISING: f64 = 1.1;
const SATURATED: f64 = 1.25;
const TARGET: f64 = 1.4;
const OVERSHOT: f64 = 2.5;

/// The error above which the flat latency is measured again before a ramp-up ends.
const MAX_FLAT_ERROR: f64 = 0.14;

/// A service may take a moment to notice a small excess.
const SMALL_STEP_DURATION: Seconds = 0.2;

#[derive(Debug, Clone, Copy)]
pub(super) struct RampUp {
    /// The latency with nothing waiting, as known at the start and as known now.
    known: Option<Latency>,
    pub flat: Option<Latency>,
    /// The attempts at the flat levels. Their latency is estimated afresh at each step, as more is known of
    /// their jitter.
    flat_sample: Sample,
    below: Option<Measurement>,
    /// The highest level that seemed not to be saturated.
    floor: Option<f64>,
    first_ratio: f64,
    ratio: f64,
    stepped_back: bool,
}

pub(super) enum Step {
    Up(f64),
    /// To a level that was flat, to measure it again.
    Back(f64),
    /// The ramp-up is over, and this level should have at most about this latency.
    Settle(f64, Latency),
}

impl RampUp {
    pub fn new(ratio: f64, known: Option<Latency>) -> Self {
        Self {
            known,
            flat: known,
            flat_sample: Sample::default(),
            below: None,
            floor: None,
            first_ratio: ratio,
            ratio,
            stepped_back: false,
        }
    }

    pub fn plan(&self) -> Plan {
        let overshot = if self.is_flat_uncertain() { 2.0 * OVERSHOT } else { OVERSHOT };
        let is_small = self.is_recovery() && self.ratio < CAUTIOUS_RATIO.powi(ACCELERATION);
        let min_duration = if is_small { SMALL_STEP_DURATION } else { Plan::QUICK.min_duration };
        Plan { max_latency: self.flat.map(|flat| (overshot, flat)), min_duration, ..Plan::QUICK }
    }

    pub fn is_recovery(&self) -> bool {
        self.first_ratio == RECOVERY_RATIO
    }

    /// Whether the flat latency comes from this ramp-up alone.
    pub fn is_from_scratch(&self) -> bool {
        self.known.is_none()
    }

    /// Whether a fall to `level` would leave much of the last step standing.
    pub fn survives(&self, level: usize) -> bool {
        self.below.is_some_and(|below| level as f64 > below.level as f64 * CAUTIOUS_RATIO.sqrt())
    }

    pub fn next(&mut self, measurement: Measurement) -> Step {
        let level = measurement.level as f64;
        let flat = self.estimate_flat(measurement);
        // No luck explains a far larger difference.
        let is_back = self.stepped_back
            && self.below.is_none()
            && measurement.latency.times_at_least(flat, 2.0) < 2.0 * OVERSHOT;
        // In a hurry, a false stop costs far more than one step too many.
        let standard_errors =
            1.5 + (max_ratio(flat) - DEFAULT_RATIO) * measurement.latency.over(flat).error.min(0.4);
        let inflation = |errors| if is_back { 1.0 } else { measurement.latency.times_at_least(flat, errors) };
        let sure_inflation = inflation(standard_errors);
        let likely_inflation = inflation(0.7);
        let has_waits = !is_back && measurement.latency.has_quick_attempts_slower(flat, OVERSHOT);
        if measurement.ended_early || has_waits || sure_inflation > SATURATED || self.went_unused(measurement)
        {
            return self.stop(measurement, flat);
        }
        // If a whole step left latency where it was, then the first attempts were quick by luck.
        let unmoved = self.below.is_some_and(|below| measurement.latency.over(below.latency).value < RISING);
        let corrects_estimate = unmoved && self.is_flat_uncertain();
        if likely_inflation <= SAME || corrects_estimate {
            self.flat_sample = self.flat_sample + measurement.sample;
        }
        if likely_inflation <= SATURATED || corrects_estimate {
            self.floor = Some(level);
        }
        let may_be_saturated = sure_inflation > RISING || likely_inflation > TARGET;
        let limit =
            if may_be_saturated { CAUTIOUS_RATIO } else { max_ratio(self.estimate_flat(measurement)) };
        let ratio = self.ratio.min(limit);
        self.below = Some(measurement);
        self.ratio = ratio.powi(ACCELERATION);
        Step::Up((level * ratio).max(level + 1.0))
    }

    fn stop(&mut self, measurement: Measurement, flat: Latency) -> Step {
        let level = measurement.level as f64;
        let floor = self.floor.unwrap_or(level / CAUTIOUS_RATIO);
        if self.is_flat_uncertain() && !self.stepped_back {
            self.below = None;
            self.ratio = DEFAULT_RATIO;
            self.stepped_back = true;
            return Step::Back(floor);
        }
        // By Little's law, throughput times the flat latency is how many the other side works on at once.
        let target = if measurement.ended_early {
            floor
        } else {
            TARGET * measurement.in_flight / measurement.latency.over(flat).value
        };
        Step::Settle(target.min(level).max(floor), flat.inflated(TARGET))
    }

    /// Whether the flat latency rests on a few attempts, which may all have been quick by luck.
    fn is_flat_uncertain(&self) -> bool {
        self.is_from_scratch()
            && !self.is_recovery()
            && self.flat.is_some_and(|flat| flat.mean.error > MAX_FLAT_ERROR)
    }

    fn estimate_flat(&mut self, measurement: Measurement) -> Latency {
        let flat = match (self.known, self.flat_sample.latency(measurement.spread)) {
            (Some(known), Some(flat_sample)) => known.updated(flat_sample),
            (known, flat_sample) => known.or(flat_sample).unwrap_or(measurement.latency),
        };
        self.flat = Some(flat);
        flat
    }

    /// Whether the number in flight failed to follow the level, so that something else holds it back.
    fn went_unused(&self, measurement: Measurement) -> bool {
        self.below.is_some_and(|below| {
            let step = measurement.level as f64 / below.level as f64;
            step > 1.5 && (measurement.peak as f64) < below.peak as f64 * step.powf(0.25)
        })
    }
}

fn max_ratio(latency: Latency) -> f64 {
    let Estimate { value: mean, error } = latency.mean;
    if mean / (1.0 + error) > SLOW_LATENCY {
        return DEFAULT_RATIO;
    }
    (GROWTH_RATE * mean * (1.0 + error)).exp().clamp(DEFAULT_RATIO, MAX_RATIO)
}
