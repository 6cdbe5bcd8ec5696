//! Looking up a table in SQLite, and inserting into it.

use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::Connection;

use super::stopped;
use super::types::{bind, column_type};
use crate::table::{Batch, Column, Insert, Layout, Row, Table};
use crate::text::Dialect;
use crate::{Error, Kind};

/// A statement of this many rows opens the table once for them all. SQLite takes 32,766 parameters.
const GROUP_ROWS: usize = 32;
const MAX_GROUPED_COLUMNS: usize = 1000;

/// A lone INTEGER key numbers itself. Hidden columns are 1, and generated ones 2 or 3.
const COLUMNS: &str = "
select name, type, dflt_value is not null or hidden > 1 or (upper(type) = 'INTEGER' and pk and max(pk) over () = 1),
  `notnull`, hidden > 1
from pragma_table_xinfo(?1, ?2) where hidden <> 1 order by cid";

pub(super) fn layout(connection: &Connection, table: &Table) -> Result<Layout, Error> {
    let mut select = connection.prepare_cached(COLUMNS)?;
    let columns = select.query_map((&table.name, &table.schema), |row| {
        Ok(Column {
            name: row.get(0)?,
            data_type: column_type(&row.get::<_, String>(1)?),
            has_default: row.get(2)?,
            not_null: row.get(3)?,
            generated: row.get(4)?,
        })
    })?;
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    if columns.is_empty() {
        return Err(table.missing());
    }
    Ok(Layout::new(Dialect::Sqlite, table.quoted(Dialect::Sqlite), columns))
}

/// With no round trips to save, the batch is a few prepared statements for each set of fields.
pub(super) fn insert(
    connection: &Connection,
    batch: &Batch,
    rows: &[Row],
    cancelled: &AtomicBool,
) -> Result<(), Error> {
    // An upsert may have to see the row before it.
    let is_plain = batch.keys.is_empty() && batch.layout.columns.len() <= MAX_GROUPED_COLUMNS;
    let mut inserts = foldhash::HashMap::default();
    for run in rows.chunk_by(|left, right| left.shape == right.shape) {
        let can_group = is_plain && run.len() >= GROUP_ROWS && !batch.columns_of(&run[..1]).is_empty();
        let grouped = if can_group { run.len() - run.len() % GROUP_ROWS } else { 0 };
        for (rows, count) in [(&run[..grouped], GROUP_ROWS), (&run[grouped..], 1)] {
            let Some(first) = rows.get(..count) else { continue };
            let insert = inserts.entry((run[0].shape, count)).or_insert_with(|| Insert::new(batch, first));
            execute(connection, batch, insert, rows.chunks(count), cancelled)?;
        }
    }
    Ok(())
}

/// Runs `insert` for each group of rows.
fn execute<'a>(
    connection: &Connection,
    batch: &Batch,
    insert: &Insert,
    groups: impl Iterator<Item = &'a [Row]>,
    cancelled: &AtomicBool,
) -> Result<(), Error> {
    let mut prepared = connection.prepare_cached(&insert.sql).map_err(|error| match error.to_string() {
        message if message.contains("ON CONFLICT clause does not match") => batch.table.lacks_unique_key(),
        _ => error.into(),
    })?;
    for group in groups {
        if cancelled.load(Ordering::Relaxed) {
            return Err(stopped());
        }
        let cells_of_one = &insert.cells[..insert.cells.len() / group.len()];
        let mut position = 0;
        for &row in group {
            for &(_, column) in cells_of_one {
                position += 1;
                bind(
                    &mut prepared,
                    position,
                    &batch.cell(row, column)?,
                    &batch.layout.columns[column].data_type,
                )?;
            }
        }
        prepared.raw_execute().map_err(|error| match Error::from(error) {
            // The statement was prepared, so this comes from a row.
            error if error.kind() == Kind::Query => error.of_row(),
            error => error,
        })?;
    }
    Ok(())
}
