//! Contention with other clients of a service, and the gain in throughput that a higher level must bring.
//!
//! Clients that share a service each gain by taking more of it, and would raise their levels for ever. So the
//! required slope rises with latency, but only as far as there are signs of other clients: a service that has
//! no others, and saturates gradually, is worth loading further.

use super::Seconds;
use super::curve::Curve;

/// The required slope: without contention, and at most.
const MIN_REQUIRED_SLOPE: f64 = 0.072;
const MAX_REQUIRED_SLOPE: f64 = 0.8;

/// Where the required slope begins to rise, and how steeply: with the multiple of the lowest latency, and with the
/// evidence. The lower of the two counts.
const WITH_INFLATION: (f64, f64) = (1.3, 1.2);
const WITH_EVIDENCE: (f64, f64) = (0.32, 1.5);

/// About how long evidence takes to build up, and to fade.
const MEMORY: Seconds = 2.4;

/// Below this evidence a higher latency is the service's own, and the lowest one follows it by this share a second.
const DOUBTFUL: f64 = 0.4;
const FLOOR_RISE: f64 = 0.03;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Contention {
    /// The logarithm of the recent dispersion. The moves of other clients shift the latency again and again.
    evidence: f64,
    /// The logarithm of the lowest unloaded latency.
    floor: Option<f64>,
    has_had_tail: bool,
}

impl Contention {
    /// Takes in a curve that has just learned.
    pub fn observe(&mut self, curve: &Curve, has_heavy_tail: bool, elapsed: Seconds) {
        let weight = (elapsed / MEMORY).min(0.8);
        self.evidence += weight * (curve.dispersion(has_heavy_tail).ln() - self.evidence);
        if has_heavy_tail && !self.has_had_tail {
            // The means so far have lacked the slow attempts.
            self.floor = None;
            self.has_had_tail = true;
        }
        let at_most = curve.unloaded().plus_deviations(1.0);
        let rise = if self.evidence < DOUBTFUL { FLOOR_RISE * elapsed } else { 0.0 };
        self.floor = Some(self.floor.map_or(at_most, |floor| at_most.min(floor + rise)));
    }

    pub fn required_slope(self, curve: &Curve, level: f64) -> f64 {
        let increase = |(from, steepness): (f64, f64), value: f64| (steepness * (value - from)).max(0.0);
        let justified = increase(WITH_EVIDENCE, self.evidence);
        let Some(floor) = self.floor.filter(|_| justified > 0.0) else { return MIN_REQUIRED_SLOPE };
        let inflation = (curve.latency(level).mean - floor).exp();
        (MIN_REQUIRED_SLOPE + increase(WITH_INFLATION, inflation).min(justified)).min(MAX_REQUIRED_SLOPE)
    }
}
