//! What a higher level must bring to earn its place.
//!
//! Clients that share a service each gain by taking more of it, and would bid one another up for ever. So the
//! price rises with latency, but only as far as there are signs of others: a service of our own with a soft
//! knee is worth pushing further.

use super::reading::Latency;

/// The slope to beat: alone, and at most.
const LOWEST_PRICE: f64 = 0.1;
const HIGHEST_PRICE: f64 = 0.8;

/// The multiple of the unloaded latency at which the price begins to rise, and how steeply.
const IN_A_CROWD: (f64, f64) = (1.35, 1.5);
const IN_ANY_CASE: (f64, f64) = (2.1, 0.3);

/// How much of a sign is left after each reading.
const FADE: f64 = 0.985;

/// The sum of shifts that is taken as proof of others, and the most that is remembered.
const EVIDENT: f64 = 0.15;
const MOST: f64 = 0.5;

/// The sum of recent relative shifts in latency that neither our own moves nor chance explain.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Crowding(f64);

impl Crowding {
    pub const LIKELY: Self = Self(MOST);

    /// Takes in two latencies from the same level.
    pub fn observe(&mut self, before: Latency, now: Latency) {
        let unexplained = (now.mean / before.mean).ln().abs() - 2.0 * now.error_against(before);
        self.0 = (FADE * self.0 + unexplained.max(0.0)).min(MOST);
    }

    pub fn is_evident(self) -> bool {
        self.0 > EVIDENT
    }

    pub fn price(self, inflation: f64) -> f64 {
        let surcharge = |(from, steepness): (f64, f64)| (steepness * (inflation - from)).max(0.0);
        let earned = surcharge(IN_ANY_CASE) + HIGHEST_PRICE * self.0 / EVIDENT;
        (LOWEST_PRICE + surcharge(IN_A_CROWD).min(earned)).min(HIGHEST_PRICE)
    }
}
