//! Times with an offset, such as `2027-06-03T13:23:00.5+02:00`: `fromdate` and `in_zone`.

use flyball_json::Value;
use jiff::tz::TimeZone;

use super::calendar::Parts;
use super::{STEPS, nearest_timestamp, whole_seconds};
use crate::builtins::Invocation;
use crate::error::{Outcome, Stop};

struct Instant {
    seconds: i64,
    /// The digits after the point, which are added to `seconds`.
    fraction: String,
}

/// The seconds since 1970, or null if the input is not such a text.
pub(super) fn to_seconds(call: Invocation) -> Outcome<Value> {
    let text = call.input.as_str().unwrap_or_default();
    call.meter.work(STEPS)?;
    call.meter.scan(text.len())?;
    Ok(match parse(text) {
        None => Value::Null,
        Some(Instant { seconds, fraction }) if fraction.is_empty() => seconds.into(),
        Some(Instant { seconds, fraction }) => {
            let fraction: f64 = format!("0.{fraction}").parse().expect("it has only digits");
            // Rounding must not carry `23:59:59.9999999` into the next day.
            let latest = (seconds as f64 + 1.0).next_down().min(seconds as f64 + 0.999_999);
            (seconds as f64 + fraction).min(latest).into()
        }
    })
}

pub(super) fn in_zone(call: Invocation) -> Outcome<Value> {
    call.meter.work(STEPS)?;
    let name = &call.arguments[0];
    let Some(zone) = name.as_str().and_then(|name| TimeZone::get(name).ok()) else {
        return Err(Stop::about(
            name,
            "is not a time zone of this system; use a name such as \"Europe/Berlin\"",
        ));
    };
    let instant = match &*call.input {
        Value::Number(seconds) => Some(from_seconds(seconds.to_f64())?),
        Value::String(text) => parse(text),
        _ => None,
    };
    let Some(Instant { seconds, fraction }) = instant else {
        return call.fail(
            "is neither seconds since 1970 nor a time with an offset, such as \"2027-01-15T08:00:00Z\"",
        );
    };
    // RFC 3339 has no seconds in an offset, as zones had before they were standardised.
    let offset_minutes = i64::from(zone.to_offset(nearest_timestamp(seconds)).seconds()) / 60;
    let Parts { year, month, day, hour, minute, second, .. } = Parts::at(seconds + offset_minutes * 60);
    if !(0..=9999).contains(&year) {
        return call.fail("is not in the years 0 to 9999; if it is in milliseconds, divide it by 1000");
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let sign = if offset_minutes < 0 { '-' } else { '+' };
    let offset = format!("{sign}{:02}:{:02}", offset_minutes.abs() / 60, offset_minutes.abs() % 60);
    let date = format!("{year:04}-{:02}-{day:02}", month + 1);
    call.meter.text(&format!("{date}T{hour:02}:{minute:02}:{second:02}{point}{fraction}{offset}"))
}

/// A float holds the times of this age to about a microsecond.
fn from_seconds(seconds: f64) -> Outcome<Instant> {
    let whole = whole_seconds(seconds.floor())?;
    let microseconds = ((seconds - seconds.floor()) * 1e6).round() as i64;
    let fraction = format!("{:06}", microseconds % 1_000_000).trim_end_matches('0').into();
    Ok(Instant { seconds: whole + microseconds / 1_000_000, fraction })
}

fn parse(text: &str) -> Option<Instant> {
    let (clock, mut rest) = text.split_at_checked(19)?;
    let clock = clock.as_bytes();
    let separators = [clock[4], clock[7], clock[10], clock[13], clock[16]];
    if !matches!(separators, [b'-', b'-', b'T' | b't' | b' ', b':', b':']) {
        return None;
    }
    let parts = Parts {
        year: number(&clock[..4], 9999)?,
        month: number(&clock[5..7], 12)? - 1,
        day: number(&clock[8..10], 31)?,
        hour: number(&clock[11..13], 23)?,
        minute: number(&clock[14..16], 59)?,
        second: number(&clock[17..], 60)?,
        ..Parts::default()
    };
    // A day that the month lacks carries over into another month.
    if Parts::at(Parts { second: 0, ..parts }.seconds()).month != parts.month {
        return None;
    }
    let mut fraction = "";
    if let Some(digits) = rest.strip_prefix(['.', ',']) {
        (fraction, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        if fraction.is_empty() {
            return None;
        }
    }
    Some(Instant {
        seconds: parts.seconds() - offset(rest.strip_prefix(' ').unwrap_or(rest))?,
        fraction: fraction.into(),
    })
}

/// The seconds of `Z`, `+01`, `+0100` or `+01:00`.
fn offset(text: &str) -> Option<i64> {
    let (sign, digits) = match text.as_bytes() {
        [b'Z' | b'z'] => return Some(0),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hours, rest) = digits.split_at_checked(2)?;
    let minutes = match *rest {
        [] => 0,
        [b':', tens, ones] | [tens, ones] => number(&[tens, ones], 59)?,
        _ => return None,
    };
    Some(sign * (number(hours, 23)? * 3600 + minutes * 60))
}

fn number(digits: &[u8], max: i64) -> Option<i64> {
    let mut number = 0;
    for &digit in digits {
        number = number * 10 + i64::from(char::from(digit).to_digit(10)?);
    }
    (number <= max).then_some(number)
}
