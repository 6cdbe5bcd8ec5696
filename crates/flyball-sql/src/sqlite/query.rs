//! Running one statement on SQLite.

use flyball_json::{Object, Text, Value};
use rusqlite::Connection;

use super::rounding;
use super::types::{Decoding, bind, column_type, note_original, rounded};
use crate::Error;
use crate::original::Originals;
use crate::sink::RowSink;
use crate::text::Statement;
use crate::values::{Cell, ColumnType, TextArgs, distinct_names};

pub(super) fn run(
    connection: &mut Connection,
    statement: &Statement,
    sink: &mut RowSink,
) -> Result<(), Error> {
    let (sql, args) = statement.renumbered('?');
    if args.iter().any(|arg| rounded(arg).is_some()) && !statement.only_reads() {
        return rounding::refuse_if_stored(connection, &args, |connection| {
            execute(connection, &sql, &args, sink)
        });
    }
    execute(connection, &sql, &args, sink)
}

fn execute(connection: &Connection, sql: &str, args: &[Value], sink: &mut RowSink) -> Result<(), Error> {
    let mut prepared = connection.prepare_cached(sql)?;
    if prepared.parameter_count() != args.len() {
        return Err(Error::other_placeholders());
    }
    for (position, arg) in args.iter().enumerate() {
        // A number that is too long for floating point goes as text.
        let cell = ColumnType::Untyped.cell(arg).unwrap_or(Cell::Json(arg));
        bind(&mut prepared, position + 1, &cell, &ColumnType::Untyped)?;
    }
    let text_args = TextArgs::new(args);
    let mut columns = None;
    let mut rows = prepared.raw_query();
    while let Some(row) = rows.next()? {
        // The first step may prepare the statement anew, for a table that has changed.
        let columns = columns.get_or_insert_with(|| describe(row.as_ref()));
        let fields = columns.iter().enumerate().map(|(position, (name, decoding, _))| {
            (
                name.clone(),
                row.get_ref(position).map_or(Value::Null, |stored| decoding.value(stored, &text_args)),
            )
        });
        let mut fields = Object::from_distinct(fields);
        if sink.streams() {
            let mut originals = Originals::default();
            for (position, (_, _, of)) in columns.iter().enumerate() {
                note_original(&mut originals, fields.at(position), row.get_ref(position)?, of);
            }
            originals.append_to(&mut fields);
        }
        sink.push_blocking(fields.into())?;
    }
    Ok(())
}

fn describe(prepared: &rusqlite::Statement) -> Vec<(Text, Decoding, ColumnType)> {
    let names = distinct_names(prepared.columns().map(|column| column.name().to_owned()));
    let columns = names.into_iter().zip(prepared.columns()).map(|(name, column)| {
        let declared = column.decl_type();
        (name, Decoding::new(declared), column_type(declared.unwrap_or_default()))
    });
    columns.collect()
}
