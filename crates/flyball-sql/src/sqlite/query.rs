use flyball_json::{Object, Text, Value};
use rusqlite::Connection;

use super::rounding;
use super::types::{Reading, bind, rounded};
use crate::Error;
use crate::sink::Sink;
use crate::text::Statement;
use crate::values::{Cell, ColumnType, Echoes, distinct_names};

pub(super) fn run(connection: &mut Connection, statement: &Statement, sink: &mut Sink) -> Result<(), Error> {
    let (sql, args) = statement.renumbered('?');
    if args.iter().any(|arg| rounded(arg).is_some()) && !statement.only_reads() {
        return rounding::refuse_if_stored(connection, &args, |connection| {
            execute(connection, &sql, &args, sink)
        });
    }
    execute(connection, &sql, &args, sink)
}

fn execute(connection: &Connection, sql: &str, args: &[Value], sink: &mut Sink) -> Result<(), Error> {
    let mut prepared = connection.prepare_cached(sql)?;
    if prepared.parameter_count() != args.len() {
        return Err(Error::other_placeholders());
    }
    for (position, arg) in args.iter().enumerate() {
        // A number that is too long for floating point goes as text.
        let cell = ColumnType::Untyped.cell(arg).unwrap_or(Cell::Json(arg));
        bind(&mut prepared, position + 1, &cell, &ColumnType::Untyped)?;
    }
    let (echoes, mut columns, mut rows) = (Echoes::new(args), None, prepared.raw_query());
    while let Some(row) = rows.next()? {
        // The first step may prepare the statement anew, for a table that has changed.
        let columns = columns.get_or_insert_with(|| describe(row.as_ref()));
        let fields = columns.iter().enumerate().map(|(position, (name, reading))| {
            (name.clone(), row.get_ref(position).map_or(Value::Null, |stored| reading.value(stored, &echoes)))
        });
        sink.push_blocking(Object::from_distinct(fields).into())?;
    }
    Ok(())
}

fn describe(prepared: &rusqlite::Statement) -> Vec<(Text, Reading)> {
    let names = distinct_names(prepared.columns().map(|column| column.name().to_owned()));
    names.into_iter().zip(prepared.columns().map(|column| Reading::new(column.decl_type()))).collect()
}
