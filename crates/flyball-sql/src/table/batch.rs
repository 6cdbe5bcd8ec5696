//! A batch of rows. A message is accepted with all its rows, or refused with all of them.

use std::ops::Range;
use std::sync::Arc;

use flyball_json::{Object, Text, Value};

use super::{Column, Layout, Table};
use crate::text::Dialect;
use crate::values::{Cell, ColumnType};
use crate::{Error, Kind, original};

/// Messages whose fields have been matched with a table's columns, and whose values have been checked.
pub(crate) struct Batch {
    pub table: Table,
    pub layout: Arc<Layout>,
    /// The columns to upsert on.
    pub keys: Vec<usize>,
    /// The rows of the accepted messages.
    pub rows: Vec<Row>,
    /// The position of each accepted message, and its part of `rows`.
    pub accepted: Vec<(usize, Range<usize>)>,
    pub refused: Vec<(usize, Error)>,
    /// Present if `COPY` can write all of `rows`.
    #[cfg(feature = "postgres")]
    pub copy_text: Option<CopyText>,
    messages: Arc<Vec<Vec<Object>>>,
    shapes: Vec<Shape>,
}

/// The lines of all rows of a batch, which have fields for the same columns.
#[cfg(feature = "postgres")]
pub(crate) struct CopyText {
    pub columns: Vec<usize>,
    pub lines: bytes::Bytes,
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    message: usize,
    within_message: usize,
    /// Rows with the same field names in the same order have the same number.
    pub shape: usize,
}

struct Shape {
    names: Vec<Text>,
    /// For each column, the position of its field.
    fields: Vec<Option<usize>>,
    /// The position of the field with the originals, if the row was read from a database.
    originals: Option<usize>,
}

type KnownShapes = foldhash::HashMap<Vec<Text>, Result<usize, Error>>;

impl Batch {
    pub fn plan(table: &Table, layout: Arc<Layout>, messages: Arc<Vec<Vec<Object>>>) -> Result<Self, Error> {
        Self::matched(table, layout, messages, true)
    }

    /// The same, for a caller that checks the values itself.
    #[cfg(feature = "postgres")]
    pub fn unchecked(
        table: &Table,
        layout: Arc<Layout>,
        messages: Arc<Vec<Vec<Object>>>,
    ) -> Result<Self, Error> {
        Self::matched(table, layout, messages, false)
    }

    fn matched(
        table: &Table,
        layout: Arc<Layout>,
        messages: Arc<Vec<Vec<Object>>>,
        checks_values: bool,
    ) -> Result<Self, Error> {
        let checked_columns = if checks_values { layout.columns.len() } else { 0 };
        let mut batch = Self {
            table: table.clone(),
            keys: table.upsert_on.iter().map(|name| table.find(&layout, name)).collect::<Result<_, _>>()?,
            layout,
            rows: Vec::with_capacity(messages.len()),
            accepted: Vec::with_capacity(messages.len()),
            refused: Vec::new(),
            #[cfg(feature = "postgres")]
            copy_text: None,
            messages: messages.clone(),
            shapes: Vec::new(),
        };
        let mut known = KnownShapes::default();
        for (message, objects) in messages.iter().enumerate() {
            let start = batch.rows.len();
            let checked = objects.iter().enumerate().try_for_each(|(within_message, object)| {
                let row = Row { message, within_message, shape: batch.shape_of(object, &mut known)? };
                batch.rows.push(row);
                (0..checked_columns).try_for_each(|column| batch.cell(row, column).map(drop))
            });
            match checked {
                Ok(()) => batch.accepted.push((message, start..batch.rows.len())),
                Err(error) => {
                    batch.rows.truncate(start);
                    batch.refused.push((message, error));
                }
            }
        }
        Ok(batch)
    }

    fn shape_of(&mut self, object: &Object, known: &mut KnownShapes) -> Result<usize, Error> {
        if let Some(last) = self.rows.last()
            && object.keys().eq(&self.shapes[last.shape].names)
        {
            return Ok(last.shape);
        }
        let entry = known.entry(object.keys().cloned().collect());
        entry.or_insert_with_key(|names| self.add_shape(names)).clone()
    }

