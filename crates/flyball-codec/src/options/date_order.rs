//! Dates as people spell them.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The order of a date's numbers.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline, with = "String")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

impl DateOrder {
    /// The first year that two digits stand for in POSIX.
    pub(crate) const EARLIEST_YEAR: i16 = 1969;

    /// The date that `text` is in this order. A month's name, or a year of four digits in front, overrules that.
    pub(crate) fn read(self, text: &str, earliest_year: i16) -> Option<Date> {
        let text = without_time(text).to_lowercase();
        let is_short_for = |name: &str, word: &str| word.len() >= 3 && name.starts_with(word);
        let words =
            text.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !matches!(*word, "" | "of"));
        let mut words =
            Vec::from_iter(words.filter(|word| !WEEKDAYS.iter().any(|name| is_short_for(name, word))));
        if let [word] = words[..] {
            // As in `20240131` and `31JAN2024`.
            let cuts = match word.find(|sign: char| sign.is_alphabetic()) {
                Some(first) => (first, first + 3),
                None => Some((4, 6)).filter(|_| word.len() == 8)?,
            };
            words = vec![word.get(..cuts.0)?, word.get(cuts.0..cuts.1)?, word.get(cuts.1..)?];
        }
        let [first, second, third] = words[..] else { return None };
        let named =
            |word| MONTHS.iter().position(|name| is_short_for(name, word)).map(|month| month as i8 + 1);
        let (year, month, day) = match self {
            _ if first.len() == 4 && first.parse::<u16>().is_ok() => (first, second, third),
            _ if named(first).is_some() => (third, first, second),
            Self::Ymd if third.len() <= 2 => (first, second, third),
            _ if named(second).is_some() => (third, second, first),
            Self::Mdy => (third, first, second),
            Self::Dmy => (third, second, first),
            Self::Ymd => return None,
        };
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (2, year) => earliest_year + (year - earliest_year).rem_euclid(100),
            (4, year) => year,
            _ => return None,
        };
        let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
        Date::new(year, named(month).or_else(|| month.parse().ok())?, day.parse().ok()?).ok()
    }

    /// The order, if only one makes `text` a date.
    pub(crate) fn evident_in(text: &str) -> Option<Self> {
        match (Self::Dmy.read(text, Self::EARLIEST_YEAR), Self::Mdy.read(text, Self::EARLIEST_YEAR)) {
            (Some(_), None) => Some(Self::Dmy),
            (None, Some(_)) => Some(Self::Mdy),
            _ => None,
        }
    }

    /// Those who put points between the numbers put the day first.
    pub(crate) fn usual_for(text: &str) -> Option<Self> {
        (without_time(text).matches('.').count() >= 2).then_some(Self::Dmy)
    }
}

fn without_time(text: &str) -> &str {
    let Some((before, _)) = text.split_once(':') else { return text };
    before
        .trim_end_matches(|sign: char| sign.is_ascii_digit())
        .trim_end_matches(" at ")
        .trim_end_matches(['T', ' '])
}
