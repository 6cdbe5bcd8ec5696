//! Dates and timestamps in text.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::Offset;

/// A date or timestamp in ISO 8601 or SQL form, taken apart without copying. The calendar is not checked.
pub(crate) struct IsoTime<'a> {
    /// All but the zone.
    local: &'a str,
    zone: &'a str,
}

const DATE: usize = "2000-01-01".len();

impl<'a> IsoTime<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', time @ ..] = text.as_bytes() else {
            return None;
        };
        let clock = match time {
            [] => 0,
            [b'T' | b't' | b' ', _, _, b':', ..] => {
                1 + time[1..].iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count()
            }
            _ => return None,
        };
        let (local, zone) = text.split_at(DATE + clock);
        let zone = zone.trim_ascii_start();
        let is_zone = match zone.as_bytes() {
            [] | [b'Z' | b'z'] => true,
            [b'+' | b'-', offset @ ..] => offset.iter().all(|byte| matches!(byte, b'0'..=b'9' | b':')),
            _ => false,
        };
        is_zone.then_some(Self { local, zone })
    }

    pub fn date(&self) -> &'a str {
        &self.local[..DATE]
    }

    /// The time of day; empty for a date.
    pub fn clock(&self) -> &'a str {
        self.local.get(DATE + 1..).unwrap_or_default()
    }

    pub fn has_zone(&self) -> bool {
        !self.zone.is_empty()
    }

    /// Whether it has a zone other than UTC.
    pub fn has_offset(&self) -> bool {
        self.zone.bytes().any(|byte| matches!(byte, b'1'..=b'9'))
    }

    /// Takes a time without a zone to be in UTC already.
    pub fn in_utc(&self) -> Option<DateTime> {
        if !self.has_zone() {
            return self.local.parse().ok();
        }
        Some(Offset::UTC.to_datetime(format!("{}{}", self.local, self.zone).parse().ok()?))
    }

    /// The time in UTC with no zone written, for columns that would refuse or ignore one.
    pub fn without_zone(&self) -> Option<Cow<'a, str>> {
        if !self.has_offset() {
            return Some(self.local.into());
        }
        self.in_utc().map(|utc| utc.to_string().into())
    }

    /// The form in which timestamps are given out.
    pub fn to_iso(&self) -> Option<String> {
        let utc = self.in_utc().filter(|_| !self.clock().is_empty())?;
        Some(format!("{utc}{}", if self.has_zone() { "Z" } else { "" }))
    }

    /// How many decimal places the seconds of a time of day need.
    pub fn places(clock: &str) -> usize {
        let fraction = clock.split_once('.').map_or("", |(_, fraction)| fraction);
        let digits = fraction.bytes().take_while(u8::is_ascii_digit).count();
        fraction[..digits].trim_end_matches('0').len()
    }
}
