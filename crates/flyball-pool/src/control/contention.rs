//! Contention with other clients of a service, and the gain in throughput that a higher level must bring.
//!
//! Clients that share a service each gain by taking more of it, and would raise their levels for ever. So the
//! required slope rises with latency, but only as far as there are signs of other clients: a service that has
//! no others, and saturates gradually, is worth loading further.

use super::latency::Latency;

/// The required slope: without contention, and at most.
const MIN_REQUIRED_SLOPE: f64 = 0.1;
const MAX_REQUIRED_SLOPE: f64 = 0.8;

/// The multiple of the unloaded latency at which the required slope begins to rise, and how steeply.
const WITH_CONTENTION: (f64, f64) = (1.35, 1.5);
const WITHOUT_CONTENTION: (f64, f64) = (2.1, 0.3);

/// The share of the evidence that is left after each measurement.
const DECAY: f64 = 0.975;

/// The sum of shifts that is taken as proof of other clients, and the most that is remembered.
const EVIDENT: f64 = 0.15;
const MAX_EVIDENCE: f64 = 0.5;

/// The most that one shift counts for. Other clients cause one after another.
const MAX_SHIFT: f64 = 0.06;

/// The sum of recent relative shifts in latency that neither our own moves nor chance explain.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Contention(f64);

impl Contention {
    pub const LIKELY: Self = Self(MAX_EVIDENCE);

    /// Takes in two latencies from the same level.
    pub fn observe(&mut self, before: Latency, now: Latency) {
        self.0 = (DECAY * self.0 + now.shift_from(before).min(MAX_SHIFT)).min(MAX_EVIDENCE);
    }

    pub fn is_evident(self) -> bool {
        self.0 > EVIDENT
    }

    pub fn required_slope(self, inflation: f64) -> f64 {
        let increase = |(from, steepness): (f64, f64)| (steepness * (inflation - from)).max(0.0);
        let justified = increase(WITHOUT_CONTENTION)
            + MAX_REQUIRED_SLOPE * (self.0 - MAX_SHIFT).max(0.0) / (EVIDENT - MAX_SHIFT);
        (MIN_REQUIRED_SLOPE + increase(WITH_CONTENTION).min(justified)).min(MAX_REQUIRED_SLOPE)
    }
}
