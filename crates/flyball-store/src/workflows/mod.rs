//! The tables of workflows. Every transaction has them all to itself, so any process may change any row.

mod array;
mod connection;
mod creation;
mod events;
mod instances;
mod notices;
mod pending;
mod retention;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::Error;
use crate::cluster::Cluster;
use crate::crash_point::crash_point;
use crate::database::{Database, Location, Param, Row, params};
use connection::Connection;
pub use events::{NewEvent, StoredEvent};
pub use instances::{InstanceInfo, InstanceRow, InstanceSet, RootId, Status, Subscriptions};
use pending::PendingWrites;

/// One connection.
pub struct WorkflowStore {
    connection: Connection,
    node: i64,
    /// The ids that this process has had before `node`, and that rows may still be marked with.
    earlier_nodes: Vec<i64>,
    seen_version: Option<i64>,
}

/// A transaction. If it is dropped, its [`WorkflowStore`] must be too, or else [reconnect](WorkflowStore::reconnect).
pub struct WorkflowTransaction<'a> {
    store: &'a mut WorkflowStore,
    /// The id of this process, which marks the rows that it is working on.
    pub node: i64,
    has_changes: Cell<bool>,
    pending: RefCell<PendingWrites>,
    /// The rows that have been [read ahead](Self::read_ahead) and have not changed since, by their numbers.
    rows_ahead: RefCell<HashMap<i64, InstanceRow>>,
    /// The numbers of the definitions that it has looked up, by their hashes.
    definitions: RefCell<HashMap<String, i64>>,
}

impl WorkflowStore {
    /// One that is gone when it is dropped.
    pub fn temporary() -> Result<Self, Error> {
        Self::open(&Location::Temporary, 1, None)
    }

    pub(crate) fn open(location: &Location, node: i64, cluster: Option<Cluster>) -> Result<Self, Error> {
        let connection = Connection::open(location, cluster)?;
        let node = connection.node()?.unwrap_or(node);
        Ok(Self { connection, node, earlier_nodes: Vec::new(), seen_version: None })
    }

    /// Whether other processes may run the same instances.
    pub fn is_shared(&self) -> bool {
        self.connection.database.is_shared()
    }

    /// Whether another connection may have committed since the last call.
    pub fn has_changed(&mut self) -> Result<bool, Error> {
        let version = self.connection.database.data_version()?;
        let has_changed = version != self.seen_version;
        self.seen_version = version;
        Ok(has_changed)
    }

    /// Waits for other writers.
    pub fn begin(&mut self) -> Result<WorkflowTransaction<'_>, Error> {
        // This fails if the process is out of its cluster for good.
        self.connection.node()?;
        self.connection.begin(self.node)?;
        let transaction = WorkflowTransaction {
            node: self.node,
            store: self,
            has_changes: false.into(),
            pending: RefCell::default(),
            rows_ahead: RefCell::default(),
            definitions: RefCell::default(),
        };
        for &earlier in &transaction.store.earlier_nodes {
            transaction.inherit_from(earlier)?;
        }
        Ok(transaction)
    }

    /// Waits out the outage that `error` comes from, or gives the reason why it does not. The transaction that has
    /// failed is then undone, and the next call of [`Self::has_changed`] says yes.
    pub fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        self.connection.reconnect(error)?;
        self.seen_version = None;
        if let Some(node) = self.connection.node()?.filter(|&node| node != self.node) {
            self.earlier_nodes.push(std::mem::replace(&mut self.node, node));
        }
        Ok(())
    }
}

impl WorkflowTransaction<'_> {
    /// Returns once all is on the disk, and says whether anything has changed.
    pub fn commit(self) -> Result<bool, Error> {
        self.send_pending()?;
        let has_changes = self.has_changes.get();
        if has_changes {
            crash_point();
        }
        self.store.connection.commit(has_changes)?;
        if has_changes {
            crash_point();
        }
        self.store.earlier_nodes.clear();
        Ok(has_changes)
    }

    /// Keeps the calls and notices that this process had under an `earlier` id, unless others have taken them over.
    fn inherit_from(&self, earlier: i64) -> Result<(), Error> {
        self.execute("UPDATE instances SET node = ?2 WHERE node = ?1", params![earlier, self.node])?;
        self.execute("UPDATE notices SET node = ?2 WHERE node = ?1", params![earlier, self.node]).map(drop)
    }

    fn database(&self) -> &Database {
        &self.store.connection.database
    }

    /// Whether each statement costs a round trip, so that it pays to have few.
    pub fn is_batched(&self) -> bool {
        self.database().is_shared()
    }

    fn hold_back(&self, write: impl FnOnce(&mut PendingWrites)) -> Result<(), Error> {
        self.has_changes.set(true);
        write(&mut self.pending.borrow_mut());
        let is_full = self.pending.borrow().is_full();
        if is_full { self.send_pending() } else { Ok(()) }
    }

    fn send_pending(&self) -> Result<(), Error> {
        self.pending.take().send(self.database())
    }

    /// The database, once it has all the writes that `sql` could see.
    fn database_for(&self, sql: &str) -> Result<&Database, Error> {
        if self.is_batched() && self.pending.borrow().may_affect(sql) {
            self.send_pending()?;
        }
        Ok(self.database())
    }

    /// Like [`Self::execute`] for an `UPDATE` of instances, but keeps the other rows that have been read ahead.
    fn update_instances(&self, sql: &str, params: &[Param<'_>]) -> Result<(), Error> {
        if !self.is_batched() {
            return self.execute(sql, params).map(drop);
        }
        for number in self.rows(&format!("{sql} RETURNING number"), params, |row| row.number())? {
            self.has_changes.set(true);
            self.rows_ahead.borrow_mut().remove(&number);
        }
        Ok(())
    }

    fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<usize, Error> {
        let rows = self.database_for(sql)?.execute(sql, params)?;
        if rows > 0 && self.is_batched() && sql.contains("instances") && !sql.starts_with("INSERT") {
            self.rows_ahead.borrow_mut().clear();
        }
        if rows > 0 {
            self.has_changes.set(true);
        }
        Ok(rows)
    }

    fn insert(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        let number = self.database_for(sql)?.insert(sql, params)?;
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
        self.database_for(sql)?.rows(sql, params, read)
    }

    fn number(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        self.database_for(sql)?.number(sql, params)
    }
}
