//! The best level that one step can reach.

use super::Seconds;
use super::contention::Contention;
use super::curve::Curve;
use super::window::Measurement;

/// A step up at most doubles the level, or multiplies it by more if round trips are too slow to keep up `GROWTH_RATE`.
const DEFAULT_RATIO: f64 = 2.0;
const MAX_RATIO: f64 = 3.3;

/// How fast the logarithm of the level should rise, for each second: from 2 to 1000 in about 3 s.
const GROWTH_RATE: f64 = 2.4;

/// Slower work cannot keep that rate in any case, and overshooting with it costs too much.
const SLOW_LATENCY: Seconds = 1.2;

/// A step up must be expected to multiply the latency by less than this.
const MAX_SLOWDOWN: f64 = 2.0;

/// A step down divides the level by at most this.
const MAX_CUT: f64 = 4.0;

/// A level of which less than this share is used does not rise, since something else holds the work back.
const MIN_USED: f64 = 0.7;

/// The standard deviations that are taken off a slope: in doubt, fewer in flight are kinder to the service.
const CAUTION: f64 = 0.35;

const BISECTIONS: usize = 7;

/// The highest level at which more are still worth their while, after a measurement at `level`. `base` is always in reach.
pub(super) fn best_level(
    curve: &Curve,
    contention: Contention,
    measurement: &Measurement,
    level: f64,
    base: f64,
) -> f64 {
    let is_used = measurement.peak as f64 >= MIN_USED * level;
    if measurement.ended_early && measurement.latency.quick.is_none() && level >= base {
        // Nothing has come back, so the latency may be any amount higher, and waiting to see would make it worse.
        return (level / MAX_CUT).ceil();
    }
    let highest = if is_used { (level * max_ratio(measurement)).max(level + 1.0) } else { level }.max(base);
    let max_inflation = MAX_SLOWDOWN * curve.inflation(level);
    let is_worth = |next: f64| {
        curve.slope(next).plus_deviations(-CAUTION) > contention.required_slope(curve, next)
            && (next <= level + 1.0 || curve.inflation(next) < max_inflation)
    };
    if is_worth(highest) {
        return highest.round();
    }
    let (mut low, mut high) = ((level / MAX_CUT).min(base), highest);
    for _ in 0..BISECTIONS {
        let middle = (low * high).sqrt();
        if is_worth(middle) { low = middle } else { high = middle }
    }
    let below = low.floor().max(1.0);
    let above = below + 1.0;
    let required_gain = contention.required_slope(curve, below + 0.5) * (above / below).ln();
    if above <= highest.round() && curve.gain(below, above) > required_gain { above } else { below }
}

fn max_ratio(measurement: &Measurement) -> f64 {
    let mean = measurement.latency.mean.value;
    let error = measurement.latency.mean.error.min(0.5);
    if mean / (1.0 + error) > SLOW_LATENCY {
        return DEFAULT_RATIO;
    }
    (GROWTH_RATE * mean * (1.0 + error)).exp().clamp(DEFAULT_RATIO, MAX_RATIO)
}
