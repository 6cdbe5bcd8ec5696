//! Dates and times on their way into a column. No server is left to guess at one, or to drop a part of it.

use std::borrow::Cow;
use std::ops::Range;

use super::IsoTime;
use super::cell::Reason;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const UNCLEAR: &str =
    "it could be more than one date; write YYYY-MM-DD, as `columns` and `date_order` of `read_file` do";
const IGNORES_ZONE: &str =
    "the column would ignore its time zone; give it in UTC, or use a column with a zone";

/// The text for a column of dates.
pub(super) fn date(text: &str, has_eras: bool) -> Result<Cow<'_, str>, Reason> {
    let text = year_first(text)?;
    let clock = match find_clock(&text) {
        // MySQL also reads one that has no colons.
        clock if clock.is_empty() => after_date(&text),
        clock => &text[clock],
    };
    if clock.contains(|digit| matches!(digit, '1'..='9')) {
        return Err("a date would lose the time of day; give only the first 10 characters".into());
    }
    let date = IsoTime::parse(&text).filter(|iso_time| !iso_time.clock().is_empty());
    let date = date.map(|iso_time| iso_time.date().to_owned());
    Ok(with_era(date.map_or(text, Cow::Owned), has_eras))
}

/// The text for a column of timestamps. Unless that `reads_zone`, an offset is converted to UTC.
pub(super) fn timestamp(
    text: &str,
    places: usize,
    reads_zone: bool,
    has_eras: bool,
) -> Result<Cow<'_, str>, Reason> {
    if let Some(iso_time) = IsoTime::parse(text) {
        check_seconds(iso_time.clock(), places)?;
        let converted = if reads_zone { None } else { iso_time.without_zone() };
        return Ok(with_era(converted.unwrap_or(text.into()), has_eras));
    }
    let text = year_first(text)?;
    if IsoTime::parse(&text).is_some() {
        return Ok(timestamp(&text, places, reads_zone, has_eras)?.into_owned().into());
    }
    check_clock(&text, places, reads_zone)?;
    // MySQL would take an offset that follows the date for the time of day.
    if !reads_zone && after_date(&text).starts_with('+') {
        return Err(IGNORES_ZONE.into());
    }
    Ok(with_era(text, has_eras))
}

/// Checks the text for a column of times of day.
pub(super) fn check_time(text: &str, places: usize, reads_zone: bool) -> Result<(), Reason> {
    if IsoTime::parse(text).is_some() {
        return Err("a time of day would lose the date; give only the time".into());
    }
    // MySQL reads a number as seconds.
    if !text.contains(':') {
        check_seconds(text, places)?;
    }
    check_clock(text, places, reads_zone)
}

/// What follows the YYYY-MM-DD that `text` starts with. Empty if it starts otherwise.
fn after_date(text: &str) -> &str {
    match text.split_at_checked("2000-01-01".len()) {
        Some((date, rest)) if IsoTime::parse(date).is_some() => rest,
        _ => "",
    }
}

/// Checks the literal of a range or an array, whose dates are passed on as they are written.
pub(super) fn check_literal(text: &str) -> Result<(), Reason> {
    let items = text.rsplit('=').next().unwrap_or(text).split(['[', ']', '(', ')', '{', '}', ',', '"']);
    for item in items {
        if numbers(item).next().is_some_and(|first| first.len() <= 2) && !names_month(item) {
            return Err("its dates must be written YYYY-MM-DD".into());
        }
    }
    Ok(())
}

fn check_clock(text: &str, places: usize, reads_zone: bool) -> Result<(), Reason> {
    let clock = find_clock(text);
    check_seconds(&text[clock.clone()], places)?;
    if !reads_zone && text[clock.end..].split_ascii_whitespace().any(is_other_zone) {
        return Err(IGNORES_ZONE.into());
    }
    Ok(())
}

/// Whether a word after the time of day names a zone other than UTC.
fn is_other_zone(word: &str) -> bool {
    if word.starts_with(['+', '-']) {
        return word.contains(|digit| matches!(digit, '1'..='9'));
    }
    let harmless = ["am", "pm", "ad", "bc", "z", "utc", "gmt"];
    word.starts_with(char::is_alphabetic) && !harmless.iter().any(|known| word.eq_ignore_ascii_case(known))
}

