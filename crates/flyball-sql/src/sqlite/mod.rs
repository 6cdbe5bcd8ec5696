//! SQLite. Each call runs on one of tokio's threads for blocking work, so there is at most one a connection.

mod connect;
mod errors;
mod query;
mod rounding;
mod types;
mod write;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use connect::Connector;
pub(crate) use errors::busy;
use flyball_json::Value;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::task::spawn_blocking;

use crate::sink::RowSink;
use crate::table::{Batch, Layout, Table};
use crate::text::Statement;
use crate::{Error, Kind};

pub(crate) struct Driver {
    connection: Arc<Mutex<Connection>>,
    /// Stops the statement that is running or waiting for a lock, and all later ones.
    cancelled: Arc<AtomicBool>,
    pub in_transaction: bool,
    /// Keeps the file of `:memory:` from being removed.
    _connector: Arc<Connector>,
}

impl Driver {
    async fn work<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = self.connection.clone();
        let cancelled = self.cancelled.clone();
        let done = spawn_blocking(move || {
            let mut connection = connection.lock();
            if cancelled.load(Ordering::Relaxed) {
                return None;
            }
            let result = job(&mut connection);
            Some((result, !connection.is_autocommit()))
        });
        let Ok(Some((result, in_transaction))) = done.await else { return Err(stopped()) };
        self.in_transaction = in_transaction;
        result
    }

    pub async fn control(&mut self, sql: &str) -> Result<(), Error> {
        let sql = sql.to_owned();
        self.work(move |connection| Ok(connection.execute_batch(&sql)?)).await
    }

    pub async fn ping(&mut self) -> Result<(), Error> {
        Ok(())
    }

    pub async fn run(
        &mut self,
        statement: &Statement,
        sink: &mut RowSink,
        _in_transaction: bool,
    ) -> Result<(), Error> {
        let statement = statement.clone();
        let mut moved_sink = std::mem::take(sink);
        *sink = self
            .work(move |connection| query::run(connection, &statement, &mut moved_sink).map(|()| moved_sink))
            .await?;
        Ok(())
    }

    pub async fn layout(&mut self, table: &Table) -> Result<Layout, Error> {
        let table = table.clone();
        self.work(move |connection| write::layout(connection, &table)).await
    }

    pub async fn insert(&mut self, batch: &Arc<Batch>, rows: Range<usize>) -> Result<(), Error> {
        let batch = batch.clone();
        let cancelled = self.cancelled.clone();
        self.work(move |connection| write::insert(connection, &batch, &batch.rows[rows], &cancelled)).await
    }

    /// Numbers sort before all text.
    pub async fn lowest(&mut self, _statement: &Statement, _column: &str) -> Result<Value, Error> {
        Ok(i64::MIN.into())
    }

    pub async fn holds_bytes(&mut self, _statement: &Statement, _column: &str) -> Result<bool, Error> {
        Ok(false)
    }

    /// Waits for the statement to stop. Closing the connection then rolls back.
    pub async fn close(self) {
        self.cancelled.store(true, Ordering::Relaxed);
        let _ = spawn_blocking(move || {
            drop(self.connection.lock());
            drop(self);
        })
        .await;
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

fn stopped() -> Error {
    Error::new(Kind::Query, "the statement was stopped").fatal()
}
