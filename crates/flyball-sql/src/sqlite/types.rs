//! SQLite's types, for writing and for reading.

use flyball_json::{Text, Value};
use rusqlite::Statement;
use rusqlite::types::ValueRef;

use crate::Error;
use crate::original::{Form, Originals};
use crate::values::{
    Cell, ColumnType, Digits, IsoTime, TextArgs, base64, double, json_or_text, text_or_base64, truth,
};

/// The type to write to, by SQLite's rules for affinity and the conventions for JSON and truth values.
pub(super) fn column_type(declared: &str) -> ColumnType {
    let declared = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    if has(&["JSON"]) {
        ColumnType::Json
    } else if has(&["BOOL"]) {
        ColumnType::Boolean
    } else if has(&["INT"]) {
        ColumnType::Numeric
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        ColumnType::Text
    } else if has(&["BLOB"]) {
        ColumnType::Bytes
    } else if declared.is_empty() || declared == "ANY" {
        ColumnType::Untyped
    } else if has(&["REAL", "FLOA", "DOUB"]) {
        ColumnType::Double
    } else {
        ColumnType::Numeric
    }
}

pub(super) fn bind(
    statement: &mut Statement,
    number: usize,
    cell: &Cell,
    data_type: &ColumnType,
) -> Result<(), Error> {
    let json;
    let value = match cell {
        Cell::Null | Cell::List(..) | Cell::Record(_) | Cell::Hstore(_) => ValueRef::Null,
        Cell::Int(whole) => ValueRef::Integer(*whole),
        Cell::Float(float) => ValueRef::Real(*float),
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::RawText(bytes) => ValueRef::Text(bytes),
        Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        Cell::Json(value) => {
            json = Cell::json(value)?;
            // A column declared JSON has numeric affinity, which only leaves a blob's digits alone.
            let would_round = *data_type == ColumnType::Json
                && matches!(value, Value::Number(_))
                && rounded(value).is_some();
            if would_round { ValueRef::Blob(&json) } else { ValueRef::Text(&json) }
        }
    };
    Ok(statement.raw_bind_parameter(number, value)?)
}

/// What numeric affinity would make of `value`, if that loses digits.
pub(super) fn rounded(value: &Value) -> Option<f64> {
    let (Value::String(text) | Value::Number(flyball_json::Number::Literal(text))) = value else {
        return None;
    };
    let digits = Digits::parse(text)?;
    (digits.to_i64().is_none() && digits.to_double().is_none()).then(|| digits.nearest_double())
}

/// Notes what was `stored`, if writing `value` to a column of the same type would store something else.
#[inline]
pub(super) fn note_original(
    originals: &mut Originals,
    (name, value): (&Text, &Value),
    stored: ValueRef,
    of: &ColumnType,
) {
    let mut add = |form, text: &str| originals.add_for_sqlite(name, value, form, text, of);
    let is_bytes = *of == ColumnType::Bytes;
    match stored {
        ValueRef::Integer(whole) if is_bytes => add(Form::Integer, &whole.to_string()),
        ValueRef::Real(float)
            if is_bytes || float.is_infinite() || (*of == ColumnType::Untyped && float.fract() == 0.0) =>
        {
            add(Form::Real, &float.to_string());
        }
        ValueRef::Blob([]) if is_bytes => add(Form::Empty, ""),
        ValueRef::Blob(bytes) if !is_bytes => add(Form::Blob, base64(bytes).as_str().unwrap_or_default()),
        ValueRef::Text(bytes) => {
            let as_read = value.as_str().map(str::as_bytes);
            let is_changed = match of {
                ColumnType::Text | ColumnType::Untyped => as_read.is_some_and(|as_read| as_read != bytes),
                ColumnType::Numeric => bytes.is_empty() || as_read != Some(bytes),
                _ => true,
            };
            match is_changed.then(|| str::from_utf8(bytes)) {
                Some(Ok(text)) => add(Form::Text, text),
                Some(Err(_)) => add(Form::RawText, base64(bytes).as_str().unwrap_or_default()),
                None => {}
            }
        }
        _ => {}
    }
}

/// How a result's column is read.
#[derive(Clone, Copy)]
pub(super) enum Decoding {
    Json,
    Boolean,
    Timestamp,
    /// Declared as `DECIMAL TEXT` or the like, so that it keeps every digit.
    Decimal,
    Stored,
    Computed,
}

impl Decoding {
    pub fn new(declared: Option<&str>) -> Self {
        let Some(declared) = declared.map(str::to_ascii_uppercase) else { return Self::Computed };
        let words = [
            ("JSON", Self::Json),
            ("BOOL", Self::Boolean),
            ("DATETIME", Self::Timestamp),
            ("TIMESTAMP", Self::Timestamp),
            ("DECIMAL", Self::Decimal),
            ("NUMERIC", Self::Decimal),
        ];
        words
            .into_iter()
            .find(|(word, _)| declared.contains(word))
            .map_or(Self::Stored, |(_, decoding)| decoding)
    }

    pub fn value(self, stored: ValueRef, text_args: &TextArgs) -> Value {
        let text = |bytes| str::from_utf8(bytes).ok();
        match (self, stored) {
            (_, ValueRef::Null) => Value::Null,
            (Self::Boolean, ValueRef::Integer(whole)) => truth(whole),
            (_, ValueRef::Integer(whole)) => whole.into(),
            (_, ValueRef::Real(float)) => double(float),
            (Self::Json, ValueRef::Text(bytes)) => json_or_text(bytes),
            (Self::Json, ValueRef::Blob(bytes)) => {
                text(bytes).and_then(|it| it.parse().ok()).unwrap_or_else(|| base64(bytes))
            }
            (_, ValueRef::Blob(bytes)) => base64(bytes),
            (Self::Timestamp, ValueRef::Text(bytes)) => {
                let iso = text(bytes).and_then(IsoTime::parse).and_then(|iso_time| iso_time.to_iso());
                iso.map_or_else(|| text_or_base64(bytes), Value::from)
            }
            (Self::Decimal, ValueRef::Text(bytes)) => match json_or_text(bytes) {
                number @ Value::Number(_) => number,
                _ => text_or_base64(bytes),
            },
            (Self::Computed, ValueRef::Text(bytes)) => text_args.value_of(bytes),
            (_, ValueRef::Text(bytes)) => text_or_base64(bytes),
        }
    }
}
