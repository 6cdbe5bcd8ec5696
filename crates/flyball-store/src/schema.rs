//! The tables, and the way to them from each earlier format.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use crate::Error;

/// "Flyb", so that another program's database is never taken for state.
const APPLICATION_ID: u32 = 0x466C_7962;
/// How long another process may keep this one waiting.
const PATIENCE: Duration = Duration::from_secs(60);

/// The format version is the number of these that have been applied. A released one is never changed.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];

type Refusal = Box<dyn std::error::Error>;

pub(crate) fn open(file: &Path) -> Result<Connection, Error> {
    let open = || -> Result<_, Refusal> {
        let mut connection = Connection::open(file)?;
        connection.busy_timeout(PATIENCE)?;
        if !is_current(&connection)? {
            migrate(&mut connection)?;
        }
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(connection)
    };
    open().map_err(|refusal| Error::about(file, refusal))
}

/// Unlike a migration, this waits for no writer.
fn is_current(connection: &Connection) -> rusqlite::Result<bool> {
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    Ok(number("application_id")? == APPLICATION_ID && number("user_version")? as usize == MIGRATIONS.len())
}

fn migrate(connection: &mut Connection) -> Result<(), Refusal> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let number = |query| transaction.query_row(query, [], |row| row.get::<_, u32>(0));
    if number("PRAGMA application_id")? != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0
    {
        return Err("it is another program's database; give `--state` another folder".into());
    }
    let (version, latest) = (number("PRAGMA user_version")?, MIGRATIONS.len() as u32);
    let missing = MIGRATIONS.get(version as usize..).ok_or_else(|| {
        format!("a newer Flyball has written it in format {version}, and this one reads up to {latest}; upgrade Flyball")
    })?;
    if !missing.is_empty() {
        missing.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", latest)?;
    }
    Ok(transaction.commit()?)
}
