//! Tells a service that has stood still from one that was overloaded, by how its answers come back.
//!
//! Both go silent, and the level falls at once in case it is overload. After a pause, all answers that were due come together.

use super::Seconds;
use super::search::Search;

/// It was a pause if this share of the attempts succeeds within this share of the usual latency.
const RETURNED: f64 = 0.5;
const WITHIN: f64 = 0.3;

/// A longer silence never counts as a pause: rising again costs less than being wrong. In latencies, and at least.
const MAX_LATENCIES: f64 = 25.0;
const MIN_LIMIT: Seconds = 2.0;

/// Fewer attempts may end together by chance.
const MIN_IN_FLIGHT: usize = 4;

#[derive(Debug, Clone)]
pub(super) struct Stall {
    /// As it was before the silence.
    pub search: Search,
    usual_latency: Seconds,
    until: Seconds,
    awaited: usize,
    first_success: Option<Seconds>,
}

impl Stall {
    pub fn new(search: &Search, in_flight: usize, usual_latency: Seconds, now: Seconds) -> Option<Self> {
        (in_flight >= MIN_IN_FLIGHT).then(|| Self {
            search: search.clone(),
            usual_latency,
            until: now + (MAX_LATENCIES * usual_latency).max(MIN_LIMIT),
            awaited: (RETURNED * in_flight as f64) as usize + 1,
            first_success: None,
        })
    }

    /// Takes in a success. Says whether the silence was a pause, once that is known.
    pub fn succeeded(&mut self, now: Seconds) -> Option<bool> {
        if now > self.until || now - *self.first_success.get_or_insert(now) > WITHIN * self.usual_latency {
            return Some(false);
        }
        self.awaited -= 1;
        (self.awaited == 0).then_some(true)
    }
}
