//! The blocking driver for PostgreSQL. A transaction begins only while its node has a lease.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use flyball_sql::{Address, Kind};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use super::backend::Backend;
use super::{Columns, EXCLUSIVE_LOCK, NODE_LEASE, Param, as_stored};
use crate::error::{DriverError, ErrorKind};
use crate::schema;

/// Other versions take this advisory lock too, so its name never changes.
const SET_UP_LOCK: &str = "pg_advisory_xact_lock(hashtext('flyball set-up'), 0)";
/// The server then frees the leases of a machine that has vanished after 20 s, and not after hours.
const KEEPALIVES: &str =
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5";
const GIVE_UP_POLL: Duration = Duration::from_millis(200);

pub(super) struct Postgres {
    client: Client,
    runtime: OwnRuntime,
    prepared: RefCell<HashMap<String, Statement>>,
    address: Address,
    format: i64,
    backend: Backend,
    /// Once a statement has had no answer, no other would.
    is_silent: Cell<bool>,
}

/// A runtime that can be dropped within a task of another, where tokio's own would panic.
struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("the runtime is there until it is dropped").block_on(future)
    }

    /// Fails if `given_up` is ready before `answer`.
    fn block_on_unless<T>(
        &self,
        answer: impl Future<Output = T>,
        given_up: impl Future<Output = ()>,
    ) -> Result<T, DriverError> {
        let (mut answer, mut given_up) = (pin!(answer), pin!(given_up));
        self.block_on(poll_fn(|context| match answer.as_mut().poll(context) {
            Poll::Pending => given_up.as_mut().poll(context).map(|()| Err(no_answer())),
            answered => answered.map(Ok),
        }))
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Postgres {
    pub fn open(
        address: &Address,
        format: i64,
        should_give_up: &dyn Fn() -> bool,
    ) -> Result<Self, DriverError> {
        let runtime = OwnRuntime(Some(Builder::new_current_thread().enable_all().build()?));
        let given_up = async {
            while !should_give_up() {
                tokio::time::sleep(GIVE_UP_POLL).await;
            }
        };
        let Some(client) = runtime.block_on_unless(address.connect_to_postgres(), given_up)? else {
            return Err(DriverError::new(ErrorKind::Other, "give a folder, or a `postgres://` address"));
        };
        let client = client?;
        let this = Self {
            backend: runtime.block_on(Backend::of(&client)),
            client,
            runtime,
            prepared: RefCell::default(),
            address: address.clone(),
            format,
            is_silent: false.into(),
        };
        // A node that freezes in a transaction must not keep the others waiting for longer than its lease.
        this.script(&format!(
            "{KEEPALIVES}; SET idle_in_transaction_session_timeout = {}; BEGIN; SELECT {SET_UP_LOCK}",
            NODE_LEASE.as_millis()
        ))?;
        this.choose_schema()?;
        this.migrate(format)?;
        this.commit()?;
        Ok(this)
    }

    pub fn reconnect(&mut self, should_give_up: &dyn Fn() -> bool) -> Result<(), DriverError> {
        let new = Self::open(&self.address, self.format, should_give_up)?;
        let old = std::mem::replace(self, new);
        self.runtime.block_on(old.backend.terminate(&self.client));
        Ok(())
    }

    /// Uses the schema that the address names, or else `flyball`, and creates it if it is missing.
    fn choose_schema(&self) -> Result<(), DriverError> {
        if self.script("SELECT 1 FROM pg_settings WHERE name = 'search_path' AND source = 'client'")? == 0 {
            self.script("SET search_path = flyball")?;
        }
        if self.script("SELECT 1 WHERE current_schema() IS NULL")? > 0 {
            self.script("DO $$ BEGIN EXECUTE 'CREATE SCHEMA ' || split_part(current_setting('search_path'), ',', 1); END $$")?;
        }
        Ok(())
    }

    fn migrate(&self, format: i64) -> Result<(), DriverError> {
        if self.script("SELECT 1 WHERE to_regclass('format') IS NULL")? > 0 {
            self.script("CREATE TABLE format AS SELECT 0::bigint AS version; CREATE SEQUENCE commits; CREATE SEQUENCE bid_numbers")?;
        }
        let version = self.number("SELECT version FROM format", &[])?.unwrap_or_default();
        for script in schema::migrations(version, format)? {
            let script = schema::for_postgres(script);
            self.script(&format!("{script}; UPDATE format SET version = version + 1"))?;
        }
        Ok(())
    }

    pub fn begin(&self, node: i64) -> Result<(), DriverError> {
        self.begin_fenced(node, "1")
    }

    pub fn begin_exclusive(&self, node: i64) -> Result<(), DriverError> {
        self.begin_fenced(node, EXCLUSIVE_LOCK)
    }

    /// Holding the node's row is the fence: it cannot be declared dead during the transaction, nor begin one after.
    fn begin_fenced(&self, node: i64, lock: &str) -> Result<(), DriverError> {
        let sql = format!("BEGIN; SELECT {lock}; SELECT 1 FROM nodes WHERE node = {node} FOR KEY SHARE");
        // One row for the lock, and one for the node.
        if self.script(&sql)? < 2 {
            self.script("ROLLBACK")?;
            let cause = "this process was not heard of for a while, so others have taken over its work";
            return Err(DriverError::new(ErrorKind::LeaseLost, cause));
        }
        Ok(())
    }

    pub fn commit(&self) -> Result<(), DriverError> {
        self.script("COMMIT").map(drop)
    }

    pub fn commit_and_notify(&self) -> Result<(), DriverError> {
        self.script("SELECT nextval('commits'); COMMIT").map(drop)
    }

    pub fn commit_and_notify_after(&self, sql: &str) -> Result<(), DriverError> {
        self.script(&format!("{sql}; SELECT nextval('commits'); COMMIT")).map(drop)
    }

    pub fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<usize, DriverError> {
        let statement = self.statement(sql, params)?;
        let changed = self.wait_for(self.client.execute_raw(&statement, params.iter().map(to_sql)))?;
        Ok(changed as usize)
    }

    pub fn insert(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, DriverError> {
        self.number(&format!("{sql} RETURNING number"), params)
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&dyn Columns) -> T,
    ) -> Result<Vec<T>, DriverError> {
        let statement = self.statement(sql, params)?;
        let values: Vec<_> = params.iter().map(to_sql).collect();
        let values: Vec<_> = values.iter().map(|value| &**value as _).collect();
        let rows = self.wait_for(self.client.query(&statement, &values))?;
        Ok(rows.iter().map(|row| read(row)).collect())
    }

    fn number(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, DriverError> {
        Ok(self.rows(sql, params, |row| row.number(0))?.pop().flatten())
    }

    /// Gives the number of rows that its statements have returned.
    fn script(&self, sql: &str) -> Result<usize, DriverError> {
        let messages = self.wait_for(self.client.simple_query(sql))?;
        Ok(messages.iter().filter(|message| matches!(message, SimpleQueryMessage::Row(_))).count())
    }

    fn statement(&self, sql: &str, params: &[Param<'_>]) -> Result<Statement, DriverError> {
        if let Some(statement) = self.prepared.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<_> = params.iter().map(sql_type).collect();
        let statement = self.wait_for(self.client.prepare_typed(&sql.replace('?', "$"), &types))?;
        self.prepared.borrow_mut().insert(sql.into(), statement.clone());
        Ok(statement)
    }

    /// Blocks until the server has answered, or it is clear that it never will.
    fn wait_for<T>(
        &self,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, DriverError> {
        if self.is_silent.get() {
            return Err(no_answer());
        }
        let answer = self.runtime.block_on_unless(answer, self.backend.falls_silent(&self.address));
        self.is_silent.set(answer.is_err());
        Ok(answer??)
    }
}

fn no_answer() -> DriverError {
    DriverError::new(ErrorKind::ConnectionLost, "the server does not answer")
}

fn sql_type(param: &Param<'_>) -> Type {
    match param {
        Param::Number(_) => Type::INT8,
        Param::Text(_) => Type::TEXT,
    }
}

fn to_sql(param: &Param<'_>) -> Box<dyn ToSql + Sync> {
    match *param {
        Param::Number(number) => Box::new(number),
        Param::Text(text) => Box::new(text.map(as_stored)),
    }
}

impl From<flyball_sql::Error> for DriverError {
    fn from(error: flyball_sql::Error) -> Self {
        let kind = match error.kind() {
            Kind::Disconnected | Kind::InDoubt => ErrorKind::ConnectionLost,
            Kind::Overloaded | Kind::Conflict => ErrorKind::Unavailable,
            _ if error.may_be_read_only() => ErrorKind::Unavailable,
            Kind::Busy => ErrorKind::InUse,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

impl From<tokio_postgres::Error> for DriverError {
    fn from(error: tokio_postgres::Error) -> Self {
        let code = error.code().cloned();
        let error = flyball_sql::Error::from(error);
        match code {
            Some(SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED) => {
                Self::new(ErrorKind::Damaged, error)
            }
            Some(SqlState::IO_ERROR) => Self::new(ErrorKind::Io, error),
            _ => error.into(),
        }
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
