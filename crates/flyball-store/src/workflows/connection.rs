//! The connection of the thread that runs workflows, and how it gets over an outage.
//!
//! A round cannot simply be run twice. So each commit stores its number, which settles one that has had no answer.

use std::time::{Duration, Instant};

use crate::Error;
use crate::cluster::Cluster;
use crate::database::{Database, EXCLUSIVE_LOCK, Location, NOW, params};
use crate::outage::Backoff;

/// How long the number of a host's last commit is kept: 30 days.
const RETENTION_MICROS: i64 = 30 * 86_400 * 1_000_000;
/// The statements are written to follow indexes. PostgreSQL's statistics lag far behind tables that are queues, and would
/// have it read or sort all that is due to find the first. A plain index scan also marks dead rows, for the next to skip.
const PLANNER_SETTINGS: &str = "
    SELECT set_config('plan_cache_mode', 'force_generic_plan', false), count(set_config(name, 'off', false))
    FROM unnest('{enable_seqscan, enable_bitmapscan, enable_hashjoin, enable_mergejoin, jit}'::text[]) AS name";
/// A plan that was made for a table of a few rows must not outlast its growth.
const PLAN_LIFETIME: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub database: Database,
    cluster: Option<Cluster>,
    /// Its key in the table `last_commits`.
    host: i64,
    commits: i64,
    /// From a failure to the next commit, since a server may take connections and yet no writes.
    backoff: Option<Backoff>,
    /// When the plans of this session were last discarded.
    planned: Option<Instant>,
}

impl Connection {
    pub fn open(location: &Location, cluster: Option<Cluster>) -> Result<Self, Error> {
        let open = || Database::open(location);
        let database = match (open(), &cluster) {
            (Err(error), Some(cluster)) => Backoff::new(&cluster.outages).retry(error, open)?,
            (opened, _) => opened?,
        };
        Ok(Self { database, cluster, host: fastrand::i64(..), commits: 0, backoff: None, planned: None })
    }

    /// The id that this process has in its cluster now, if it is in one.
    pub fn node(&self) -> Result<Option<i64>, Error> {
        self.cluster.as_ref().map(Cluster::node).transpose()
    }

    /// Waits for other writers.
    pub fn begin(&mut self, node: i64) -> Result<(), Error> {
        if self.database.is_shared() {
            self.refresh_plans()?;
        }
        self.database.begin_exclusive(node)
    }

    fn refresh_plans(&mut self) -> Result<(), Error> {
        let sql = match self.planned {
            None => PLANNER_SETTINGS,
            Some(time) if time.elapsed() > PLAN_LIFETIME => "DISCARD PLANS",
            Some(_) => return Ok(()),
        };
        self.database.execute(sql, &[])?;
        self.planned = Some(Instant::now());
        Ok(())
    }

    /// Returns once there is a new session, unless `error` is not to be waited out.
    pub fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else { return Err(error) };
        self.planned = None;
        let backoff = self.backoff.get_or_insert_with(|| Backoff::with_free_retry(&cluster.outages));
        backoff.retry(error, || self.database.reconnect(&cluster.outages))
    }

    /// Where outages are waited out, an error that may pass means that nothing has been committed.
    pub fn commit(&mut self, has_changes: bool) -> Result<(), Error> {
        if !has_changes {
            self.database.commit()?;
        } else if self.cluster.as_ref().is_some_and(|cluster| cluster.outages.has_policy()) {
            self.commit_with_number()?;
        } else {
            self.database.commit_and_notify()?;
        }
        self.backoff = None;
        Ok(())
    }

    fn commit_with_number(&mut self) -> Result<(), Error> {
        self.commits += 1;
        if self.commits == 1 {
            let sql = format!("DELETE FROM last_commits WHERE time < {NOW} - ?1");
            self.database.execute(&sql, params![RETENTION_MICROS])?;
        }
        let sql = format!(
            "INSERT INTO last_commits VALUES ({}, {}, {NOW})
             ON CONFLICT (host) DO UPDATE SET number = excluded.number, time = excluded.time",
            self.host, self.commits
        );
        match self.database.commit_and_notify_after(&sql) {
            Err(error) if self.last_commit(error.clone())? != Some(self.commits) => Err(error),
            _ => Ok(()),
        }
    }

    fn last_commit(&mut self, mut error: Error) -> Result<Option<i64>, Error> {
        // The lock waits for the transaction in doubt. It is a write so that no standby, which may lag, can answer.
        let sql = format!(
            "INSERT INTO last_commits SELECT ?1, 0, {NOW} FROM {EXCLUSIVE_LOCK}
             ON CONFLICT (host) DO UPDATE SET time = excluded.time RETURNING number"
        );
        loop {
            self.reconnect(error)?;
            match self.database.number(&sql, params![self.host]) {
                Ok(number) => return Ok(number),
                Err(next) => error = next,
            }
        }
    }
}
