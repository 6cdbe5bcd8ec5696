//! The connection of the thread that runs workflows, and how it gets over an outage.
//!
//! A round cannot simply be run twice. So each commit stores its number, which settles one that has had no answer.

use crate::Error;
use crate::cluster::Cluster;
use crate::database::{Database, EXCLUSIVE_LOCK, Location, NOW, params};
use crate::outage::Backoff;

/// How long the number of a host's last commit is kept: 30 days.
const RETENTION_MICROS: i64 = 30 * 86_400 * 1_000_000;

pub(super) struct Connection {
    pub database: Database,
    cluster: Option<Cluster>,
    /// Its key in the table `last_commits`.
    host: i64,
    commits: i64,
    /// From a failure to the next commit, since a server may take connections and yet no writes.
    backoff: Option<Backoff>,
}

impl Connection {
    pub fn open(location: &Location, cluster: Option<Cluster>) -> Result<Self, Error> {
        let open = || Database::open(location);
        let database = match (open(), &cluster) {
            (Err(error), Some(cluster)) => Backoff::new(&cluster.outages).retry(error, open)?,
            (opened, _) => opened?,
        };
        Ok(Self { database, cluster, host: fastrand::i64(..), commits: 0, backoff: None })
    }

    /// The id that this process has in its cluster now, if it is in one.
    pub fn node(&self) -> Result<Option<i64>, Error> {
        self.cluster.as_ref().map(Cluster::node).transpose()
    }

    /// Returns once there is a new session, unless `error` is not to be waited out.
    pub fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else { return Err(error) };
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
