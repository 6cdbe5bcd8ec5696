//! The text of `INSERT` statements, in each dialect.

use std::fmt::Write;

use super::{Batch, Row};
use crate::text::Dialect;

const MAX_ROWS: usize = 1000;
const MAX_CELLS: usize = 10_000;
const MAX_BYTES: usize = 512 << 10;

/// An `INSERT` of several rows.
pub(crate) struct Insert {
    pub sql: String,
    /// The row and column of each placeholder.
    pub cells: Vec<(Row, usize)>,
}

impl Insert {
    /// The statements that write `rows` in order.
    pub fn all<'a>(batch: &'a Batch, mut rows: &'a [Row]) -> impl Iterator<Item = Self> + Send + 'a {
        std::iter::from_fn(move || {
            let taken = rows.split_off(..rows_in_one_statement(batch, rows))?;
            (!taken.is_empty()).then(|| Self::new(batch, taken))
        })
    }

    /// For SQLite, which has no word for a default, all of `rows` must have the same fields.
    pub fn new(batch: &Batch, rows: &[Row]) -> Self {
        let layout = &batch.layout;
        let given = batch.columns_of(rows);
        let kept = kept_columns(batch, &given);
        let mut columns = [given.as_slice(), &kept].concat();
        let mut insert = Self { sql: format!("insert into {}", layout.quoted_name), cells: Vec::new() };
        if columns.is_empty() && layout.dialect == Dialect::Sqlite {
            insert.sql += " default values";
            return insert;
        } else if columns.is_empty() {
            columns.push(0);
        }
        // As COPY does.
        let overriding = if layout.dialect == Dialect::Postgres { " overriding system value" } else { "" };
        let _ = write!(insert.sql, " ({}){overriding} values ", layout.quoted_list(&columns));
        for (position, &row) in rows.iter().enumerate() {
            insert.sql += if position == 0 { "(" } else { ",(" };
            for &column in &columns {
                if batch.has(row, column) {
                    insert.bind(batch, row, column);
                } else if kept.contains(&column) {
                    insert.present_value(batch, row, column);
                } else {
                    insert.sql += "default";
                }
                insert.sql.push(',');
            }
            insert.sql.pop();
            insert.sql.push(')');
        }
        if !batch.keys.is_empty() {
            insert.sql += &on_conflict(batch, &given);
        }
        insert
    }

    fn bind(&mut self, batch: &Batch, row: Row, column: usize) {
        self.cells.push((row, column));
        match batch.layout.dialect {
            Dialect::Postgres => drop(write!(self.sql, "${}", self.cells.len())),
            Dialect::Sqlite | Dialect::Mysql => self.sql.push('?'),
        }
    }

    /// Two selects, because MySQL does not let one read the table that is being written.
    fn present_value(&mut self, batch: &Batch, row: Row, column: usize) {
        let layout = &batch.layout;
        let _ =
            write!(self.sql, "(select * from (select {} from {}", layout.quoted(column), layout.quoted_name);
        for (position, &key) in batch.keys.iter().enumerate() {
            let _ = write!(
                self.sql,
                " {} {} = ",
                if position == 0 { "where" } else { "and" },
                layout.quoted(key)
            );
            self.bind(batch, row, key);
        }
        self.sql += " limit 1) as present)";
    }
}

/// The required columns that an upsert lacks. Databases check them before they look for the row to update,
/// so they are filled from that row.
fn kept_columns(batch: &Batch, given: &[usize]) -> Vec<usize> {
    if batch.keys.is_empty() {
        return Vec::new();
    }
    let columns = batch.layout.columns.iter().enumerate();
    let required = columns.filter(|(_, column)| column.not_null && !column.has_default);
    required.map(|(position, _)| position).filter(|position| !given.contains(position)).collect()
}

fn on_conflict(batch: &Batch, given: &[usize]) -> String {
    let layout = &batch.layout;
    let changed =
        given.iter().filter(|column| !batch.keys.contains(column)).map(|&column| layout.quoted(column));
    if layout.dialect != Dialect::Mysql {
        let changes = changed.map(|name| format!("{name} = excluded.{name}")).collect::<Vec<_>>().join(", ");
        let action = if changes.is_empty() { "nothing".into() } else { format!("update set {changes}") };
        return format!(" on conflict ({}) do {action}", layout.quoted_list(&batch.keys));
    }
    // MySQL updates the row that any unique key clashes with. A select of two rows is the way to fail instead.
    let guards = batch.keys.iter().map(|&key| {
        let name = layout.quoted(key);
        if layout.has_other_keys {
            format!("{name} = if({name} <=> values({name}), {name}, (select 1 union all select 2))")
        } else {
            format!("{name} = {name}")
        }
    });
    let changes = guards.chain(changed.map(|name| format!("{name} = values({name})")));
    format!(" on duplicate key update {}", changes.collect::<Vec<_>>().join(", "))
}

fn rows_in_one_statement(batch: &Batch, rows: &[Row]) -> usize {
    let width = batch.layout.columns.len();
    let max_rows = MAX_ROWS.min(MAX_CELLS / (width * batch.keys.len().max(1)).max(1));
    let mut bytes = 0;
    let mut seen_keys = foldhash::HashSet::default();
    let mut count = 0;
    for &row in rows.iter().take(max_rows) {
        bytes += batch.object(row).values().map(|value| value.weight(MAX_BYTES)).sum::<usize>();
        if bytes > MAX_BYTES {
            break;
        }
        // One upsert updates the same columns in every row, and in PostgreSQL no row twice.
        if !batch.keys.is_empty() {
            if !have_same_columns(batch, row, rows[0]) {
                break;
            }
            if batch.layout.dialect == Dialect::Postgres && !seen_keys.insert(key_text(batch, row)) {
                break;
            }
        }
        count += 1;
    }
    count.max(1).min(rows.len())
}

fn have_same_columns(batch: &Batch, left: Row, right: Row) -> bool {
    left.shape == right.shape
        || (0..batch.layout.columns.len()).all(|column| batch.has(left, column) == batch.has(right, column))
}

/// Without quotes, since `7` and `"7"` are one key to the database.
fn key_text(batch: &Batch, row: Row) -> String {
    batch.keys.iter().map(|&key| batch.value(row, key).to_string().replace('"', "") + ",").collect()
}
