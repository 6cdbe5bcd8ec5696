//! The tables of workflows. Every transaction has them all to itself, so any process may change any row.

mod events;
mod instances;
mod notices;

use std::cell::Cell;

use crate::Error;
use crate::crash_point::crash_point;
use crate::database::{Database, Location, Param, Row};
pub use events::{NewEvent, StoredEvent};
pub use instances::{InstanceInfo, InstanceRow, InstanceSet, RootId, Status, Subscriptions};

/// One connection.
pub struct WorkflowStore {
    database: Database,
    node: i64,
    seen_version: Option<i64>,
}

/// A transaction. If it is dropped, its [`WorkflowStore`] must be too.
pub struct WorkflowTransaction<'a> {
    database: &'a Database,
    /// The id of this process, which marks the rows that it is working on.
    pub node: i64,
    has_changes: Cell<bool>,
}

impl WorkflowStore {
    /// One that is gone when it is dropped.
    pub fn temporary() -> Result<Self, Error> {
        Self::open(&Location::Temporary, 1)
    }

    pub(crate) fn open(location: &Location, node: i64) -> Result<Self, Error> {
        Ok(Self { database: Database::open(location)?, node, seen_version: None })
    }

    /// Whether other processes may run the same instances.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Whether another connection may have committed since the last call.
    pub fn has_changed(&mut self) -> Result<bool, Error> {
        let version = self.database.data_version()?;
        let has_changed = version != self.seen_version;
        self.seen_version = version;
        Ok(has_changed)
    }

    /// Waits for other writers.
    pub fn begin(&mut self) -> Result<WorkflowTransaction<'_>, Error> {
        self.database.begin_exclusive(self.node)?;
        Ok(WorkflowTransaction { database: &self.database, node: self.node, has_changes: false.into() })
    }
}

impl WorkflowTransaction<'_> {
    /// Returns once all is on the disk, and says whether anything has changed.
    pub fn commit(self) -> Result<bool, Error> {
        if !self.has_changes.get() {
            self.database.commit()?;
            return Ok(false);
        }
        crash_point();
        self.database.commit_and_notify()?;
        crash_point();
        Ok(true)
    }

    fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<usize, Error> {
        let rows = self.database.execute(sql, params)?;
        if rows > 0 {
            self.has_changes.set(true);
        }
        Ok(rows)
    }

    fn insert(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        let number = self.database.insert(sql, params)?;
        if number.is_some() {
            self.has_changes.set(true);
        }
        Ok(number)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        self.database.rows(sql, params, read)
    }

    fn number(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        self.database.number(sql, params)
    }
}
