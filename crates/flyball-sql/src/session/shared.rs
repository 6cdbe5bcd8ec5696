//! The connection of an open transaction, which its sessions and savepoints use one at a time, in order of arrival.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::connection::{Connection, State};
use crate::pool::PooledConnection;
use crate::{Error, Kind};

/// The transaction or one of its savepoints. Numbers are not used twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NestingLevel(u64);

impl NestingLevel {
    pub const OUTERMOST: Self = Self(0);

    pub fn savepoint(self) -> String {
        format!("savepoint flyball_{}", self.0)
    }
}

pub(super) struct SharedTransaction {
    queue: tokio::sync::Mutex<()>,
    state: Mutex<TransactionState>,
}

#[derive(Default)]
struct TransactionState {
    /// Absent while a statement has it, and once the transaction is over.
    connection: Option<PooledConnection>,
    /// From the outermost in.
    open: Vec<NestingLevel>,
    levels_made: u64,
    /// A savepoint to roll back to before anything else is done.
    abandoned: Option<NestingLevel>,
    /// A failure that lasts until the innermost level is rolled back.
    failure: Option<Error>,
    /// What has ended the whole transaction.
    abort_cause: Option<Error>,
}

impl SharedTransaction {
    pub fn new(connection: PooledConnection) -> Arc<Self> {
        let state = TransactionState {
            connection: Some(connection),
            open: vec![NestingLevel::OUTERMOST],
            ..TransactionState::default()
        };
        Arc::new(Self { queue: tokio::sync::Mutex::default(), state: Mutex::new(state) })
    }

    pub fn abort_cause(&self) -> Option<Error> {
        self.state.lock().abort_cause.clone()
    }

    pub async fn acquire(&self, level: NestingLevel) -> Result<ConnectionGuard<'_>, Error> {
        let queue_guard = self.queue.lock().await;
        let (connection, abandoned) = self.take_connection(level)?;
        let mut guard = ConnectionGuard {
            connection,
            cancel_guard: CancelGuard { shared: self, ended: false },
            _queue_guard: queue_guard,
        };
        if let Some(savepoint) = abandoned.map(NestingLevel::savepoint) {
            let sql = format!("rollback to {savepoint}; release {savepoint}");
            if let Err(error) = guard.connection.control(&sql).await {
                return guard.end(Err(error.fatal()), false);
            }
        }
        Ok(guard)
    }

    /// Also gives the savepoint to roll back to first, if there is one.
    fn take_connection(
        &self,
        level: NestingLevel,
    ) -> Result<(PooledConnection, Option<NestingLevel>), Error> {
        let mut state = self.state.lock();
        if let Some(error) = state.abort_cause.as_ref().or(state.failure.as_ref()) {
            return Err(error.clone());
        }
        let ended = || Error::new(Kind::Query, "the transaction has ended");
        if !state.open.contains(&level) {
            return Err(ended());
        }
        let connection = state.connection.take().ok_or_else(ended)?;
        Ok((connection, state.abandoned.take()))
    }

    pub async fn open_inside(&self, outer: NestingLevel) -> Result<NestingLevel, Error> {
        let mut guard = self.acquire(outer).await?;
        let level = {
            let mut state = self.state.lock();
            state.levels_made += 1;
            NestingLevel(state.levels_made)
        };
        let result = guard.connection.control(&level.savepoint()).await;
        let mut state = self.state.lock();
        if result.is_ok() && state.open.contains(&outer) {
            state.open.push(level);
        }
        drop(state);
        guard.end(result.map(|()| level), false)
    }

    /// Closes `level` and those inside it, and keeps their changes.
    pub fn close(&self, level: NestingLevel) {
        self.state.lock().open.retain(|open| open.0 < level.0);
    }

    /// Closes `level`, if it is open, and has it rolled back. For the outermost, dropping the connection does that.
    pub fn abandon(&self, level: NestingLevel) -> Option<PooledConnection> {
        let mut state = self.state.lock();
        let depth = state.open.iter().position(|open| *open == level)?;
        state.open.truncate(depth);
        state.abandoned = Some(level);
        state.failure = None;
        if depth == 0 { state.connection.take() } else { None }
    }
}

/// Sole use of the connection. Dropping it without [`ConnectionGuard::end`] aborts the transaction.
pub(super) struct ConnectionGuard<'a> {
    connection: PooledConnection,
    cancel_guard: CancelGuard<'a>,
    _queue_guard: tokio::sync::MutexGuard<'a, ()>,
}

impl ConnectionGuard<'_> {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// Notes what `result` means for the transaction. `was_undone` says that a failure left no trace.
    pub fn end<T>(mut self, mut result: Result<T, Error>, was_undone: bool) -> Result<T, Error> {
        self.cancel_guard.ended = true;
        let was_ended =
            self.connection.in_transaction && self.connection.reports_transaction() == Some(false);
        if was_ended && result.is_ok() {
            result = Err(Error::new(Kind::Query, "the statement ended the transaction that it was run in"));
        }
        let is_usable = !was_ended && self.connection.state == State::Ready;
        let mut state = self.cancel_guard.shared.state.lock();
        match &result {
            Err(error)
                if !is_usable
                    || error.is_fatal()
                    || error.kind() == Kind::Conflict
                    || error.may_be_read_only() =>
            {
                state.abort_cause = Some(error.clone());
            }
            // A level that was abandoned meanwhile takes its failure with it.
            Err(error) if !was_undone && state.abandoned.is_none() => state.failure = Some(error.clone()),
            _ => {}
        }
        if state.abort_cause.is_none() && !state.open.is_empty() {
            state.connection = Some(self.connection);
        }
        result
    }
}

/// Aborts the transaction if the future of a statement is dropped.
struct CancelGuard<'a> {
    shared: &'a SharedTransaction,
    ended: bool,
}

impl Drop for CancelGuard<'_> {
    fn drop(&mut self) {
        // Nobody knows how far the statement got, so going on could do its work twice or by half.
        if !self.ended {
            let message = "the transaction was rolled back because one of its statements was cancelled";
            self.shared.state.lock().abort_cause = Some(Error::new(Kind::Cancelled, message));
        }
    }
}
