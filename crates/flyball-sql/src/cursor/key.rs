//! The values of a cursor's column, and the lookback from them.

use std::time::Duration;

use flyball_json::{Number, Text, Value};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::values::{Digits, IsoTime, split_long_year};

/// How far behind its position a cursor reads again, for rows that commit late.
#[derive(Clone, Debug)]
pub enum Lookback {
    /// For a column of numbers.
    Amount(Number),
    /// For a column of dates or timestamps.
    Time(Duration),
}

/// A value of the cursor's column, in a form that sorts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// Before all others, as a zero date or `-infinity` is.
    Lowest,
    /// In billionths.
    Number(i128),
    Time(DateTime),
    /// Only the database knows the order of these, and nothing can be subtracted from them.
    Text(Text),
    /// After all others, as `infinity` is. It is never the position, for no new row would be beyond it.
    Highest,
}

const BILLION: i128 = 1_000_000_000;

impl Key {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(Number::Int(whole)) => Some(Self::Number(i128::from(*whole) * BILLION)),
            Value::Number(_) => Self::of_digits(&value.to_string()),
            Value::String(text) => Some(Self::of_text(text)),
            _ => None,
        }
    }

    fn of_text(text: &Text) -> Self {
        if let Some(iso_time) = IsoTime::parse(text) {
            return match iso_time.in_utc().or_else(|| before_first_day(iso_time.date())) {
                Some(time) if time.year() > 0 => Self::Time(time),
                _ if text.starts_with("0000") => Self::Lowest,
                _ => Self::Text(text.clone()),
            };
        }
        match (text.as_str(), split_long_year(text)) {
            ("" | "-infinity" | "-Infinity", _) | (_, Some((..=0, _))) => Self::Lowest,
            ("infinity" | "Infinity" | "NaN", _) | (_, Some(_)) => Self::Highest,
            _ => Self::Text(text.clone()),
        }
    }

    /// Rounds down.
    pub fn of_digits(text: &str) -> Option<Self> {
        let digits = Digits::parse(text)?;
        Some(Self::Number(digits.scaled(9)? - i128::from(text.starts_with('-') && !digits.fits_places(9))))
    }

    /// Where the window starts if this is the position. The error says what the lookback should be.
    pub fn back(&self, lookback: Option<&Lookback>) -> Result<Self, &'static str> {
        let earlier = |time: DateTime, span: Duration| {
            let span = SignedDuration::try_from(span).unwrap_or(SignedDuration::MAX);
            Self::Time(time.saturating_sub(span).max(jiff::civil::date(1, 1, 1).into()).min(time))
        };
        match (self, lookback) {
            (Self::Lowest | Self::Highest, _) => Ok(self.clone()),
            (_, Some(Lookback::Amount(amount))) if amount.to_f64() == 0.0 => Ok(self.clone()),
            (_, Some(Lookback::Time(Duration::ZERO))) | (Self::Text(_), None) => Ok(self.clone()),
            (Self::Number(number), None) => Ok(Self::Number(number.saturating_sub(100 * BILLION))),
            (Self::Number(number), Some(Lookback::Amount(amount))) => {
                match Self::of(&amount.clone().into()) {
                    Some(Self::Number(amount)) if amount >= 0 => {
                        Ok(Self::Number(number.saturating_sub(amount)))
                    }
                    _ => Err("numbers, so `lookback` must be from 0 to 1e29"),
                }
            }
            (Self::Number(_), _) => Err("numbers, so `lookback` must be a number, such as 100"),
            (Self::Time(time), None) => Ok(earlier(*time, Duration::from_secs(60))),
            (Self::Time(time), Some(Lookback::Time(span))) => Ok(earlier(*time, *span)),
            (Self::Time(_), _) => Err("timestamps, so `lookback` must be a duration, such as 1m"),
            (Self::Text(_), _) => Err("text, which cannot have a `lookback`"),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Lowest | Self::Highest => Value::Null,
            Self::Number(number) => Number::from_literal(&format!("{number}e-9")).into(),
            Self::Time(time) => time.to_string().into(),
            Self::Text(text) => text.clone().into(),
        }
    }

    /// The key, or a little less, written in the same way as `model`.
    pub fn formatted_like(&self, model: &Value) -> Value {
        match self {
            Self::Lowest | Self::Highest => model.clone(),
            // A column of whole numbers takes no other parameter.
            Self::Number(number) => Number::from_literal(&number.div_euclid(BILLION).to_string()).into(),
            Self::Time(time) => match model.as_str().and_then(IsoTime::parse) {
                Some(iso_time) if iso_time.clock().is_empty() => time.date().to_string().into(),
                iso_time => {
                    let between =
                        if model.as_str().is_some_and(|text| text.contains('T')) { 'T' } else { ' ' };
                    let zone = if iso_time.is_some_and(|iso_time| iso_time.has_zone()) { "Z" } else { "" };
                    format!("{}{between}{:.0}{zone}", time.date(), time.time()).into()
                }
            },
            Self::Text(text) => text.clone().into(),
        }
    }
}

/// MySQL allows 0 for a month or a day. Such a date sorts just before the first day of its year or month.
fn before_first_day(date: &str) -> Option<DateTime> {
    let first_day = match date.split_at_checked(4)? {
        (year, rest) if rest.starts_with("-00") => format!("{year}-01-01"),
        _ => format!("{}-01", date.strip_suffix("-00")?),
    };
    first_day.parse::<DateTime>().ok()?.checked_sub(SignedDuration::from_nanos(1)).ok()
}
