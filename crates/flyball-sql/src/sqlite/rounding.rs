//! SQLite does not say which column an argument is bound for, so rounding is found by looking afterwards.

use std::sync::mpsc;

use flyball_json::Value;
use rusqlite::Connection;
use rusqlite::hooks::Action;
use rusqlite::types::ValueRef;

use super::types::rounded;
use crate::Error;
use crate::table::refusal;
use crate::text::Dialect;

/// Runs `statement`, and undoes it if a row that it wrote holds a rounded form of one of `args`.
pub(super) fn refuse_if_stored(
    connection: &mut Connection,
    args: &[Value],
    statement: impl FnOnce(&Connection) -> Result<(), Error>,
) -> Result<(), Error> {
    let (sender, written) = mpsc::channel();
    connection.update_hook(Some(move |action, schema: &str, table: &str, row: i64| {
        if action != Action::SQLITE_DELETE {
            let _ = sender.send(([schema, table].map(|name| Dialect::Sqlite.quote(name)).join("."), row));
        }
    }))?;
    let result = connection.savepoint().map_err(Error::from).and_then(|savepoint| {
        statement(&savepoint)?;
        written.try_iter().try_for_each(|(table, row)| check_row(&savepoint, &table, row, args))?;
        Ok(savepoint.commit()?)
    });
    connection.update_hook(None::<fn(Action, &str, &str, i64)>)?;
    result
}

fn check_row(connection: &Connection, table: &str, row: i64, args: &[Value]) -> Result<(), Error> {
    let mut select = connection.prepare_cached(&format!("select * from {table} where _rowid_ = ?"))?;
    let mut rows = select.query([row])?;
    let Some(row) = rows.next()? else { return Ok(()) };
    for (position, column) in row.as_ref().columns().enumerate() {
        let stored = match row.get_ref(position)? {
            ValueRef::Real(float) => float,
            ValueRef::Integer(whole) => whole as f64,
            _ => continue,
        };
        if let Some(arg) = args.iter().find(|arg| rounded(arg) == Some(stored)) {
            let reason = "it would lose digits as floating point; use a TEXT column";
            return Err(refusal(&format!("the column `{}`", column.name()), arg, reason));
        }
    }
    Ok(())
}
