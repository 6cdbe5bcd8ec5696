//! This process among the others on one PostgreSQL: its lease, and the locks that they share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::database::{Database, LEASE, NOW, Place, cells};
use crate::{Error, as_key};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often a bid that waits looks whether its turn has come.
const POLL: Duration = Duration::from_millis(5);

/// A handle on the thread that keeps the lease.
#[derive(Clone)]
pub struct Cluster {
    /// Bounded by the messages in progress, each of which sends two.
    mail: Sender<Mail>,
    failure: Arc<Mutex<Option<Error>>>,
}

/// A place in the line for some locks. Dropping it gives them up.
pub struct ClusterLockRequest {
    standing: Arc<Mutex<Standing>>,
    mail: Sender<Mail>,
}

#[derive(Default)]
struct Standing {
    number: i64,
    has_won: bool,
    waker: Option<Waker>,
}

enum Mail {
    Bid(Vec<String>, Arc<Mutex<Standing>>),
    Withdraw(Arc<Mutex<Standing>>),
    Leave(Sender<()>),
}

struct Member {
    database: Database,
    node: i64,
    waiting: HashMap<i64, Arc<Mutex<Standing>>>,
}

impl Cluster {
    pub(crate) fn join(place: &Place, node: i64) -> Result<Self, Error> {
        let (database, (mail, inbox)) = (Database::open(place)?, mpsc::channel());
        // If the server crashes, every node has lost its lease anyway.
        database.run("SET synchronous_commit = off", &[])?;
        database.run(
            &format!("INSERT INTO nodes VALUES (?1, {NOW} + ?2)"),
            cells![node, LEASE.as_micros() as i64],
        )?;
        let (mut member, cluster) =
            (Member { database, node, waiting: HashMap::new() }, Self { mail, failure: Arc::default() });
        let failure = cluster.failure.clone();
        let serve = move || {
            let outcome = member.serve(&inbox);
            *failure.lock() = outcome.err();
        };
        std::thread::Builder::new()
            .name("cluster".into())
            .spawn(serve)
            .map_err(|error| Error::about(place, error))?;
        Ok(cluster)
    }

    /// Why this process is no longer a member, if it is not. It must then stop, for its locks may have new holders.
    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().clone()
    }

    /// Gets in line for all of `names` at once.
    pub fn bid(&self, names: &[Arc<str>]) -> ClusterLockRequest {
        let standing = Arc::<Mutex<Standing>>::default();
        let _ = self
            .mail
            .send(Mail::Bid(names.iter().map(|name| as_key(name).into()).collect(), standing.clone()));
        ClusterLockRequest { standing, mail: self.mail.clone() }
    }

    pub(crate) fn leave(&self) {
        let (sender, left) = mpsc::channel();
        let _ = self.mail.send(Mail::Leave(sender));
        let _ = left.recv_timeout(LEASE);
    }
}

impl ClusterLockRequest {
    /// Ready once it has the locks.
    pub fn poll(&self, context: &Context<'_>) -> Poll<()> {
        let mut standing = self.standing.lock();
        standing.waker = Some(context.waker().clone());
        if standing.has_won { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for ClusterLockRequest {
    fn drop(&mut self) {
        let _ = self.mail.send(Mail::Withdraw(self.standing.clone()));
    }
}

impl Member {
    fn serve(&mut self, inbox: &Receiver<Mail>) -> Result<(), Error> {
        let mut beaten = Instant::now();
        loop {
            let mut mail =
                Vec::from_iter(inbox.recv_timeout(if self.waiting.is_empty() { HEARTBEAT } else { POLL }));
            mail.extend(inbox.try_iter());
            self.database.begin(self.node, false)?;
            if beaten.elapsed() >= HEARTBEAT {
                beaten = Instant::now();
                self.beat()?;
            }
            for letter in mail {
                match letter {
                    Mail::Bid(names, standing) => self.bid(&names, standing)?,
                    Mail::Withdraw(standing) => {
                        let number = standing.lock().number;
                        self.waiting.remove(&number);
                        self.database.run(
                            "DELETE FROM bids WHERE node = ?1 AND number = ?2",
                            cells![self.node, number],
                        )?;
                    }
                    Mail::Leave(_until_committed) => {
                        self.database.run("DELETE FROM nodes WHERE node = ?1", cells![self.node])?;
                        return self.database.commit(true);
                    }
                }
            }
            let winners = self.winners()?;
            self.database.commit(false)?;
            for standing in winners.iter().filter_map(|number| self.waiting.remove(number)) {
                standing.lock().has_won = true;
                let waker = standing.lock().waker.take();
                waker.into_iter().for_each(Waker::wake);
            }
        }
    }

    /// Renews this node's lease, and ends those that have run out, with their bids.
    fn beat(&self) -> Result<(), Error> {
        self.database.run(
            &format!("UPDATE nodes SET expires = {NOW} + ?2 WHERE node = ?1"),
            cells![self.node, LEASE.as_micros() as i64],
        )?;
        let sql = format!(
            "DELETE FROM nodes WHERE node IN (SELECT node FROM nodes WHERE expires < {NOW} FOR UPDATE SKIP LOCKED)"
        );
        self.database.run(&sql, &[]).map(drop)
    }

    fn bid(&mut self, names: &[String], standing: Arc<Mutex<Standing>>) -> Result<(), Error> {
        // Bids must become visible in the order of their numbers, or two could each find themselves first.
        let sql = "SELECT nextval('bid_numbers') FROM pg_advisory_xact_lock(hashtext('flyball bids'), hashtext(current_schema()))";
        let number = self.database.number(sql, &[])?.unwrap_or_default();
        for name in names {
            self.database.run("INSERT INTO bids VALUES (?1, ?2, ?3)", cells![&**name, number, self.node])?;
        }
        standing.lock().number = number;
        self.waiting.insert(number, standing);
        Ok(())
    }

    /// This node's bids that are first in all their lines.
    fn winners(&self) -> Result<Vec<i64>, Error> {
        let Some(&oldest) = self.waiting.keys().min() else { return Ok(Vec::new()) };
        let sql = "SELECT number FROM bids AS own WHERE node = ?1 AND number >= ?2 GROUP BY number
                   HAVING bool_and(NOT EXISTS (SELECT 1 FROM bids WHERE name = own.name AND number < own.number))";
        self.database.rows(sql, cells![self.node, oldest], |row| row.number())
    }
}
