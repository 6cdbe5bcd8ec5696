//! One replica of a job. It is a row of the table `jobs`, whose seat is its number with a minus sign.
//!
//! Only the holder of the first replica changes what the job is. It gives its own row a new *revision*, and then copies
//! that to the others. Their holders write only to the revision that they know.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::database::{Database, params};
use crate::jobs::put_row;
use crate::writer::StoreWriter;
use crate::{Error, Lease};

/// A replica that this process has the lease of. Its methods block, and fail once the lease is lost.
pub struct ReplicaStore {
    writer: StoreWriter,
    id: Arc<str>,
    seat: i64,
    process: i64,
    lease: Mutex<Option<Lease>>,
}

/// What is stored of a replica.
pub struct StoredReplica {
    /// It changes whenever the job is submitted, is cancelled or finishes.
    pub revision: i64,
    /// How it stands.
    pub summary: String,
    /// What it runs.
    pub submission: String,
}

impl ReplicaStore {
    pub(crate) fn new(writer: StoreWriter, id: &str, number: usize, process: i64, lease: Lease) -> Self {
        Self { writer, id: id.into(), seat: -(number as i64), process, lease: Mutex::new(Some(lease)) }
    }

    /// It counts from 1.
    pub fn number(&self) -> usize {
        self.seat.unsigned_abs() as usize
    }

    /// Tells the other servers that this one has it, and gives its row if it has one.
    pub fn take(&self) -> Result<Option<StoredReplica>, Error> {
        let Self { seat, process, .. } = *self;
        self.run(move |database, id| {
            let sql = "UPDATE jobs SET holder = ?3 WHERE seat = ?1 AND id = ?2 RETURNING revision, summary, submission";
            let mut rows = database.rows(sql, params![seat, id, process], |row| StoredReplica {
                revision: row.number(),
                summary: row.text(),
                submission: row.text(),
            })?;
            Ok(rows.pop())
        })
    }

    /// For the first replica: stores the job, in place of one with its id that `server_seat` has.
    pub fn put(&self, replica: StoredReplica, server_seat: i64) -> Result<(), Error> {
        let Self { seat, process, .. } = *self;
        self.run(move |database, id| {
            database.execute("DELETE FROM jobs WHERE seat = ?1 AND id = ?2", params![server_seat, id])?;
            put_row(database, seat, id, &replica.summary, &replica.submission)?;
            let sql = "UPDATE jobs SET revision = ?3, holder = ?4 WHERE seat = ?1 AND id = ?2";
            database.execute(sql, params![seat, id, replica.revision, process]).map(drop)
        })
    }

    /// For the first replica: the reverse of [`Self::put`].
    pub fn move_to_server(&self, server_seat: i64, summary: String, submission: String) -> Result<(), Error> {
        self.run(move |database, id| {
            remove_all(database, id)?;
            put_row(database, server_seat, id, &summary, &submission)
        })
    }

    /// Stores its summary, and gives it `new_revision`. It does nothing unless its row has one of the two revisions.
    pub fn update(&self, summary: String, revision: i64, new_revision: i64) -> Result<(), Error> {
        let seat = self.seat;
        self.run(move |database, id| {
            let sql = "UPDATE jobs SET summary = ?3, revision = ?5, figures = NULL
                       WHERE seat = ?1 AND id = ?2 AND revision IN (?4, ?5)";
            database.execute(sql, params![seat, id, &*summary, revision, new_revision]).map(drop)
        })
    }

    /// For the first replica: makes it `count` in all. Those of another revision get its own, and `summary`.
    pub fn copy_to_others(&self, count: usize, summary: String) -> Result<(), Error> {
        let last_seat = -(count as i64);
        self.run(move |database, id| {
            database.execute("DELETE FROM jobs WHERE seat < ?1 AND id = ?2", params![last_seat, id])?;
            let sql = "INSERT INTO jobs (seat, id, summary, submission, revision)
                       SELECT other, id, ?3, submission, revision FROM jobs, generate_series(?1, -2) AS other
                       WHERE seat = -1 AND id = ?2
                       ON CONFLICT (seat, id) DO UPDATE
                       SET summary = ?3, submission = excluded.submission, revision = excluded.revision, figures = NULL
                       WHERE jobs.revision <> excluded.revision";
            database.execute(sql, params![last_seat, id, &*summary]).map(drop)
        })
    }

    /// For the first replica: removes the job.
    pub fn remove_all(&self) -> Result<(), Error> {
        self.run(remove_all)
    }

    /// Lets another server have it.
    pub fn release(&self) {
        let Self { seat, process, .. } = *self;
        let Some(_lease) = self.lease.lock().take() else { return };
        // If this fails, the lease is lost or the process is ending, and others see either.
        let _ = self.run(move |database, id| {
            let sql =
                "UPDATE jobs SET holder = 0, figures = NULL WHERE seat = ?1 AND id = ?2 AND holder = ?3";
            database.execute(sql, params![seat, id, process])
        });
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Database, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let id = self.id.clone();
        self.writer.run_blocking(move |database| work(database, &id))
    }
}

fn remove_all(database: &Database, id: &str) -> Result<(), Error> {
    database.execute("DELETE FROM jobs WHERE seat < 0 AND id = ?1", params![id]).map(drop)
}
