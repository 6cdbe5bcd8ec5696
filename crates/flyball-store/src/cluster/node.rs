//! The thread that keeps this process in the table `nodes`, and has its locks and leases.
//!
//! After any failure it connects anew, and compares what it holds with what is stored before it goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Fence;
use super::leases::Leases;
use super::locks::{Grant, LockRequests};
use crate::Error;
use crate::database::{Database, Location, NODE_LEASE, NOW, params};
use crate::outage::{Backoff, OutageEvent, Outages};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How often a request that waits looks whether it has its locks.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const LEASE_MICROS: i64 = NODE_LEASE.as_micros() as i64;
/// Most of this thread's commits are polls and heartbeats, which a crash of the server may as well undo.
const SKIP_SYNC: &str = "SET synchronous_commit = off";

/// A `Sender<()>` is dropped once its command is done.
pub(super) enum Command {
    Lock { id: u64, names: Vec<String>, grant: Arc<Mutex<Grant>> },
    Unlock(u64),
    AcquireLease { key: i64, subject: String, fence: Option<Fence>, reply: Sender<bool> },
    ReleaseLease(i64, Option<Fence>, Sender<()>),
    Leave(Sender<()>),
}

pub(super) struct Node {
    database: Database,
    id: i64,
    /// The id for the other threads, once its row is committed.
    shared_id: Arc<AtomicI64>,
    outages: Arc<Outages>,
    locks: LockRequests,
    leases: Leases,
    last_heartbeat: Instant,
    /// That of the last heartbeat which has been committed.
    renewed: Arc<Mutex<Instant>>,
    last_reconnect: Option<Instant>,
}

impl Node {
    pub fn register(
        location: &Location,
        shared_id: Arc<AtomicI64>,
        outages: Arc<Outages>,
        renewed: Arc<Mutex<Instant>>,
    ) -> Result<Self, Error> {
        let id = shared_id.load(SeqCst);
        let node = Self {
            database: Database::open_at_least(location, crate::schema::READABLE)?,
            id,
            shared_id,
            outages,
            locks: LockRequests::default(),
            leases: Leases::new(id),
            last_heartbeat: Instant::now(),
            renewed,
            last_reconnect: None,
        };
        node.database.execute(SKIP_SYNC, &[])?;
        node.insert_row()?;
        Ok(node)
    }

    /// Returns when the node has left the cluster, or cannot stay in it.
    pub fn serve(&mut self, receiver: &Receiver<Command>) -> Result<(), Error> {
        loop {
            let timeout = if self.locks.has_waiting() { POLL_INTERVAL } else { HEARTBEAT_INTERVAL };
            let mut commands = match receiver.recv_timeout(timeout) {
                Err(RecvTimeoutError::Disconnected) => return self.leave(),
                first => Vec::from_iter(first),
            };
            commands.extend(receiver.try_iter());
            for command in commands {
                match command {
                    Command::Lock { id, names, grant } => self.locks.add(id, names, grant),
                    Command::Unlock(id) => self.locks.remove(id),
                    Command::AcquireLease { key, subject, fence, reply } => {
                        let is_acquired = self.retrying(|node| {
                            node.leases.acquire(&node.database, node.id, key, &subject, fence.as_ref())
                        })?;
                        let _ = reply.send(is_acquired);
                    }
                    Command::ReleaseLease(key, None, _done) => {
                        self.retrying(|node| node.leases.release(&node.database, key))?;
                    }
                    Command::ReleaseLease(key, Some(fence), _done) => {
                        self.retrying(|node| node.leases.release_revocable(&node.database, key, &fence))?;
                    }
                    Command::Leave(_done) => return self.leave(),
                }
            }
            self.retrying(Self::poll)?;
            *self.renewed.lock() = self.last_heartbeat;
        }
    }

    /// Does `work`, however many sessions that takes. An error is the end of the store.
    fn retrying<T>(&mut self, work: impl Fn(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        work(self).or_else(|error| {
            let mut backoff = Backoff::new(&self.outages);
            let result = backoff.retry(error, || {
                self.reconnect()?;
                work(self)
            });
            result.map_err(|error| self.outages.fail(error))
        })
    }

    fn poll(&mut self) -> Result<(), Error> {
        self.database.begin(self.id)?;
        if self.last_heartbeat.elapsed() >= HEARTBEAT_INTERVAL {
            self.renew()?;
            self.expire_others()?;
            self.leases.lock_again(&self.database)?;
        }
        self.locks.store(&self.database, self.id)?;
        let granted = self.locks.first_in_queue(&self.database, self.id)?;
        if granted.is_empty() {
            return self.database.commit();
        }
        // The holder works on through a crash of the server, so its rows must outlast one.
        self.database.commit_durably()?;
        for number in granted {
            self.locks.grant(number);
        }
        Ok(())
    }

    /// Goes on as the same node if nobody has removed that, and else as a new one.
    fn reconnect(&mut self) -> Result<(), Error> {
        self.database.reconnect(&self.outages)?;
        self.last_reconnect = Some(Instant::now());
        self.database.execute(SKIP_SYNC, &[])?;
        self.database.execute("BEGIN", &[])?;
        self.leases.reconcile(&self.database)?;
        self.leases.lock_again(&self.database)?;
        if !self.renew()? {
            self.id = fastrand::i64(1..);
            self.insert_row()?;
            self.leases.move_to(&self.database, self.id)?;
        }
        let lost_locks = self.locks.reconcile(&self.database, self.id)?;
        if lost_locks > 0 {
            self.outages.report(OutageEvent::LocksLost(lost_locks));
        }
        self.database.commit_durably()?;
        if self.shared_id.swap(self.id, SeqCst) != self.id {
            self.outages.report(OutageEvent::Rejoined);
        }
        Ok(())
    }

    fn insert_row(&self) -> Result<(), Error> {
        let sql = format!("INSERT INTO nodes VALUES (?1, {NOW} + ?2)");
        self.database.execute(&sql, params![self.id, LEASE_MICROS]).map(drop)
    }

    /// Says whether the node still has its row.
    fn renew(&mut self) -> Result<bool, Error> {
        self.last_heartbeat = Instant::now();
        let sql = format!("UPDATE nodes SET expires = {NOW} + ?2 WHERE node = ?1");
        Ok(self.database.execute(&sql, params![self.id, LEASE_MICROS])? > 0)
    }

    /// Removes the nodes whose time has run out, with their requests. After an outage, all first get time to come back.
    fn expire_others(&self) -> Result<(), Error> {
        if self.last_reconnect.is_some_and(|time| time.elapsed() < NODE_LEASE) {
            return Ok(());
        }
        let sql = format!(
            "DELETE FROM nodes WHERE node IN (SELECT node FROM nodes WHERE expires < {NOW} FOR UPDATE SKIP LOCKED)
             AND extract(epoch FROM pg_postmaster_start_time()) * 1000000 + ?1 < {NOW}"
        );
        self.database.execute(&sql, params![LEASE_MICROS]).map(drop)
    }

    /// It makes one attempt, since a node that fails to leave expires.
    fn leave(&mut self) -> Result<(), Error> {
        self.database.begin(self.id)?;
        self.database.execute("DELETE FROM nodes WHERE node = ?1", params![self.id])?;
        self.database.commit_and_notify()?;
        self.leases.release_all(&self.database)
    }
}
