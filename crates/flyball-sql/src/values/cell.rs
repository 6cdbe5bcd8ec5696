//! Values on their way into a column. One that would lose digits or time is refused.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_json::{Number, Object, Style, Value};

use super::{Digits, time_text};

/// What a column or parameter holds, as far as that changes how a value is sent or could be damaged.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum ColumnType {
    Whole,
    Decimal {
        places: i64,
    },
    Double,
    /// MySQL can limit its decimal places too.
    Single {
        places: Option<i64>,
    },
    /// MySQL's `bit(n)`.
    Bits,
    Year,
    /// SQLite's integer and numeric affinities, which turn all but whole numbers into floating point.
    Numeric,
    /// A column of SQLite that has no affinity.
    Untyped,
    Boolean,
    Text,
    Json,
    /// Text of MySQL's that a constraint keeps to JSON. It is read as text.
    JsonText,
    Bytes,
    Date {
        has_eras: bool,
    },
    Time {
        places: usize,
        reads_zone: bool,
    },
    Timestamp {
        places: usize,
        reads_zone: bool,
        has_eras: bool,
    },
    /// A range of dates or timestamps.
    Period,
    List(Box<ColumnType>),
    /// The one type whose arrays have semicolons between their items.
    Rectangle,
    /// The fields of a composite type.
    Record(Vec<(String, ColumnType)>),
    Hstore,
    /// One of whose values has no text, such as a bit string.
    MaybeEmpty,
    /// The database reads the text and complains if it must.
    Other,
}

