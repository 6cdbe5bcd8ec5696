use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use flyball_sql::Address;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use super::{Cell, Columns, Refusal};
use crate::schema;

/// A node that has not been heard of for this long has lost all that it held.
pub(crate) const LEASE: Duration = Duration::from_secs(10);
/// The server's time, since the nodes' clocks may differ.
pub(crate) const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

/// Advisory locks of this database and schema.
const SET_UP: &str = "pg_advisory_xact_lock(hashtext('flyball set-up'), 0)";
const LEDGER: &str = "pg_advisory_xact_lock(hashtext('flyball ledger'), hashtext(current_schema()))";

pub(crate) struct Postgres {
    client: Client,
    runtime: Runtime,
    prepared: RefCell<HashMap<String, Statement>>,
}

impl Postgres {
    pub(super) fn open(address: &Address) -> Result<Self, Refusal> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime
            .block_on(address.connect_to_postgres())
            .ok_or("give a folder, or a `postgres://` address")??;
        let this = Self { client, runtime, prepared: RefCell::default() };
        // A node that freezes in a transaction must not keep the others waiting for longer than its lease.
        this.script(&format!(
            "SET idle_in_transaction_session_timeout = {}; BEGIN; SELECT {SET_UP}",
            LEASE.as_millis()
        ))?;
        if this.script("SELECT 1 FROM pg_settings WHERE name = 'search_path' AND source = 'client'")? == 0 {
            this.script("SET search_path = flyball")?;
        }
        if this.script("SELECT 1 WHERE current_schema() IS NULL")? > 0 {
            this.script("DO $$ BEGIN EXECUTE 'CREATE SCHEMA ' || split_part(current_setting('search_path'), ',', 1); END $$")?;
        }
        if this.script("SELECT 1 WHERE to_regclass('format') IS NULL")? > 0 {
            this.script("CREATE TABLE format AS SELECT 0::bigint AS version; CREATE SEQUENCE commits; CREATE SEQUENCE bid_numbers")?;
        }
        let version = this
            .rows("SELECT version FROM format", &[], |row| row.number(0))?
            .pop()
            .flatten()
            .unwrap_or_default();
        for script in schema::missing(version)? {
            this.script(&format!(
                "{}; UPDATE format SET version = version + 1",
                schema::for_postgres(script)
            ))?;
        }
        this.script("COMMIT")?;
        Ok(this)
    }

    /// Holding the node's row is the fence: it cannot be declared dead during the transaction, nor begin one after.
    pub(super) fn begin(&self, node: i64, is_exclusive: bool) -> Result<(), Refusal> {
        let lock = if is_exclusive { LEDGER } else { "1" };
        if self
            .script(&format!("BEGIN; SELECT {lock}; SELECT 1 FROM nodes WHERE node = {node} FOR KEY SHARE"))?
            < 2
        {
            return Err(format!("this process was not heard of for {LEASE:?}, so others have taken over its work; start it again").into());
        }
        Ok(())
    }

    pub(super) fn commit(&self, is_news: bool) -> Result<(), Refusal> {
        self.script(if is_news { "SELECT nextval('commits'); COMMIT" } else { "COMMIT" }).map(drop)
    }

    /// Gives the number of rows that its statements have returned.
    fn script(&self, sql: &str) -> Result<usize, Refusal> {
        let messages = self.wait(self.client.simple_query(sql))?;
        Ok(messages.iter().filter(|message| matches!(message, SimpleQueryMessage::Row(_))).count())
    }

    pub(super) fn run(&self, sql: &str, cells: &[Cell<'_>]) -> Result<usize, Refusal> {
        Ok(self.wait(self.client.execute_raw(&self.statement(sql, cells)?, cells.iter().map(value)))?
            as usize)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        cells: &[Cell<'_>],
        read: impl Fn(&dyn Columns) -> T,
    ) -> Result<Vec<T>, Refusal> {
        let values: Vec<_> = cells.iter().map(value).collect();
        let values: Vec<_> = values.iter().map(|value| &**value as _).collect();
        Ok(self
            .wait(self.client.query(&self.statement(sql, cells)?, &values))?
            .iter()
            .map(|row| read(row))
            .collect())
    }

    fn statement(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Statement, Refusal> {
        if let Some(statement) = self.prepared.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let types = Vec::from_iter(
            cells.iter().map(|cell| if matches!(cell, Cell::Text(_)) { Type::TEXT } else { Type::INT8 }),
        );
        let statement = self.wait(self.client.prepare_typed(&sql.replace('?', "$"), &types))?;
        Ok(self.prepared.borrow_mut().entry(sql.into()).or_insert(statement).clone())
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, Refusal> {
        self.runtime.block_on(call).map_err(|error| flyball_sql::Error::from(error).into())
    }
}

fn value(cell: &Cell<'_>) -> Box<dyn ToSql + Sync> {
    match *cell {
        Cell::Number(number) => Box::new(number),
        // PostgreSQL's text cannot hold the character 0, which JSON has escaped and only a name could have.
        Cell::Text(text) => Box::new(text.map(|text| text.replace('\0', "\\u0000"))),
    }
}

impl Columns for tokio_postgres::Row {
    fn number(&self, position: usize) -> Option<i64> {
        self.try_get(position).ok()
    }

    fn text(&self, position: usize) -> Option<String> {
        self.try_get(position).ok()
    }
}
