//! Values on their way into a column. One that would lose digits or time is refused.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_json::{Number, Style, Value};

use super::{Digits, IsoTime};

/// What a column or parameter holds, as far as that changes how a value is sent or could be damaged.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ColumnType {
    Whole,
    Decimal {
        places: i64,
    },
    Double,
    /// SQLite's integer and numeric affinities, which turn all but whole numbers into floating point.
    Numeric,
    /// A column of SQLite that has no affinity.
    Untyped,
    Boolean,
    Text,
    Json,
    Bytes,
    Date,
    Time {
        places: usize,
    },
    Timestamp {
        places: usize,
        reads_zone: bool,
    },
    List(Box<ColumnType>),
    /// The database reads the text and complains if it must.
    Other,
}

/// A value as it is sent to a database.
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
    /// To be sent as JSON text.
    Json(&'a Value),
    List(Vec<Cell<'a>>),
}

/// Why a column cannot take a value. It continues a sentence that names both.
type Reason = Cow<'static, str>;

const NO_FLOAT: &str =
    "it would lose digits as floating point; use a TEXT column (or DECIMAL, except in SQLite)";

impl ColumnType {
    /// Refuses what the database would silently round or cut short.
    #[inline]
    pub fn cell<'a>(&self, value: &'a Value) -> Result<Cell<'a>, Reason> {
        Ok(match (self, value) {
            (_, Value::Null) => Cell::Null,
            (_, Value::Number(Number::Float(float))) if float.is_nan() => Cell::Null,
            (Self::Json, Value::String(text)) if is_document(text) => Cell::Text(text.as_str().into()),
            (Self::Json, _) => Cell::Json(value),
            (_, Value::String(text)) => return self.text_cell(text),
            (Self::Bytes, _) => return Err("bytes must be given as base64 text".into()),
            (Self::Text | Self::Other, _) => Cell::Json(value),
            (_, Value::Number(number)) => return self.number_cell(number),
            (_, Value::Bool(truth)) => Cell::Int((*truth).into()),
            (Self::List(item), Value::Array(items)) => {
                // Lists within the list are further dimensions, unless they are JSON.
                let is_nested = |value: &Value| matches!(value, Value::Array(_)) && **item != Self::Json;
                let cell = |value| if is_nested(value) { self.cell(value) } else { item.cell(value) };
                Cell::List(flyball_json::with_stack(|| items.iter().map(cell).collect::<Result<_, _>>())?)
            }
            _ => Cell::Json(value),
        })
    }

    #[inline]
    fn number_cell<'a>(&self, number: &'a Number) -> Result<Cell<'a>, Reason> {
        match (self, number) {
            (Self::Double, Number::Int(whole)) if whole.unsigned_abs() > 1 << 53 => {
                self.text_cell(&whole.to_string()).map(|_| Cell::Int(*whole))
            }
            (Self::Decimal { places }, Number::Int(whole)) if *places < 0 => {
                self.text_cell(&whole.to_string()).map(|_| Cell::Int(*whole))
            }
            (_, Number::Int(whole)) => Ok(Cell::Int(*whole)),
            // What lies beyond 15 digits is the noise of arithmetic, and may be rounded away.
            (Self::Whole | Self::Decimal { .. }, Number::Float(float)) => {
                self.text_cell(&format!("{float:.14e}"))?;
                let is_whole = *self == Self::Whole && float.abs() < i64::MAX as f64;
                Ok(if is_whole { Cell::Int(float.round() as i64) } else { Cell::Float(*float) })
            }
            (_, Number::Float(float)) => Ok(Cell::Float(*float)),
            (Self::Untyped, Number::Literal(literal)) => Self::Numeric.text_cell(literal),
            (_, Number::Literal(literal)) => self.text_cell(literal),
        }
    }

    #[inline]
    fn text_cell<'a>(&self, text: &'a str) -> Result<Cell<'a>, Reason> {
        let changed = match self {
            Self::Whole | Self::Decimal { .. } | Self::Double | Self::Numeric => match Digits::parse(text) {
                Some(digits) => self.digits_cell(&digits)?,
                None => None,
            },
            Self::Boolean if text.eq_ignore_ascii_case("true") => Some(Cell::Int(1)),
            Self::Boolean if text.eq_ignore_ascii_case("false") => Some(Cell::Int(0)),
            Self::Boolean => return Self::Whole.text_cell(text),
            Self::Bytes => Some(Cell::Bytes(BASE64_STANDARD.decode(text).map_err(|_| "it is not base64")?)),
            Self::Time { places } => check_seconds(text, *places).map(|()| None)?,
            Self::Date | Self::Timestamp { .. } => match IsoTime::parse(text) {
                Some(iso_time) => self.time_text(&iso_time)?.map(Cell::Text),
                None => None,
            },
            _ => None,
        };
        Ok(changed.unwrap_or(Cell::Text(text.into())))
    }

    /// `None` if the text can go as it is.
    fn digits_cell(&self, digits: &Digits) -> Result<Option<Cell<'static>>, Reason> {
        match self {
            Self::Decimal { places } if digits.fits_places(*places) => Ok(None),
            Self::Decimal { places } => Err(format!(
                "it would be rounded to {places} decimal places; widen the column, or use decimal_round({places})"
            )
            .into()),
            Self::Whole if digits.fits_places(0) => Ok(digits.to_i64().map(Cell::Int)),
            Self::Whole => Err("it is not a whole number".into()),
            _ => match digits.to_i64().filter(|_| *self == Self::Numeric) {
                Some(whole) => Ok(Some(Cell::Int(whole))),
                None => Ok(Some(Cell::Float(digits.to_double().ok_or(NO_FLOAT)?))),
            },
        }
    }

    fn time_text<'a>(&self, iso_time: &IsoTime<'a>) -> Result<Option<Cow<'a, str>>, Reason> {
        match self {
            Self::Timestamp { places, reads_zone } => {
                check_seconds(iso_time.clock(), *places)?;
                Ok(if *reads_zone { None } else { iso_time.without_zone() })
            }
            _ if iso_time.clock().contains(|digit| matches!(digit, '1'..='9')) => {
                Err("a date would lose the time of day; give only the first 10 characters".into())
            }
            _ => Ok(Some(iso_time.date().into())),
        }
    }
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

/// A CSV cell can hold a document only as text. Any other string is a JSON string.
fn is_document(text: &str) -> bool {
    text.trim_ascii_start().starts_with(['{', '[']) && text.parse::<Value>().is_ok()
}

impl Cell<'_> {
    /// Appends the JSON of a [`Cell::Json`].
    pub fn write_json(value: &Value, out: &mut Vec<u8>) -> Result<(), crate::Error> {
        let written = flyball_json::write(value, Style::AsRead, out);
        written.map_err(|error| crate::Error::new(crate::Kind::Data, error.to_string()))
    }

    pub fn json(value: &Value) -> Result<Vec<u8>, crate::Error> {
        let mut json = Vec::new();
        Self::write_json(value, &mut json).map(|()| json)
    }
}
