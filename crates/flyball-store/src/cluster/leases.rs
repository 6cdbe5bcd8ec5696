//! The leases of this process.
//!
//! A lease is an advisory lock and a row of the table `leases`. The lock keeps others out, and goes with its session.
//! The row outlasts that, so it shows whether another process has had the lease meanwhile, even one that has ended.
//!
//! A *revocable* lease is only a row, and is free once its node has expired. A frozen process keeps its session, so only
//! such a lease can be taken from it. It then loses the lease's [`Fence`], and goes on with all else.

use std::collections::{HashMap, HashSet};

use super::Fence;
use crate::database::{Database, params};
use crate::{Error, ErrorKind};

pub(super) struct Leases {
    /// Stays the same when the node's id changes.
    process: i64,
    /// The key of each and what it is for, oldest first. So a server's own comes before those of its jobs.
    held: Vec<(i64, String)>,
    /// The keys of those whose lock has gone with an earlier session.
    unlocked: HashSet<i64>,
    revocable: HashMap<i64, Fence>,
    /// Until then the table is left alone, since state that is only read may lack it.
    has_had_any: bool,
}

impl Leases {
    pub fn new(process: i64) -> Self {
        Self {
            process,
            held: Vec::new(),
            unlocked: HashSet::new(),
            revocable: HashMap::new(),
            has_had_any: false,
        }
    }

    /// Says whether the lease was free. With a `fence` it is revocable.
    pub fn acquire(
        &mut self,
        database: &Database,
        node: i64,
        key: i64,
        subject: &str,
        fence: Option<&Fence>,
    ) -> Result<bool, Error> {
        // A session can take its own lock again.
        let is_own = self.keys().any(|held| held == key) || self.revocable.contains_key(&key);
        if is_own || fence.is_some_and(Fence::is_lost) || (fence.is_none() && !try_lock(database, key)?) {
            return Ok(false);
        }
        self.has_had_any = true;
        let is_acquired = self.take_row(database, node, key, fence.is_some())?;
        if !is_acquired && fence.is_none() {
            unlock(database, key)?;
        }
        match fence {
            _ if !is_acquired => {}
            Some(fence) => _ = self.revocable.insert(key, fence.clone()),
            None => self.held.push((key, subject.into())),
        }
        Ok(is_acquired)
    }

    fn take_row(&self, database: &Database, node: i64, key: i64, is_revocable: bool) -> Result<bool, Error> {
        database.begin(node)?;
        if is_revocable && !try_lock_for_transaction(database, key)? {
            database.commit()?;
            return Ok(false);
        }
        let sql = "SELECT node, revocable FROM leases WHERE key = ?1 AND process <> ?2 FOR UPDATE";
        let mut rows =
            database.rows(sql, params![key, self.process], |row| (row.number(), row.number() == 1))?;
        if let Some((holder, was_revocable)) = rows.pop() {
            if !was_revocable {
                // This waits for the holder's open transactions, and it can begin no more.
                database.execute("DELETE FROM nodes WHERE node = ?1", params![holder])?;
            } else if database.number("SELECT node FROM nodes WHERE node = ?1", params![holder])?.is_some() {
                database.commit()?;
                return Ok(false);
            }
        }
        let sql = "INSERT INTO leases VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (key) DO UPDATE SET process = ?2, node = ?3, revocable = ?4";
        database.execute(sql, params![key, self.process, node, i64::from(is_revocable)])?;
        database.commit_durably()?;
        Ok(true)
    }

    pub fn release(&mut self, database: &Database, key: i64) -> Result<(), Error> {
        self.held.retain(|(held, _)| *held != key);
        self.unlocked.remove(&key);
        // The row goes first, or the next holder would remove this node.
        self.delete_row(database, key)?;
        unlock(database, key)
    }

    /// Does nothing if it was lost, since this process may have it again under another fence.
    pub fn release_revocable(&mut self, database: &Database, key: i64, fence: &Fence) -> Result<(), Error> {
        if !self.revocable.get(&key).is_some_and(|held| held.is(fence)) {
            return Ok(());
        }
        self.revocable.remove(&key);
        self.delete_row(database, key)
    }

    pub fn release_all(&mut self, database: &Database) -> Result<(), Error> {
        for key in std::mem::take(&mut self.revocable).into_keys() {
            self.delete_row(database, key)?;
        }
        let keys = Vec::from_iter(self.keys());
        keys.into_iter().try_for_each(|key| self.release(database, key))
    }

    /// On a new session: fails if another process has had any that is not revocable, and else keeps that so for the transaction.
    pub fn reconcile(&mut self, database: &Database) -> Result<(), Error> {
        if !self.has_had_any {
            return Ok(());
        }
        let sql = "SELECT key FROM leases WHERE process = ?1 FOR UPDATE";
        let mut stored =
            HashSet::<i64>::from_iter(database.rows(sql, params![self.process], |row| row.number())?);
        for (key, subject) in &self.held {
            if !stored.remove(key) {
                let cause =
                    format!("another process has taken over {subject} while this one had no connection");
                return Err(database.error(ErrorKind::InUse, cause));
            }
        }
        for (_, fence) in self.revocable.iter().filter(|(key, _)| !stored.contains(key)) {
            fence.mark_lost();
        }
        self.revocable.retain(|_, fence| !fence.is_lost());
        stored.retain(|key| !self.revocable.contains_key(key));
        self.unlocked = self.keys().collect();
        stored.into_iter().try_for_each(|key| self.delete_row(database, key))
    }

    pub fn move_to(&self, database: &Database, node: i64) -> Result<(), Error> {
        if self.has_had_any {
            database
                .execute("UPDATE leases SET node = ?2 WHERE process = ?1", params![self.process, node])?;
        }
        Ok(())
    }

    /// Takes the locks that it lacks, as far as they are free. An earlier session of its own may still have some.
    pub fn lock_again(&mut self, database: &Database) -> Result<(), Error> {
        for key in self.unlocked.clone() {
            if try_lock(database, key)? {
                self.unlocked.remove(&key);
            }
        }
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = i64> {
        self.held.iter().map(|(key, _)| *key)
    }

    fn delete_row(&self, database: &Database, key: i64) -> Result<(), Error> {
        database
            .execute("DELETE FROM leases WHERE key = ?1 AND process = ?2", params![key, self.process])
            .map(drop)
    }
}

fn try_lock(database: &Database, key: i64) -> Result<bool, Error> {
    let sql = "SELECT pg_try_advisory_lock(?1 # hashtext(current_schema()))::int::bigint";
    Ok(database.number(sql, params![key])? == Some(1))
}

/// The transaction of a process that freezes is ended for it, but its session is not.
fn try_lock_for_transaction(database: &Database, key: i64) -> Result<bool, Error> {
    let sql = "SELECT pg_try_advisory_xact_lock(?1 # hashtext(current_schema()))::int::bigint";
    Ok(database.number(sql, params![key])? == Some(1))
}

fn unlock(database: &Database, key: i64) -> Result<(), Error> {
    database.execute("SELECT pg_advisory_unlock(?1 # hashtext(current_schema()))", params![key]).map(drop)
}
