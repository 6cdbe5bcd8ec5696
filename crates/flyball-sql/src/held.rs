//! The connection of an open transaction, which its sessions and savepoints take turns on.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::connection::{Connection, State};
use crate::pool::Lease;
use crate::{Error, Kind};

/// The transaction or one of its savepoints. Numbers are not used twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Level(u64);

impl Level {
    pub const OUTERMOST: Self = Self(0);

    pub fn savepoint(self) -> String {
        format!("savepoint flyball_{}", self.0)
    }
}

pub(crate) struct Held {
    queue: tokio::sync::Mutex<()>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Absent during a turn, and once the transaction is over.
    lease: Option<Lease>,
    /// From the outermost in.
    open: Vec<Level>,
    levels_made: u64,
    /// A savepoint to roll back to before anything else is done.
    abandoned: Option<Level>,
    /// A failure that lasts until the innermost level is rolled back.
    failure: Option<Error>,
    doom: Option<Error>,
}

impl Held {
    pub fn new(lease: Lease) -> Arc<Self> {
        let ledger = Ledger { lease: Some(lease), open: vec![Level::OUTERMOST], ..Ledger::default() };
        Arc::new(Self { queue: tokio::sync::Mutex::default(), ledger: Mutex::new(ledger) })
    }

    pub fn doom(&self) -> Option<Error> {
        self.ledger.lock().doom.clone()
    }

    pub async fn turn(&self, level: Level) -> Result<Turn<'_>, Error> {
        let place = self.queue.lock().await;
        let (lease, abandoned) = {
            let mut ledger = self.ledger.lock();
            if let Some(error) = ledger.doom.as_ref().or(ledger.failure.as_ref()) {
                return Err(error.clone());
            }
            let is_open = ledger.open.contains(&level);
            let lease = ledger.lease.take_if(|_| is_open);
            (
                lease.ok_or_else(|| Error::new(Kind::Query, "the transaction has ended"))?,
                ledger.abandoned.take(),
            )
        };
        let mut turn = Turn { lease, watch: Watch { held: self, ended: false }, _place: place };
        if let Some(savepoint) = abandoned.map(Level::savepoint)
            && let Err(error) =
                turn.lease.control(&format!("rollback to {savepoint}; release {savepoint}")).await
        {
            return turn.end(Err(error.fatal()), false);
        }
        Ok(turn)
    }

    pub async fn open_inside(&self, outer: Level) -> Result<Level, Error> {
        let mut turn = self.turn(outer).await?;
        let level = {
            let mut ledger = self.ledger.lock();
            ledger.levels_made += 1;
            Level(ledger.levels_made)
        };
        let result = turn.lease.control(&level.savepoint()).await;
        let mut ledger = self.ledger.lock();
        if result.is_ok() && ledger.open.contains(&outer) {
            ledger.open.push(level);
        }
        drop(ledger);
        turn.end(result.map(|()| level), false)
    }

    /// Closes `level` and those inside it, and keeps their changes.
    pub fn close(&self, level: Level) {
        self.ledger.lock().open.retain(|open| open.0 < level.0);
    }

    /// Closes `level`, if it is open, and has it rolled back. For the outermost, dropping the lease does that.
    pub fn abandon(&self, level: Level) -> Option<Lease> {
        let mut ledger = self.ledger.lock();
        let depth = ledger.open.iter().position(|open| *open == level)?;
        ledger.open.truncate(depth);
        (ledger.abandoned, ledger.failure) = (Some(level), None);
        ledger.lease.take_if(|_| depth == 0)
    }
}

/// Sole use of the connection. Dropping it without [`Turn::end`] dooms the transaction.
pub(crate) struct Turn<'a> {
    lease: Lease,
    watch: Watch<'a>,
    _place: tokio::sync::MutexGuard<'a, ()>,
}

impl Turn<'_> {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.lease
    }

    /// Notes what `result` means for the transaction. `was_undone` says that a failure left no trace.
    pub fn end<T>(mut self, mut result: Result<T, Error>, was_undone: bool) -> Result<T, Error> {
        self.watch.ended = true;
        let vanished = self.lease.in_transaction && self.lease.reports_transaction() == Some(false);
        if vanished && result.is_ok() {
            result = Err(Error::new(Kind::Query, "the statement ended the transaction that it was run in"));
        }
        let is_usable = !vanished && self.lease.state == State::Ready;
        let mut ledger = self.watch.held.ledger.lock();
        match &result {
            Err(error) if !is_usable || error.is_fatal() || error.kind() == Kind::Conflict => {
                ledger.doom = Some(error.clone());
            }
            // A level that was abandoned meanwhile takes its failure with it.
            Err(error) if !was_undone && ledger.abandoned.is_none() => ledger.failure = Some(error.clone()),
            _ => {}
        }
        if ledger.doom.is_none() && !ledger.open.is_empty() {
            ledger.lease = Some(self.lease);
        }
        result
    }
}

struct Watch<'a> {
    held: &'a Held,
    ended: bool,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        // Nobody knows how far the statement got, so going on could do its work twice or by half.
        if !self.ended {
            let message = "the transaction was rolled back because one of its statements was cancelled";
            self.held.ledger.lock().doom = Some(Error::new(Kind::Cancelled, message));
        }
    }
}