/// A value as it is sent to a database.
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    /// Text of SQLite's that is not UTF-8.
    RawText(Vec<u8>),
    Bytes(Vec<u8>),
    /// To be sent as JSON text.
    Json(&'a Value),
    /// With what separates the items.
    List(Vec<Cell<'a>>, u8),
    Record(Vec<Cell<'a>>),
    Hstore(&'a Object),
}

/// Why a column cannot take a value. It continues a sentence that names both.
pub(super) type Reason = Cow<'static, str>;

const NOT_WHOLE: &str = "it is not a whole number";
const NO_FLOAT: &str =
    "it would lose digits as floating point; use a TEXT column (or DECIMAL, except in SQLite)";

const NO_SINGLE: &str = "it would lose digits in single precision; use a DOUBLE PRECISION or DECIMAL column";

impl ColumnType {
    /// Whether the empty string stands for one of its values.
    pub fn has_empty_value(&self) -> bool {
        matches!(
            self,
            Self::Text
                | Self::Untyped
                | Self::Json
                | Self::JsonText
                | Self::Bytes
                | Self::Hstore
                | Self::MaybeEmpty
        )
    }

    /// Refuses what the database would silently round or cut short.
    #[inline]
    pub fn cell<'a>(&self, value: &'a Value) -> Result<Cell<'a>, Reason> {
        Ok(match (self, value) {
            (_, Value::Null) => Cell::Null,
            (_, Value::Number(Number::Float(float))) if float.is_nan() => Cell::Null,
            (Self::Json, Value::String(text)) if is_document(text) => Cell::Text(text.as_str().into()),
            (Self::JsonText, Value::String(text)) if text.parse::<Value>().is_ok() => {
                Cell::Text(text.as_str().into())
            }
            (Self::Json | Self::JsonText, _) => Cell::Json(value),
            (_, Value::String(text)) => return self.text_cell(text),
            (Self::Bytes, _) => return Err("bytes must be given as base64 text".into()),
            (Self::Text | Self::Other | Self::MaybeEmpty, _) => Cell::Json(value),
            (Self::Record(fields), Value::Object(object)) => return record_cell(fields, object),
            (Self::Hstore, Value::Object(object)) => Cell::Hstore(object),
            // A server reads the digits of a number as it would those of a text.
            (Self::Date { .. } | Self::Time { .. } | Self::Timestamp { .. }, Value::Number(_)) => {
                match self.text_cell(&value.to_string())? {
                    Cell::Text(text) => Cell::Text(text.into_owned().into()),
                    _ => Cell::Json(value),
                }
            }
            (Self::Date { .. } | Self::Time { .. } | Self::Timestamp { .. } | Self::Year, Value::Bool(_)) => {
                return Err("it is no date or time".into());
            }
            (_, Value::Number(number)) => return self.number_cell(number),
            (_, Value::Bool(truth)) => Cell::Int((*truth).into()),
            (Self::List(item), Value::Array(items)) => {
                // Lists within the list are further dimensions, unless they are JSON.
                let is_nested = |value: &Value| matches!(value, Value::Array(_)) && **item != Self::Json;
                let cell = |value| if is_nested(value) { self.cell(value) } else { item.cell(value) };
                let cells = flyball_json::with_stack(|| items.iter().map(cell).collect::<Result<_, _>>())?;
                Cell::List(cells, if **item == Self::Rectangle { b';' } else { b',' })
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
            (Self::Single { .. } | Self::Year, Number::Int(whole)) => {
                self.text_cell(&whole.to_string()).map(|_| Cell::Int(*whole))
            }
            (_, Number::Int(whole)) => Ok(Cell::Int(*whole)),
            (Self::Bits | Self::Year, Number::Float(float)) if float.fract() != 0.0 => Err(NOT_WHOLE.into()),
            (Self::Single { .. }, Number::Float(float)) if (*float as f32).is_normal() => {
                Ok(Cell::Float((*float as f32).into()))
            }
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
            Self::Whole
            | Self::Decimal { .. }
            | Self::Double
            | Self::Single { .. }
            | Self::Numeric
            | Self::Bits
            | Self::Year => match Digits::parse(text) {
                Some(digits) => self.digits_cell(&digits)?,
                // The server would store the bytes of the text.
                None if *self == Self::Bits => return Err(NOT_WHOLE.into()),
                // PostgreSQL's `money` would skip the comma.
                None if has_decimal_comma(text) => return Err("write it with a decimal point".into()),
                None => None,
            },
            Self::Boolean if text.eq_ignore_ascii_case("true") => Some(Cell::Int(1)),
            Self::Boolean if text.eq_ignore_ascii_case("false") => Some(Cell::Int(0)),
            Self::Boolean => return Self::Whole.text_cell(text),
            // As the server writes the bytes within a composite value. No base64 has a backslash.
            Self::Bytes if text.starts_with("\\x") => {
                Some(Cell::Bytes(hex(&text[2..]).ok_or("it is not base64")?))
            }
            Self::Bytes => Some(Cell::Bytes(BASE64_STANDARD.decode(text).map_err(|_| "it is not base64")?)),
            Self::Time { places, reads_zone } => {
                time_text::check_time(text, *places, *reads_zone).map(|()| None)?
            }
            Self::Date { has_eras } => Some(Cell::Text(time_text::date(text, *has_eras)?)),
            Self::Timestamp { places, reads_zone, has_eras } => {
                Some(Cell::Text(time_text::timestamp(text, *places, *reads_zone, *has_eras)?))
            }
            Self::Period => time_text::check_literal(text).map(|()| None)?,
            Self::List(item)
                if matches!(**item, Self::Date { .. } | Self::Timestamp { .. } | Self::Period) =>
            {
                time_text::check_literal(text).map(|()| None)?
            }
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
            Self::Whole | Self::Bits | Self::Year if !digits.fits_places(0) => Err(NOT_WHOLE.into()),
            Self::Year if matches!(digits.to_i64(), Some(1..100)) => Err("a year needs four digits".into()),
            Self::Whole | Self::Year => Ok(digits.to_i64().map(Cell::Int)),
            Self::Bits => {
                let bits = digits.scaled(0).and_then(|bits| u64::try_from(bits).ok());
                Ok(Some(Cell::Bytes(bits.ok_or("it is out of range")?.to_be_bytes().into())))
            }
            Self::Single { places } => {
                if let Some(places) = *places {
                    Self::Decimal { places }.digits_cell(digits)?;
                }
                Ok(Some(Cell::Float(digits.to_single().ok_or(NO_SINGLE)?.into())))
            }
            _ => match digits.to_i64().filter(|_| *self == Self::Numeric) {
                Some(whole) => Ok(Some(Cell::Int(whole))),
                None => Ok(Some(Cell::Float(digits.to_double().ok_or(NO_FLOAT)?))),
            },
        }
    }
}

fn record_cell<'a>(fields: &[(String, ColumnType)], object: &'a Object) -> Result<Cell<'a>, Reason> {
    if let Some(unknown) = object.keys().find(|key| fields.iter().all(|(name, _)| name != key.as_str())) {
        return Err(format!("its type has no field `{unknown}`").into());
    }
    let cells = fields.iter().map(|(name, of)| match (of, object.get(&name.as_str().into())) {
        (_, None | Some(Value::Null)) => Ok(Cell::Null),
        (ColumnType::Json, Some(value)) => Ok(Cell::Json(value)),
        (_, Some(value)) => of.cell(value),
    });
    cells.collect::<Result<_, _>>().map(Cell::Record)
}

/// Whether it is a bare number with a comma that does not set off thousands.
fn has_decimal_comma(text: &str) -> bool {
    let Some((whole, fraction)) = text.trim_ascii().split_once(',') else { return false };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    is_digits(whole.trim_start_matches(['-', '+'])) && is_digits(fraction) && fraction.len() != 3
}

fn hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok()).collect()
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
