//! Durations, as the specification writes them. None is negative or longer than a century.

use std::fmt;

use flyball_json::{Object, Value};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::Time;

pub(crate) const UNITS: [(&str, f64); 5] =
    [("days", 86_400e6), ("hours", 3600e6), ("minutes", 60e6), ("seconds", 1e6), ("milliseconds", 1e3)];

/// A century, so that no deadline overflows.
pub(crate) const MAX_DURATION: Time = 100 * 366 * 86_400_000_000;

/// A value that was given as a duration and is none.
pub(crate) struct InvalidDuration(Value);

impl fmt::Display for InvalidDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(written) = self;
        write!(
            formatter,
            "{written} is not a duration of up to 100 years; write one as `PT30S` or `{{seconds: 30}}`"
        )
    }
}

/// The microseconds of an ISO 8601 duration that starts at `now`, or of a mapping of units to numbers.
pub(crate) fn length(written: &Value, now: Time) -> Result<Time, InvalidDuration> {
    let length = match written {
        Value::String(text) => iso_length(text, now),
        Value::Object(fields) if !fields.is_empty() => sum_of_units(fields),
        _ => None,
    };
    length
        .filter(|length| (0..=MAX_DURATION).contains(length))
        .ok_or_else(|| InvalidDuration(written.clone()))
}

fn iso_length(text: &str, now: Time) -> Option<Time> {
    let span: Span = text.parse().ok()?;
    let start = Timestamp::from_microsecond(now).ok()?.to_zoned_datetime(TimeZone::UTC);
    let end = start.checked_add(span).ok()?;
    Some(end.timestamp().as_microsecond() - now)
}

fn sum_of_units(fields: &Object) -> Option<Time> {
    let mut sum = 0.0;
    for (unit, count) in fields.iter() {
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit.as_str())?;
        let count = count.to_text().parse::<f64>().ok().filter(|count| *count >= 0.0)?;
        sum += count * size;
    }
    Some(sum as Time)
}
