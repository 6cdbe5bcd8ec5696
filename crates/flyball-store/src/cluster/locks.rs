//! This node's requests for locks.
//!
//! Requests are the rows of the table `bids`. Of those for one lock, the one with the lowest number holds it.
//! All are in memory too, so the rows can be put right after any failure.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use crate::Error;
use crate::database::{Database, params};

#[derive(Default)]
pub(super) struct Grant {
    pub is_granted: bool,
    pub waker: Option<Waker>,
}

struct Request {
    names: Vec<String>,
    /// That of its rows, if it has any.
    number: Option<i64>,
    grant: Arc<Mutex<Grant>>,
}

#[derive(Default)]
pub(super) struct LockRequests {
    by_id: BTreeMap<u64, Request>,
    /// The ids of those that have no rows.
    unstored: BTreeSet<u64>,
    /// The ids of those that have rows but not yet their locks, by number.
    waiting: BTreeMap<i64, u64>,
    /// The numbers of rows that are yet to be deleted.
    released: Vec<i64>,
}

impl LockRequests {
    pub fn add(&mut self, id: u64, names: Vec<String>, grant: Arc<Mutex<Grant>>) {
        self.by_id.insert(id, Request { names, number: None, grant });
        self.unstored.insert(id);
    }

    pub fn remove(&mut self, id: u64) {
        self.unstored.remove(&id);
        if let Some(number) = self.by_id.remove(&id).and_then(|request| request.number) {
            self.waiting.remove(&number);
            self.released.push(number);
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Makes the rows match the requests. If its transaction fails, [`Self::reconcile`] must come next.
    pub fn store(&mut self, database: &Database, node: i64) -> Result<(), Error> {
        while let Some(number) = self.released.pop() {
            database.execute("DELETE FROM bids WHERE node = ?1 AND number = ?2", params![node, number])?;
        }
        while let Some(id) = self.unstored.pop_first() {
            // Requests must become visible in the order of their numbers, or two could each find themselves first.
            let sql = "SELECT nextval('bid_numbers') FROM pg_advisory_xact_lock(hashtext('flyball bids'), hashtext(current_schema()))";
            let number = database.number(sql, &[])?.unwrap_or_default();
            let request = self.by_id.get_mut(&id).expect("an id is removed with its request");
            for name in &request.names {
                database.execute("INSERT INTO bids VALUES (?1, ?2, ?3)", params![&**name, number, node])?;
            }
            request.number = Some(number);
            self.waiting.insert(number, id);
        }
        Ok(())
    }

    /// Finds out which rows there really are. Requests with none queue again. Gives how many of those had their locks.
    pub fn reconcile(&mut self, database: &Database, node: i64) -> Result<usize, Error> {
        let numbers =
            database.rows("SELECT number FROM bids WHERE node = ?1", params![node], |row| row.number())?;
        let mut unclaimed = HashSet::<i64>::from_iter(numbers);
        let mut lost = 0;
        for (&id, request) in &mut self.by_id {
            if let Some(number) = request.number.take_if(|number| !unclaimed.remove(number)) {
                self.waiting.remove(&number);
                lost += usize::from(std::mem::take(&mut request.grant.lock().is_granted));
            }
            if request.number.is_none() {
                self.unstored.insert(id);
            }
        }
        self.released = unclaimed.into_iter().collect();
        Ok(lost)
    }

    /// The numbers of the waiting requests that are first in the queues of all their locks.
    pub fn first_in_queue(&self, database: &Database, node: i64) -> Result<Vec<i64>, Error> {
        let Some((&oldest, _)) = self.waiting.first_key_value() else { return Ok(Vec::new()) };
        let sql = "SELECT number FROM bids AS own WHERE node = ?1 AND number >= ?2 GROUP BY number
                   HAVING bool_and(NOT EXISTS (SELECT 1 FROM bids WHERE name = own.name AND number < own.number))";
        let mut numbers = database.rows(sql, params![node, oldest], |row| row.number())?;
        numbers.retain(|number| self.waiting.contains_key(number));
        Ok(numbers)
    }

    pub fn grant(&mut self, number: i64) {
        let Some(id) = self.waiting.remove(&number) else { return };
        let mut grant = self.by_id[&id].grant.lock();
        grant.is_granted = true;
        let waker = grant.waker.take();
        drop(grant);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
