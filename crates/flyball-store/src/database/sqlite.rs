//! The driver for a SQLite file. Every transaction is exclusive, and a commit is on the disk when it returns.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Assign;
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::{Columns, Param};
use crate::error::{DriverError, ErrorKind};
use crate::{private, schema};

/// "Flyb", so that another program's database is never taken for state.
const APPLICATION_ID: i64 = 0x466C_7962;
/// How long another process may keep this one waiting.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const CACHED_STATEMENTS: usize = 96;
const CACHE_KIB: i64 = 32 << 10;

pub(super) struct Sqlite {
    connection: Connection,
    /// Writers poll for SQLite's lock, so a busy one could shut out the others for good. One that polls holds this
    /// lock, which keeps the busy one from starting again.
    fairness_lock: Option<File>,
}

impl Sqlite {
    /// Without a file, the database is temporary.
    pub fn open(file: Option<&Path>, format: i64) -> Result<Self, DriverError> {
        if let Some(file) = file {
            private::create_database(file);
        }
        let connection = Connection::open(file.unwrap_or(Path::new("")))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let mut this = Self { connection, fairness_lock: None };
        // Looking first means that state which is current or refused needs no write.
        let needs_migration = !this.pending_migrations(format)?.is_empty();
        if let Some(file) = file {
            private::restrict_state(file);
            this.fairness_lock = Some(private::open_lock_file(&file.with_extension("turn"))?);
        }
        // Both under one lock: SQLite refuses the switch to WAL, without waiting, while another process migrates.
        this.with_fairness_lock(|| {
            if needs_migration {
                this.migrate(format)?;
            }
            this.connection.pragma_update(None, "journal_mode", "WAL").map_err(DriverError::from)
        })?;
        this.connection.pragma_update(None, "synchronous", "FULL")?;
        this.connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        Ok(this)
    }

    fn pending_migrations(&self, format: i64) -> Result<&'static [&'static str], DriverError> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (application, version, tables): (i64, i64, i64) =
            self.connection.query_row(sql, [], |row| row.try_into())?;
        if application != APPLICATION_ID && tables > 0 {
            let cause = "it is another program's database; give `--state` another folder";
            return Err(DriverError::new(ErrorKind::Other, cause));
        }
        schema::migrations(version, format)
    }

    fn migrate(&self, format: i64) -> Result<(), DriverError> {
        self.execute("BEGIN IMMEDIATE", &[])?;
        // Another process may have migrated it meanwhile.
        let scripts = self.pending_migrations(format)?;
        if scripts.is_empty() {
            return self.commit();
        }
        for script in scripts {
            self.connection.execute_batch(script)?;
        }
        self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        self.connection.pragma_update(None, "user_version", format)?;
        self.commit()
    }

    /// SQLite's own locks keep the data safe, so `work` is done even if this one fails.
    fn with_fairness_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(file) = &self.fairness_lock else { return work() };
        let _ = file.lock();
        let result = work();
        let _ = file.unlock();
        result
    }

    /// A file has no cluster, so there is no lease to check.
    pub fn begin(&self, _node: i64) -> Result<(), DriverError> {
        self.with_fairness_lock(|| self.execute("BEGIN IMMEDIATE", &[])).map(drop)
    }

    pub fn begin_exclusive(&self, node: i64) -> Result<(), DriverError> {
        self.begin(node)
    }

    pub fn commit(&self) -> Result<(), DriverError> {
        self.execute("COMMIT", &[]).map(drop)
    }

    /// Every commit that writes changes SQLite's `data_version`.
    pub fn commit_and_notify(&self) -> Result<(), DriverError> {
        self.commit()
    }

    pub fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<usize, DriverError> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(params))?)
    }

    pub fn insert(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, DriverError> {
        let inserted = self.execute(sql, params)?;
        Ok((inserted > 0).then(|| self.connection.last_insert_rowid()))
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&dyn Columns) -> T,
    ) -> Result<Vec<T>, DriverError> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map(params_from_iter(params), |row| Ok(read(row)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

impl From<rusqlite::Error> for DriverError {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => ErrorKind::Damaged,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => ErrorKind::InUse,
            Some(
                ErrorCode::CannotOpen
                | ErrorCode::DiskFull
                | ErrorCode::FileLockingProtocolFailed
                | ErrorCode::PermissionDenied
                | ErrorCode::ReadOnly
                | ErrorCode::SystemIoFailure,
            ) => ErrorKind::Io,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Number(number) => number.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

impl Columns for rusqlite::Row<'_> {
    fn number(&self, position: usize) -> Option<i64> {
        self.get(position).ok()
    }

    fn text(&self, position: usize) -> Option<String> {
        self.get(position).ok()
    }
}
