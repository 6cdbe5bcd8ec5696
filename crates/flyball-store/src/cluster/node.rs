//! The thread that renews this process's lease and queues its requests for locks.
//!
//! Requests are the rows of the table `bids`. Of those for one lock, the one with the lowest number holds it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;
use crate::database::{Database, Location, NODE_LEASE, params};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How often a request that waits looks whether it has its locks.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const LEASE_MICROS: i64 = NODE_LEASE.as_micros() as i64;
/// The server's time, since the nodes' clocks may differ.
const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

#[derive(Default)]
pub(super) struct RequestState {
    number: i64,
    pub is_granted: bool,
    pub waker: Option<Waker>,
}

pub(super) enum Command {
    Lock {
        names: Vec<String>,
        state: Arc<Mutex<RequestState>>,
    },
    Release(Arc<Mutex<RequestState>>),
    /// The sender is dropped once the node has left.
    Leave(Sender<()>),
}

pub(super) struct Node {
    database: Database,
    id: i64,
    waiting: HashMap<i64, Arc<Mutex<RequestState>>>,
}

impl Node {
    pub fn register(location: &Location, id: i64) -> Result<Self, Error> {
        let database = Database::open_at_least(location, crate::schema::READABLE)?;
        // If the server crashes, every node has lost its lease anyway.
        database.execute("SET synchronous_commit = off", &[])?;
        database.execute(&format!("INSERT INTO nodes VALUES (?1, {NOW} + ?2)"), params![id, LEASE_MICROS])?;
        Ok(Self { database, id, waiting: HashMap::new() })
    }

    /// Returns when the node has left the cluster, or has lost its lease or connection.
    pub fn serve(&mut self, receiver: &Receiver<Command>) -> Result<(), Error> {
        let mut last_heartbeat = Instant::now();
        loop {
            let timeout = if self.waiting.is_empty() { HEARTBEAT_INTERVAL } else { POLL_INTERVAL };
            let mut commands = Vec::from_iter(receiver.recv_timeout(timeout));
            commands.extend(receiver.try_iter());
            self.database.begin(self.id)?;
            if last_heartbeat.elapsed() >= HEARTBEAT_INTERVAL {
                last_heartbeat = Instant::now();
                self.heartbeat()?;
            }
            for command in commands {
                match command {
                    Command::Lock { names, state } => self.enqueue(&names, state)?,
                    Command::Release(state) => self.release(&state)?,
                    Command::Leave(_until_committed) => {
                        self.database.execute("DELETE FROM nodes WHERE node = ?1", params![self.id])?;
                        return self.database.commit_and_notify();
                    }
                }
            }
            let granted = self.first_in_queue()?;
            self.database.commit()?;
            for number in granted {
                self.grant(number);
            }
        }
    }

    /// Renews this node's lease, and ends those that have run out, with their requests.
    fn heartbeat(&self) -> Result<(), Error> {
        let renew = format!("UPDATE nodes SET expires = {NOW} + ?2 WHERE node = ?1");
        self.database.execute(&renew, params![self.id, LEASE_MICROS])?;
        let expire = format!(
            "DELETE FROM nodes WHERE node IN (SELECT node FROM nodes WHERE expires < {NOW} FOR UPDATE SKIP LOCKED)"
        );
        self.database.execute(&expire, &[]).map(drop)
    }

    fn enqueue(&mut self, names: &[String], state: Arc<Mutex<RequestState>>) -> Result<(), Error> {
        // Requests must become visible in the order of their numbers, or two could each find themselves first.
        let sql = "SELECT nextval('bid_numbers') FROM pg_advisory_xact_lock(hashtext('flyball bids'), hashtext(current_schema()))";
        let number = self.database.number(sql, &[])?.unwrap_or_default();
        for name in names {
            self.database
                .execute("INSERT INTO bids VALUES (?1, ?2, ?3)", params![&**name, number, self.id])?;
        }
        state.lock().number = number;
        self.waiting.insert(number, state);
        Ok(())
    }

    fn release(&mut self, state: &Mutex<RequestState>) -> Result<(), Error> {
        let number = state.lock().number;
        self.waiting.remove(&number);
        let sql = "DELETE FROM bids WHERE node = ?1 AND number = ?2";
        self.database.execute(sql, params![self.id, number]).map(drop)
    }

    /// The numbers of this node's requests that are first in the queues of all their locks.
    fn first_in_queue(&self) -> Result<Vec<i64>, Error> {
        let Some(&oldest) = self.waiting.keys().min() else { return Ok(Vec::new()) };
        let sql = "SELECT number FROM bids AS own WHERE node = ?1 AND number >= ?2 GROUP BY number
                   HAVING bool_and(NOT EXISTS (SELECT 1 FROM bids WHERE name = own.name AND number < own.number))";
        self.database.rows(sql, params![self.id, oldest], |row| row.number())
    }

    fn grant(&mut self, number: i64) {
        let Some(request) = self.waiting.remove(&number) else { return };
        let mut state = request.lock();
        state.is_granted = true;
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
