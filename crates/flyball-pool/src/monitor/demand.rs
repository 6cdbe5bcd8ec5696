//! How long demand stayed at each level.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::sizing::{Demand, SizingError};

pub(super) const EXACT_UP_TO: usize = 1024;

/// Above [`EXACT_UP_TO`], each doubling has two to this power levels.
const FRACTION_BITS: u32 = 5;

/// The time spent at each level of demand.
///
/// Levels up to 1,024 are exact. Higher ones are rounded down by less than 1/32, so that a long queue does
/// not make a long histogram.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DemandHistogram(pub(super) BTreeMap<usize, Duration>);

impl DemandHistogram {
    /// An empty histogram.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `time` spent at `level`.
    pub fn record(&mut self, level: usize, time: Duration) {
        if time.is_zero() {
            return;
        }
        let dropped_bits = if level > EXACT_UP_TO { level.ilog2() - FRACTION_BITS } else { 0 };
        let total = self.0.entry(level >> dropped_bits << dropped_bits).or_default();
        *total = total.saturating_add(time);
    }

    /// Each level that occurred, lowest first, with the time spent there.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Duration)> + '_ {
        self.0.iter().map(|(&level, &time)| (level, time))
    }

    /// The same data as input for the sizing model.
    ///
    /// # Errors
    ///
    /// If no time has been recorded.
    pub fn to_demand(&self) -> Result<Demand, SizingError> {
        Demand::from_weighted(self.iter().map(|(level, time)| (level as f64, time.as_secs_f64())))
    }
}
