//! The leases of this process.
//!
//! A lease is an advisory lock and a row of the table `leases`. The lock keeps others out, and goes with its session.
//! The row outlasts that, so it shows whether another process has had the lease meanwhile, even one that has ended.

use std::collections::HashSet;

use crate::database::{Database, params};
use crate::{Error, ErrorKind};

pub(super) struct Leases {
    /// Stays the same when the node's id changes.
    process: i64,
    /// The key of each and what it is for, oldest first. So a server's own comes before those of its jobs.
    held: Vec<(i64, String)>,
    /// The keys of those whose lock has gone with an earlier session.
    unlocked: HashSet<i64>,
    /// Until then the table is left alone, since state that is only read may lack it.
    has_had_any: bool,
}

impl Leases {
    pub fn new(process: i64) -> Self {
        Self { process, held: Vec::new(), unlocked: HashSet::new(), has_had_any: false }
    }

    /// Says whether the lease was free.
    pub fn acquire(
        &mut self,
        database: &Database,
        node: i64,
        key: i64,
        subject: &str,
    ) -> Result<bool, Error> {
        // A session can take its own lock again.
        if self.keys().any(|held| held == key) || !try_lock(database, key)? {
            return Ok(false);
        }
        self.has_had_any = true;
        database.begin(node)?;
        let sql = "SELECT node FROM leases WHERE key = ?1 AND process <> ?2 FOR UPDATE";
        if let Some(holder) = database.number(sql, params![key, self.process])? {
            // This waits for the holder's open transactions, and it can begin no more.
            database.execute("DELETE FROM nodes WHERE node = ?1", params![holder])?;
        }
        let sql =
            "INSERT INTO leases VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET process = ?2, node = ?3";
        database.execute(sql, params![key, self.process, node])?;
        database.commit_durably()?;
        self.held.push((key, subject.into()));
        Ok(true)
    }

    pub fn release(&mut self, database: &Database, key: i64) -> Result<(), Error> {
        self.held.retain(|(held, _)| *held != key);
        self.unlocked.remove(&key);
        // The row goes first, or the next holder would remove this node.
        self.delete_row(database, key)?;
        database.execute("SELECT pg_advisory_unlock(?1 # hashtext(current_schema()))", params![key]).map(drop)
    }

    pub fn release_all(&mut self, database: &Database) -> Result<(), Error> {
        let keys = Vec::from_iter(self.keys());
        keys.into_iter().try_for_each(|key| self.release(database, key))
    }

    /// On a new session: fails if another process has had any of them, and else keeps that so for the transaction.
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
        self.unlocked = self.keys().collect();
        stored.into_iter().try_for_each(|key| self.delete_row(database, key))
    }

    pub fn move_to(&self, database: &Database, node: i64) -> Result<(), Error> {
        if !self.held.is_empty() {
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
