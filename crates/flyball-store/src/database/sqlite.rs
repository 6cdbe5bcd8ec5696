use std::fs::File;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Assign;
use rusqlite::{Connection, ToSql, params_from_iter};

use super::{Cell, Columns, Refusal};
use crate::schema;

/// "Flyb", so that another program's database is never taken for state.
const APPLICATION_ID: i64 = 0x466C_7962;
/// How long another process may keep this one waiting.
const PATIENCE: Duration = Duration::from_secs(60);
const CACHED_STATEMENTS: usize = 64;
const CACHE_KIB: i64 = 32 << 10;

pub(super) struct Sqlite {
    connection: Connection,
    /// Writers poll for their turn, so a busy one could shut out the others for good. One that polls holds this lock,
    /// which keeps the busy one from starting again.
    turnstile: Option<File>,
}

impl Sqlite {
    pub fn open(file: Option<&Path>) -> Result<Self, Refusal> {
        let mut this = Self { connection: Connection::open(file.unwrap_or(Path::new("")))?, turnstile: None };
        this.connection.busy_timeout(PATIENCE)?;
        this.connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Looking first means that state which is current or refused needs no write.
        let is_behind = !this.missing()?.is_empty();
        this.turnstile = file.map(|file| File::create(file.with_extension("turn"))).transpose()?;
        // Both in one turn: SQLite refuses the switch to WAL, without waiting, while another process migrates.
        this.in_turn(|| {
            if is_behind {
                this.migrate()?;
            }
            this.connection.pragma_update(None, "journal_mode", "WAL").map_err(Refusal::from)
        })?;
        this.connection.pragma_update(None, "synchronous", "FULL")?;
        this.connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        Ok(this)
    }

    fn missing(&self) -> Result<&'static [&'static str], Refusal> {
        let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (application, version, tables): (i64, i64, i64) =
            self.connection.query_row(facts, [], |row| row.try_into())?;
        if application != APPLICATION_ID && tables > 0 {
            return Err("it is another program's database; give `--state` another folder".into());
        }
        Ok(schema::missing(version)?)
    }

    fn migrate(&self) -> Result<(), Refusal> {
        self.run("BEGIN IMMEDIATE", &[])?;
        self.missing()?.iter().try_for_each(|script| self.connection.execute_batch(script))?;
        self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        self.connection.pragma_update(None, "user_version", schema::LATEST)?;
        self.run("COMMIT", &[]).map(drop)
    }

    /// SQLite's own locks keep the data safe, so `work` is done even if this one fails.
    fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let _ = self.turnstile.as_ref().map(File::lock);
        let result = work();
        let _ = self.turnstile.as_ref().map(File::unlock);
        result
    }

    pub fn begin(&self) -> Result<(), Refusal> {
        self.in_turn(|| self.run("BEGIN IMMEDIATE", &[])).map(drop)
    }

    pub fn run(&self, sql: &str, cells: &[Cell<'_>]) -> Result<usize, Refusal> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(cells))?)
    }

    pub fn last_number(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        cells: &[Cell<'_>],
        read: impl Fn(&dyn Columns) -> T,
    ) -> Result<Vec<T>, Refusal> {
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement.query_map(params_from_iter(cells), |row| Ok(read(row)))?.collect::<Result<_, _>>()?)
    }
}

impl ToSql for Cell<'_> {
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
