//! The tables of workflows. Every transaction has them all to itself, so any process may change any row.

mod events;
mod instances;
mod notices;

use crate::Error;
use crate::database::{Cell, Database, Place, Row};
pub use events::{NewEvent, StoredEvent};
pub use instances::{Family, NewInstance, Record, Share, Status};

/// One connection.
pub struct WorkflowStore {
    database: Database,
    node: i64,
    seen_version: Option<i64>,
}

/// A transaction. If it is dropped, its ledger must be too.
pub struct WorkflowTransaction<'a> {
    database: &'a Database,
    /// Marks what this process has in hand.
    pub node: i64,
    has_changes: std::cell::Cell<bool>,
}

impl WorkflowStore {
    /// One that is gone when it is dropped.
    pub fn temporary() -> Result<Self, Error> {
        Self::open(&Place::Temporary, 1)
    }

    pub(crate) fn open(place: &Place, node: i64) -> Result<Self, Error> {
        Ok(Self { database: Database::open(place)?, node, seen_version: None })
    }

    /// Whether other processes may run the same instances.
    pub fn is_shared(&self) -> bool {
        self.database.postgres().is_some()
    }

    /// Whether another connection may have committed since the last call.
    pub fn has_news(&mut self) -> Result<bool, Error> {
        let version = self.database.version()?;
        Ok(std::mem::replace(&mut self.seen_version, version) != version)
    }

    /// Waits for other writers.
    pub fn begin(&mut self) -> Result<WorkflowTransaction<'_>, Error> {
        self.database.begin(self.node, true)?;
        Ok(WorkflowTransaction { database: &self.database, node: self.node, has_changes: false.into() })
    }
}

impl WorkflowTransaction<'_> {
    /// Returns once all is on the disk, and says whether anything has changed.
    pub fn commit(self) -> Result<bool, Error> {
        let has_changes = self.has_changes.get();
        crash_point(has_changes);
        self.database.commit(has_changes)?;
        crash_point(has_changes);
        Ok(has_changes)
    }

    fn run(&self, sql: &str, cells: &[Cell<'_>]) -> Result<usize, Error> {
        self.database.run(sql, cells).inspect(|&rows| self.has_changes.update(|before| before || rows > 0))
    }

    fn insert(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        self.database
            .insert(sql, cells)
            .inspect(|number| self.has_changes.update(|before| before || number.is_some()))
    }

    fn rows<T>(
        &self,
        sql: &str,
        cells: &[Cell<'_>],
        read: impl Fn(&mut Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        self.database.rows(sql, cells, read)
    }

    fn number(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        self.database.number(sql, cells)
    }
}

pub(crate) fn crash_point(counts: bool) {
    if cfg!(feature = "crash-points") && counts {
        static PASSED: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let point = PASSED.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1;
        if std::env::var("FLYBALL_CRASH_AT").is_ok_and(|chosen| chosen == point.to_string()) {
            std::process::abort();
        }
    }
}
