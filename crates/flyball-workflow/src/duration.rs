//! Durations, as the specification writes them. None is negative or longer than a century.

use flyball_json::Value;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::Time;

pub(crate) const UNITS: [(&str, f64); 5] =
    [("days", 86_400e6), ("hours", 3600e6), ("minutes", 60e6), ("seconds", 1e6), ("milliseconds", 1e3)];

/// A century, so that no deadline overflows.
pub(crate) const MAX_DURATION: Time = 100 * 366 * 86_400_000_000;

/// The microseconds of an ISO 8601 duration that starts at `now`, or of a mapping of units to numbers.
pub(crate) fn length(written: &Value, now: Time) -> Result<Time, String> {
    let length = match written {
        Value::String(text) => text.parse::<Span>().ok().and_then(|span| {
            let start = Timestamp::from_microsecond(now).ok()?.to_zoned_datetime(TimeZone::UTC);
            Some(start.checked_add(span).ok()?.timestamp().as_microsecond() - now)
        }),
        Value::Object(fields) if !fields.is_empty() => {
            let part = |(unit, count): (&flyball_json::Text, &Value)| {
                let (_, size) = UNITS.iter().find(|(name, _)| *name == unit.as_str())?;
                Some(count.to_text().parse::<f64>().ok().filter(|count| *count >= 0.0)? * size)
            };
            fields.iter().map(part).sum::<Option<f64>>().map(|sum| sum as Time)
        }
        _ => None,
    };
    length.filter(|length| (0..=MAX_DURATION).contains(length)).ok_or_else(|| {
        format!("{written} is not a duration of up to 100 years; write one as `PT30S` or `{{seconds: 30}}`")
    })
}
