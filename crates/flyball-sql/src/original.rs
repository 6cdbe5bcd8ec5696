//! What a database held, where the value that was read from it does not say.
//!
//! JSON's `null` and SQL's both read as null, for example. An original is used only for a field that still has its
//! name and value, and only in a column of the type that it came from.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_json::{Array, Object, Text, Value};

use crate::text::Dialect;
use crate::values::{Cell, ColumnType};

/// The field of a row that holds its originals. No database allows a column of this name.
pub(crate) const FIELD: &str = "\0originals";

/// Takes out of a row from [`crate::Rows`] what is needed to write it back exactly. Null if nothing is.
pub fn take_originals(row: &mut Value) -> Value {
    match row {
        Value::Object(fields) if fields.keys().next_back().is_some_and(|last| last.as_str() == FIELD) => {
            fields.remove(&FIELD.into()).unwrap_or_default()
        }
        _ => Value::Null,
    }
}

/// Marks a row to be written as the copy of one for which [`take_originals`] gave `originals`.
pub fn attach_originals(row: &mut Object, originals: &Value) {
    row.insert(FIELD.into(), originals.clone());
}

/// What the text of an original is.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Json,
    /// One of PostgreSQL's array literals.
    Array,
    /// A value whose text is empty, as opposed to an empty cell.
    Empty,
    /// In SQLite any column can hold each of these four.
    Text,
    Blob,
    Integer,
    Real,
    /// The base64 of text in SQLite that is not UTF-8.
    RawText,
    /// PostgreSQL's own text for a composite value or an array.
    Literal,
}

const FORMS: [Form; 9] = [
    Form::Json,
    Form::Array,
    Form::Empty,
    Form::Text,
    Form::Blob,
    Form::Integer,
    Form::Real,
    Form::RawText,
    Form::Literal,
];

/// The originals of a row that is being read: `[value, form, text, type]` for each field that has one.
#[derive(Default)]
pub(crate) struct Originals(Option<Object>);

impl Originals {
    pub fn add(&mut self, name: &Text, value: &Value, form: Form, text: &str) {
        self.add_for_sqlite(name, value, form, text, &ColumnType::Other);
    }

    pub fn add_for_sqlite(&mut self, name: &Text, value: &Value, form: Form, text: &str, of: &ColumnType) {
        self.push(name, value, form, text, sqlite_type(of));
    }

    /// `source_type` is the [`fingerprint`] of the column's type.
    #[cfg(feature = "postgres")]
    pub fn add_literal(&mut self, name: &Text, value: &Value, text: &str, source_type: i64) {
        self.push(name, value, Form::Literal, text, source_type);
    }

    fn push(&mut self, name: &Text, value: &Value, form: Form, text: &str, source_type: i64) {
        let entry = [value.clone(), (form as i64).into(), text.into(), source_type.into()];
        self.0.get_or_insert_default().push_distinct(name.clone(), Array::from_iter(entry).into());
    }

    /// For a JSON column. Numbers and truth values are always written as they were.
    pub fn add_json(&mut self, name: &Text, value: &Value, json: &[u8]) {
        let is_needed = match value {
            Value::Bool(_) | Value::Number(_) => false,
            // Text that is not JSON reads as a string too.
            Value::String(_) => json.trim_ascii_start().starts_with(b"\""),
            _ => true,
        };
        if is_needed && let Ok(json) = str::from_utf8(json) {
            self.add(name, value, Form::Json, json);
        }
    }

    pub fn append_to(self, row: &mut Object) {
        if let Some(originals) = self.0 {
            row.push_distinct(FIELD.into(), originals.into());
        }
    }
}

/// A literal gives its fields by position, so it suits only a type with the same fingerprint.
pub(crate) fn fingerprint(of: &ColumnType) -> i64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    (hasher.finish() >> 11) as i64
}

fn sqlite_type(of: &ColumnType) -> i64 {
    match of {
        ColumnType::Json => 1,
        ColumnType::Boolean => 2,
        ColumnType::Numeric => 3,
        ColumnType::Text => 4,
        ColumnType::Bytes => 5,
        ColumnType::Untyped => 6,
        ColumnType::Double => 7,
        _ => 0,
    }
}

/// What to write for the field `name`, if it has an original that suits a column of the type `of`.
pub(crate) fn cell<'a>(
    originals: &'a Value,
    (name, value): (&Text, &'a Value),
    of: &ColumnType,
    dialect: Dialect,
) -> Option<Cell<'a>> {
    let Value::Object(originals) = originals else { return None };
    let [as_read, Value::Number(form), Value::String(text), source_type] = originals.get(name)?.items()
    else {
        return None;
    };
    if as_read != value {
        return None;
    }
    let as_text = Cell::Text(text.as_str().into());
    match FORMS.get(form.to_f64() as usize)? {
        Form::Json => matches!(of, ColumnType::Json | ColumnType::JsonText).then_some(as_text),
        Form::Literal => {
            let is_same_type = dialect == Dialect::Postgres && *source_type == fingerprint(of).into();
            (is_same_type && of.cell(value).is_ok()).then_some(as_text)
        }
        Form::Array => (matches!(of, ColumnType::List(_)) && of.cell(value).is_ok()).then_some(as_text),
        Form::Empty => of.cell(value).ok().filter(|_| of.has_empty_value()),
        Form::Text if dialect != Dialect::Sqlite && *of == ColumnType::Json => {
            let is_json = *source_type == sqlite_type(of).into() && text.parse::<Value>().is_ok();
            is_json.then_some(as_text)
        }
        _ if dialect != Dialect::Sqlite || *source_type != sqlite_type(of).into() => None,
        Form::Text => Some(as_text),
        Form::Blob => BASE64_STANDARD.decode(text.as_str()).ok().map(Cell::Bytes),
        Form::RawText => BASE64_STANDARD.decode(text.as_str()).ok().map(Cell::RawText),
        Form::Integer => text.parse().ok().map(Cell::Int),
        Form::Real => text.parse().ok().map(Cell::Float),
    }
}
