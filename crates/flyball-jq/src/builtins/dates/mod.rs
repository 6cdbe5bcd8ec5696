//! Dates. A time is a number of seconds since 1970, or a list of its parts.

mod calendar;
mod format;
mod parse;
mod rfc3339;

use flyball_json::Value;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Builtin, InputUse, Invocation, function};
use crate::error::{Outcome, Stop};
use crate::meter::ITEM;
use crate::ops::as_float;
use calendar::Parts;

/// About as long as reading or writing a date takes.
const STEPS: usize = 20;

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("now", 0, |call| Ok((call.host.now().as_microsecond() as f64 / 1e6).into()))
        .using(InputUse::None),
    function("gmtime", 0, |call| take_apart(&call, "gmtime", Zone::Utc)),
    function("localtime", 0, |call| take_apart(&call, "localtime", Zone::Local)),
    function("mktime", 0, |call| match &*call.input {
        Value::Array(list) => match parts_of(list) {
            Some(parts) => Ok(parts.seconds().into()),
            None => Err(Stop::raise("mktime requires parsed datetime inputs")),
        },
        _ => Err(Stop::raise("mktime requires array inputs")),
    }),
    function("strftime", 1, |call| write(&call, "strftime", Zone::Utc)),
    function("strflocaltime", 1, |call| write(&call, "strflocaltime", Zone::Local)),
    function("strptime", 1, read),
    function("_from_rfc3339", 0, rfc3339::to_seconds),
    function("in_zone", 1, rfc3339::in_zone),
];

#[derive(Clone, Copy)]
enum Zone {
    Utc,
    Local,
}

/// An instant, as a clock in some zone shows it.
struct Moment {
    parts: Parts,
    /// Seconds ahead of UTC.
    offset: i64,
    zone: flyball_json::Text,
}

impl Zone {
    fn at(self, seconds: i64) -> Moment {
        let (offset, zone) = match self {
            Self::Utc => (0, "GMT".into()),
            Self::Local => {
                let zone = TimeZone::system();
                let rule = zone.to_offset_info(nearest_timestamp(seconds));
                (rule.offset().seconds().into(), rule.abbreviation().into())
            }
        };
        Moment { parts: Parts::at(seconds + offset), offset, zone }
    }

    /// The instant at which a clock in this zone shows `parts`.
    fn instant_of(self, parts: &Parts) -> i64 {
        let shown = parts.seconds();
        let Self::Local = self else { return shown };
        let clock = nearest_timestamp(shown);
        let instant = TimeZone::system().to_timestamp(TimeZone::UTC.to_datetime(clock));
        shown + instant.map_or(0, |instant| instant.as_second() - clock.as_second())
    }
}

/// The rules of time zones are known for the years -9999 to 9999.
fn nearest_timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// As in C, the year must fit in 32 bits.
fn whole_seconds(seconds: f64) -> Outcome<i64> {
    const LIMIT: f64 = i32::MAX as f64 * 365.2425 * 86_400.0;

    if seconds.abs() < LIMIT {
        Ok(seconds as i64)
    } else {
        Err(Stop::raise("error converting number of seconds since epoch to datetime"))
    }
}

fn take_apart(call: &Invocation, name: &str, zone: Zone) -> Outcome<Value> {
    let seconds =
        as_float(&call.input).ok_or_else(|| Stop::raise(format!("{name}() requires numeric inputs")))?;
    call.meter.work(STEPS)?;
    call.meter.allocate(8 * ITEM)?;
    let parts = zone.at(whole_seconds(seconds)?).parts;
    let mut list = parts.listed().map(Value::from);
    if seconds.fract() != 0.0 {
        list[5] = (parts.second as f64 + (seconds - seconds.floor())).into();
    }
    Ok(Value::Array(list.into_iter().collect()))
}

/// Parts that the list leaves out are those of the start of the year 1900, less a day.
fn parts_of(list: &[Value]) -> Option<Parts> {
    let mut numbers = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (number, item) in numbers.iter_mut().zip(list) {
        *number = (as_float(item).filter(|float| !float.is_nan())? as i32).into();
    }
    let [year, month, day, hour, minute, second, weekday, day_of_year] = numbers;
    Some(Parts { year, month, day, hour, minute, second, weekday, day_of_year })
}

fn write(call: &Invocation, name: &str, zone: Zone) -> Outcome<Value> {
    let requires = |what: &str| Stop::raise(format!("{name}/1 requires {what}"));
    let instant = match &*call.input {
        Value::Number(seconds) => Some(whole_seconds(seconds.to_f64())?),
        Value::Array(list) => parts_of(list).map(|parts| zone.instant_of(&parts)),
        _ => return Err(requires("parsed datetime inputs")),
    };
    let pattern = call.arguments[0].as_str().ok_or_else(|| requires("a string format"))?;
    let moment = zone.at(instant.ok_or_else(|| requires("parsed datetime inputs"))?);
    call.meter.work(STEPS + pattern.len())?;
    call.meter.has_room_for(pattern.len().saturating_mul(format::MAX_GROWTH))?;
    let mut text = String::with_capacity(64);
    format::append(&moment, pattern, &mut text);
    call.meter.text(&text)
}

fn read(call: Invocation) -> Outcome<Value> {
    let (text, pattern) = call.texts("strptime/1 requires string inputs and arguments")?;
    call.meter.work(STEPS + pattern.len())?;
    call.meter.allocate(9 * ITEM + text.len())?;
    // jq lets a text go on after a space, and adds the rest to the list.
    match parse::parse(text, pattern).filter(|(_, rest)| rest.bytes().next().is_none_or(parse::is_space)) {
        Some((parts, rest)) => {
            let rest = (!rest.is_empty()).then(|| rest.into());
            Ok(Value::Array(parts.listed().into_iter().map(Value::from).chain(rest).collect()))
        }
        None => Err(Stop::raise(format!("date \"{text}\" does not match format \"{pattern}\""))),
    }
}

/// What a directive that stands for several others stands for.
fn shorthand(directive: char) -> Option<&'static str> {
    Some(match directive {
        'c' => "%a %b %e %H:%M:%S %Y",
        'D' | 'x' => "%m/%d/%y",
        'F' => "%Y-%m-%d",
        'r' => "%I:%M:%S %p",
        'R' => "%H:%M",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}
