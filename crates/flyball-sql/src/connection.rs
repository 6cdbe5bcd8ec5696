//! One connection, over whichever driver it has. A call that is dropped half-way leaves it marked as running.

use std::ops::Range;
use std::sync::Arc;

use flyball_json::Value;

use crate::address::Target;
#[cfg(feature = "mysql")]
use crate::mysql;
#[cfg(feature = "postgres")]
use crate::postgres;
use crate::sink::RowSink;
use crate::table::{Batch, Layout, Table};
use crate::text::{Dialect, Script, Statement};
use crate::{Address, Error, Kind, LOCK_TIMEOUT, sqlite};

/// What opens connections to one database.
pub(crate) enum Connector {
    Sqlite(Arc<sqlite::Connector>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<postgres::Connector>),
    #[cfg(feature = "mysql")]
    Mysql(Arc<mysql::Connector>),
}

impl Connector {
    pub fn new(address: &Address) -> Self {
        match address.target.clone() {
            Target::Sqlite(path) => Self::Sqlite(Arc::new(sqlite::Connector::new(path))),
            #[cfg(feature = "postgres")]
            Target::Postgres(server) => Self::Postgres(Arc::new(postgres::Connector::new(server))),
            #[cfg(feature = "mysql")]
            Target::Mysql(server) => Self::Mysql(Arc::new(mysql::Connector::new(server))),
        }
    }

    pub async fn connect(&self) -> Result<Connection, Error> {
        let (dialect, driver) = match self {
            Self::Sqlite(it) => (Dialect::Sqlite, Driver::Sqlite(it.connect().await?)),
            #[cfg(feature = "postgres")]
            Self::Postgres(it) => {
                (Dialect::Postgres, Driver::Postgres(Box::new(Box::pin(it.connect()).await?)))
            }
            #[cfg(feature = "mysql")]
            Self::Mysql(it) => (Dialect::Mysql, Driver::Mysql(Box::new(Box::pin(it.connect()).await?))),
        };
        Ok(Connection { dialect, driver, state: State::Ready, in_transaction: false })
    }
}

enum Driver {
    Sqlite(sqlite::Driver),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Driver>),
    #[cfg(feature = "mysql")]
    Mysql(Box<mysql::Driver>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Ready,
    /// Also after the future of a call was dropped.
    Running,
    Broken,
}

/// A connection that knows whether it is fit to be used again.
pub(crate) struct Connection {
    pub dialect: Dialect,
    driver: Driver,
    pub state: State,
    pub in_transaction: bool,
}

/// Awaits the same call on whichever driver there is, and tracks the state.
macro_rules! call {
    ($connection:ident.$method:ident($($argument:expr),*)) => {{
        $connection.state = State::Running;
        let result = match &mut $connection.driver {
            Driver::Sqlite(driver) => driver.$method($($argument),*).await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(driver) => Box::pin(driver.$method($($argument),*)).await,
            #[cfg(feature = "mysql")]
            Driver::Mysql(driver) => Box::pin(driver.$method($($argument),*)).await,
        };
        $connection.state = match &result {
            Err(error) if error.is_fatal() => State::Broken,
            Err(error) if error.kind() == Kind::TooLarge => State::Running,
            _ => State::Ready,
        };
        result
    }};
}

impl Connection {
    /// Runs statements of our own that give no rows.
    pub async fn control(&mut self, sql: &str) -> Result<(), Error> {
        call!(self.control(sql))
    }

    pub async fn run(&mut self, statement: &Statement, sink: &mut RowSink) -> Result<(), Error> {
        let in_transaction = self.in_transaction;
        call!(self.run(statement, sink, in_transaction))
    }

    /// Leaves the rows of the last statement in `sink`.
    pub async fn run_script(&mut self, script: &Script, sink: &mut RowSink) -> Result<(), Error> {
        let Some((last, earlier)) = script.0.split_last() else { return Ok(()) };
        for statement in earlier {
            self.run(statement, &mut RowSink::default()).await?;
            self.in_transaction = statement.opens_transaction().unwrap_or(self.in_transaction);
        }
        self.run(last, sink).await?;
        self.in_transaction = last.opens_transaction().unwrap_or(self.in_transaction);
        Ok(())
    }

    pub async fn layout(&mut self, table: &Table) -> Result<Layout, Error> {
        call!(self.layout(table))
    }

    /// After an error, some of the rows may have been written.
    pub async fn insert(&mut self, batch: &Arc<Batch>, rows: Range<usize>) -> Result<(), Error> {
        call!(self.insert(batch, rows))
    }

    /// A value for the `$1` of `statement` that is below all that `column` can hold.
    pub async fn lowest(&mut self, statement: &Statement, column: &str) -> Result<Value, Error> {
        call!(self.lowest(statement, column))
    }

    /// Whether `column` holds bytes that would be compared with the letters of their base64, as only MySQL's are.
    pub async fn holds_bytes(&mut self, statement: &Statement, column: &str) -> Result<bool, Error> {
        call!(self.holds_bytes(statement, column))
    }

    pub async fn ping(&mut self) -> Result<(), Error> {
        call!(self.ping())
    }

    pub async fn begin(&mut self, serializable: bool) -> Result<(), Error> {
        let level = if serializable { "isolation level serializable" } else { "" };
        let sql = match self.dialect {
            Dialect::Sqlite => "begin immediate".into(),
            Dialect::Postgres => {
                format!("begin {level}; set local lock_timeout = {}", LOCK_TIMEOUT.as_millis())
            }
            Dialect::Mysql if serializable => format!("set transaction {level}; start transaction"),
            Dialect::Mysql => "start transaction".into(),
        };
        // A standby of PostgreSQL has no serializable transactions.
        self.control(&sql).await.map_err(|error| {
            let is_unsupported = error.kind() == Kind::Query;
            error.hinting_read_only(is_unsupported)
        })?;
        self.in_transaction = true;
        Ok(())
    }

    /// After an error the transaction may still be open.
    pub async fn commit(&mut self) -> Result<(), Error> {
        self.control("commit").await.map_err(Error::while_committing)?;
        self.in_transaction = false;
        Ok(())
    }

    /// If this fails the connection is broken, and closing it rolls back.
    pub async fn rollback(&mut self) {
        self.in_transaction &= !self.has_rolled_back();
        if self.state == State::Ready && self.in_transaction && self.control("rollback").await.is_err() {
            self.state = State::Broken;
        }
        self.in_transaction = false;
    }

    /// Whether SQLite has ended the transaction by itself, as a trigger or a conflict clause can have it do.
    pub fn has_rolled_back(&self) -> bool {
        self.in_transaction && self.dialect == Dialect::Sqlite && self.reports_transaction() == Some(false)
    }

    /// Whether the database says that a transaction is open, if it has said.
    pub fn reports_transaction(&self) -> Option<bool> {
        match &self.driver {
            Driver::Sqlite(driver) => Some(driver.in_transaction),
            #[cfg(feature = "postgres")]
            Driver::Postgres(_) => None,
            #[cfg(feature = "mysql")]
            Driver::Mysql(driver) => driver.in_transaction(),
        }
    }

    /// Also stops the statement that is running, if any.
    pub async fn close(self) {
        match self.driver {
            Driver::Sqlite(driver) => driver.close().await,
            #[cfg(feature = "postgres")]
            Driver::Postgres(driver) => driver.close(self.state == State::Running).await,
            #[cfg(feature = "mysql")]
            Driver::Mysql(driver) => driver.close(self.state == State::Running).await,
        }
    }
}