fn check_seconds(clock: &str, places: usize) -> Result<(), Reason> {
    if IsoTime::places(clock) <= places {
        return Ok(());
    }
    Err(format!(
        "its seconds would be cut to {places} decimal places; widen the column, or shorten the value"
    )
    .into())
}

/// Where the time of day is. Empty, at the end, if there is none.
fn find_clock(text: &str) -> Range<usize> {
    let bytes = text.as_bytes();
    let starts_clock = |run: &Range<usize>| {
        bytes.get(run.end) == Some(&b':') || matches!(bytes[..run.start], [.., b'0'..=b'9', b'T' | b't'])
    };
    let start = digit_runs(text).find(starts_clock).map_or(text.len(), |run| run.start);
    let length = bytes[start..].iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count();
    start..start + length
}

fn digit_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(u8::is_ascii_digit)?;
        end = start + text.as_bytes()[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        Some(start..end)
    })
}

/// The numbers that are no part of the time of day.
fn numbers(text: &str) -> impl Iterator<Item = Range<usize>> {
    let clock = find_clock(text);
    digit_runs(text).filter(move |run| !clock.contains(&run.start))
}

fn names_month(text: &str) -> bool {
    // What follows a date and its time is a zone, such as Asia/Novosibirsk.
    let end = Some(find_clock(text).start).filter(|&end| end > 0).unwrap_or(text.len());
    let text = text[..end].to_ascii_lowercase();
    MONTHS.iter().any(|month| text.contains(month))
}

/// Rewrites a date that is all numbers as YYYY-MM-DD. With dots it has its day first. Otherwise the order of day
/// and month must follow from the numbers.
fn year_first(text: &str) -> Result<Cow<'_, str>, Reason> {
    if IsoTime::parse(text).is_some() || split_long_year(text).is_some() || names_month(text) {
        return Ok(text.into());
    }
    let runs: Vec<_> = numbers(text).take(3).collect();
    let lengths: Vec<_> = runs.iter().map(Range::len).collect();
    let number = |position: usize| text[runs[position].clone()].parse::<u32>().unwrap_or_default();
    let (year, month, day) = match lengths[..] {
        [4, 1 | 2, 1 | 2] => (number(0), number(1), number(2)),
        [1 | 2, 1 | 2, 4] => {
            let has_dots = text[runs[0].end..].starts_with('.');
            match (number(0), number(1)) {
                (month, day) if day > 12 => (number(2), month, day),
                (day, month) if has_dots || day > 12 || day == month => (number(2), month, day),
                _ => return Err(UNCLEAR.into()),
            }
        }
        [14, ..] => return Ok(punctuated(&text[runs[0].start..]).into()),
        [1..=3 | 12, ..] | [6] | [6, 3..=6, ..] => return Err(UNCLEAR.into()),
        _ => return Ok(text.into()),
    };
    let before = &text[..runs[0].start];
    let after = &text[runs[2].end..];
    Ok(format!("{before}{year:04}-{month:02}-{day:02}{after}").trim_ascii().to_owned().into())
}

/// ISO 8601 for a text that starts with the digits YYYYMMDDhhmmss.
fn punctuated(text: &str) -> String {
    let date = [&text[..4], &text[4..6], &text[6..8]].join("-");
    let time = [&text[8..10], &text[10..12], &text[12..]].join(":");
    format!("{date}T{time}")
}

/// The year and the rest of a date in ISO 8601's form for years beyond 0 to 9999, as in `-000043-03-15`.
pub(crate) fn split_long_year(text: &str) -> Option<(i32, &str)> {
    let end = text.strip_prefix(['-', '+'])?.find('-')? + 1;
    let (year, rest) = text.split_at(end);
    let is_date = year.len() >= 7 && matches!(rest.as_bytes(), [_, _, _, b'-', _, _, ..]);
    Some((year.parse().ok().filter(|_| is_date)?, rest))
}

/// PostgreSQL has no year 0, and no signs before years.
fn with_era(text: Cow<'_, str>, has_eras: bool) -> Cow<'_, str> {
    let year_zero = text.strip_prefix("0000").filter(|rest| rest.starts_with('-')).map(|rest| (0, rest));
    match year_zero.or_else(|| split_long_year(&text)).filter(|_| has_eras) {
        Some((year @ 1.., rest)) => format!("{year:04}{rest}").into(),
        Some((year, rest)) => format!("{:04}{rest} BC", 1 - i64::from(year)).into(),
        None => text,
    }
}