    fn add_shape(&mut self, names: &[Text]) -> Result<usize, Error> {
        let refuse = |message| Err(Error::new(Kind::Data, message));
        let columns = &self.layout.columns;
        let mut fields = vec![None; columns.len()];
        let originals = names.iter().position(|name| name.as_str() == original::FIELD);
        for (position, name) in names.iter().enumerate().filter(|(position, _)| Some(*position) != originals)
        {
            let column = self.table.find(&self.layout, name)?;
            // In the copy of a row, the database computes it again.
            if columns[column].generated && originals.is_some() {
                continue;
            }
            if columns[column].generated {
                return refuse(format!("the column `{name}` is generated; leave that field out"));
            }
            if let Some(earlier) = fields[column].replace(position) {
                return refuse(format!("the fields `{}` and `{name}` name the same column", names[earlier]));
            }
        }
        let is_lacking = |key: usize| fields[key].is_none() && !columns[key].has_default;
        if let Some(&key) = self.keys.iter().find(|&&key| is_lacking(key)) {
            return refuse(format!("the row has no field `{}` to upsert on", columns[key].name));
        }
        self.shapes.push(Shape { names: names.into(), fields, originals });
        Ok(self.shapes.len() - 1)
    }

    #[inline]
    pub fn has(&self, row: Row, column: usize) -> bool {
        self.shapes[row.shape].fields[column].is_some()
    }

    /// Whether it was read from a database.
    #[cfg(feature = "mysql")]
    pub fn is_copy(&self, row: Row) -> bool {
        self.shapes[row.shape].originals.is_some()
    }

    /// The columns that any of `rows` has a field for.
    pub fn columns_of(&self, rows: &[Row]) -> Vec<usize> {
        let runs: Vec<Row> =
            rows.chunk_by(|left, right| left.shape == right.shape).map(|run| run[0]).collect();
        (0..self.layout.columns.len())
            .filter(|&column| runs.iter().any(|&row| self.has(row, column)))
            .collect()
    }

    #[inline]
    pub fn object(&self, row: Row) -> &Object {
        &self.messages[row.message][row.within_message]
    }

    /// Null if the row has no field for the column.
    #[inline]
    pub fn value(&self, row: Row, column: usize) -> &Value {
        self.shapes[row.shape].fields[column].map_or(&Value::Null, |field| self.object(row).at(field).1)
    }

    #[inline]
    pub fn cell(&self, row: Row, column: usize) -> Result<Cell<'_>, Error> {
        let shape = &self.shapes[row.shape];
        let Some(position) = shape.fields[column] else { return Ok(Cell::Null) };
        let object = self.object(row);
        let (name, value) = object.at(position);
        let column = &self.layout.columns[column];
        if let Some(originals) = shape.originals
            && let Some(cell) =
                original::cell(object.at(originals).1, (name, value), &column.data_type, self.layout.dialect)
        {
            return Ok(cell);
        }
        match value.as_str() {
            Some("") if takes_empty_for_null(column) => return Ok(Cell::Null),
            // SQLite would keep these as text.
            Some(text @ ("Infinity" | "-Infinity"))
                if self.layout.dialect == Dialect::Sqlite && column.data_type == ColumnType::Double =>
            {
                return Ok(Cell::Float(text.parse().unwrap_or_default()));
            }
            _ => {}
        }
        column
            .data_type
            .cell(value)
            .map_err(|reason| refusal(&format!("the column `{}`", column.name), value, &reason))
    }
}

/// An empty cell is null, unless the column is text, or cannot be null and has an empty value.
fn takes_empty_for_null(column: &Column) -> bool {
    let is_text = matches!(column.data_type, ColumnType::Text | ColumnType::Untyped);
    !(is_text || (column.not_null && column.data_type.has_empty_value()))
}

#[cold]
pub(crate) fn refusal(subject: &str, value: &Value, reason: &str) -> Error {
    let shown = value.to_string();
    let start = &shown[..shown.floor_char_boundary(80)];
    let more = if start.len() < shown.len() { "…" } else { "" };
    Error::new(Kind::Data, format!("{subject} cannot take {start}{more}: {reason}"))
}
