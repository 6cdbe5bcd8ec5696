//! Readings as plain data. Every time is a number of seconds.

use std::time::Duration;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{DemandHistogram, DurationHistogram};

pub(super) fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

/// A summary: `count`, and `mean`, `p50`, `p90`, `p99` and `max`, which are null while the count is 0.
impl Serialize for DurationHistogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let times = [
            ("mean", self.mean()),
            ("p50", self.percentile(50.0)),
            ("p90", self.percentile(90.0)),
            ("p99", self.percentile(99.0)),
            ("max", self.max()),
        ];
        let mut summary = serializer.serialize_struct("DurationHistogram", 1 + times.len())?;
        summary.serialize_field("count", &self.count())?;
        for (name, time) in times {
            summary.serialize_field(name, &time.map(|time| time.as_secs_f64()))?;
        }
        summary.end()
    }
}

/// Pairs of a level and the seconds spent there, lowest level first.
impl Serialize for DemandHistogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|(level, time)| (level, time.as_secs_f64())))
    }
}

impl<'de> Deserialize<'de> for DemandHistogram {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut histogram = Self::new();
        for (level, seconds) in Vec::<(usize, f64)>::deserialize(deserializer)? {
            let time = Duration::try_from_secs_f64(seconds).map_err(|_| {
                de::Error::custom(format!("demand cannot spend {seconds} seconds at {level}"))
            })?;
            histogram.record(level, time);
        }
        Ok(histogram)
    }
}
