//! The tables of workflows. Every transaction has them all to itself, so any process may change any row.

mod cell;
mod events;
mod instances;
mod notices;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter};

use crate::turnstile::Turnstile;
use crate::{Error, schema};
use cell::{Cell, Row};
pub use events::{NewEvent, StoredEvent};
pub use instances::{Family, NewInstance, Record, Share, Status};

const CACHED_STATEMENTS: usize = 64;
const CACHE_KIB: i64 = 32 << 10;

/// One connection.
pub struct Ledger {
    connection: Connection,
    turnstile: Turnstile,
    file: PathBuf,
    seen_version: i64,
}

/// A transaction. If it is dropped, its ledger must be too.
pub struct Entries<'a> {
    ledger: &'a Ledger,
    changes_before: u64,
}

impl Ledger {
    /// One that is gone when it is dropped.
    pub fn temporary() -> Result<Self, Error> {
        Self::open(None)
    }

    pub(crate) fn open(file: Option<&Path>) -> Result<Self, Error> {
        let connection = schema::open(file.unwrap_or(Path::new("")))?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let name = file.unwrap_or(Path::new("the temporary folder")).into();
        let ledger = Self { connection, turnstile: Turnstile::beside(file)?, file: name, seen_version: 0 };
        ledger.checked(ledger.connection.pragma_update(None, "cache_size", -CACHE_KIB))?;
        Ok(ledger)
    }

    /// Whether another connection has committed since the last call.
    pub fn has_news(&mut self) -> Result<bool, Error> {
        let version =
            self.checked(self.connection.pragma_query_value(None, "data_version", |row| row.get(0)))?;
        Ok(std::mem::replace(&mut self.seen_version, version) != version)
    }

    /// Waits for other writers.
    pub fn begin(&mut self) -> Result<Entries<'_>, Error> {
        let entries = Entries { changes_before: self.connection.total_changes(), ledger: self };
        self.turnstile.pass(|| entries.run("BEGIN IMMEDIATE", &[]))?;
        Ok(entries)
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T, Error> {
        result.map_err(|error| Error::about(&self.file, error))
    }
}

impl Entries<'_> {
    /// Returns once all is on the disk, and says whether anything has changed.
    pub fn commit(self) -> Result<bool, Error> {
        let has_changes = self.ledger.connection.total_changes() != self.changes_before;
        crash_point(has_changes);
        self.run("COMMIT", &[])?;
        crash_point(has_changes);
        Ok(has_changes)
    }

    /// Gives the number of rows that it has changed.
    fn run(&self, sql: &str, cells: &[Cell<'_>]) -> Result<usize, Error> {
        let statement = self.ledger.connection.prepare_cached(sql);
        self.ledger.checked(statement.and_then(|mut statement| statement.execute(params_from_iter(cells))))
    }

    /// Gives the number of the new row, unless it was there already.
    fn insert(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        Ok((self.run(sql, cells)? > 0).then(|| self.ledger.connection.last_insert_rowid()))
    }

    fn rows<T>(
        &self,
        sql: &str,
        cells: &[Cell<'_>],
        read: impl Fn(&mut Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        let rows = self.ledger.connection.prepare_cached(sql).and_then(|mut statement| {
            statement.query_map(params_from_iter(cells), |row| Ok(read(&mut Row::new(row))))?.collect()
        });
        self.ledger.checked(rows)
    }

    /// The first value of the first row, unless there is none or it is null.
    fn number(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        Ok(self.rows(sql, cells, |row| row.optional_number())?.into_iter().next().flatten())
    }
}

fn crash_point(counts: bool) {
    if cfg!(feature = "crash-points") && counts {
        static PASSED: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let point = PASSED.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1;
        if std::env::var("FLYBALL_CRASH_AT").is_ok_and(|chosen| chosen == point.to_string()) {
            std::process::abort();
        }
    }
}
