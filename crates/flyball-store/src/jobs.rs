//! The jobs of a server. They belong to a numbered slot (the column `seat`), which one server has at a time.

use crate::database::{Database, params};
use crate::writer::StoreWriter;
use crate::{Error, Lease};

/// The jobs of one server. Each has its submission and a summary of how it stands, both as JSON.
/// All its methods block.
pub struct JobStore {
    writer: StoreWriter,
    slot: i64,
    _slot_lease: Lease,
}

impl JobStore {
    pub(crate) fn new(writer: StoreWriter, slot: i64, slot_lease: Lease) -> Self {
        Self { writer, slot, _slot_lease: slot_lease }
    }

    /// The number of its slot.
    pub fn seat(&self) -> i64 {
        self.slot
    }

    /// The summaries of all jobs.
    pub fn summaries(&self) -> Result<Vec<String>, Error> {
        let slot = self.slot;
        self.writer.run_blocking(move |database| {
            database.rows("SELECT summary FROM jobs WHERE seat = ?1", params![slot], |row| row.text())
        })
    }

    /// The submission of one job. It is empty if there is no such job.
    pub fn submission(&self, id: &str) -> Result<String, Error> {
        let slot = self.slot;
        let id = id.to_string();
        let mut rows = self.writer.run_blocking(move |database| {
            let sql = "SELECT submission FROM jobs WHERE seat = ?1 AND id = ?2";
            database.rows(sql, params![slot, &*id], |row| row.text())
        })?;
        Ok(rows.pop().unwrap_or_default())
    }

    /// Returns once the job is on the disk, in place of any with that id.
    pub fn put(&self, id: &str, summary: String, submission: String) -> Result<(), Error> {
        let slot = self.slot;
        let id = id.to_string();
        self.writer.run_blocking(move |database| put_row(database, slot, &id, &summary, &submission))
    }

    /// Like [`Self::put`], for the summary alone.
    pub fn update(&self, id: &str, summary: String) -> Result<(), Error> {
        let slot = self.slot;
        let id = id.to_string();
        self.writer.run_blocking(move |database| {
            let sql = "UPDATE jobs SET summary = ?3 WHERE seat = ?1 AND id = ?2";
            database.execute(sql, params![slot, &*id, &*summary]).map(drop)
        })
    }

    /// Removes a job.
    pub fn remove(&self, id: &str) -> Result<(), Error> {
        let slot = self.slot;
        let id = id.to_string();
        self.writer.run_blocking(move |database| {
            database.execute("DELETE FROM jobs WHERE seat = ?1 AND id = ?2", params![slot, &*id]).map(drop)
        })
    }
}

pub(crate) fn put_row(
    database: &Database,
    seat: i64,
    id: &str,
    summary: &str,
    submission: &str,
) -> Result<(), Error> {
    let sql = "INSERT INTO jobs (seat, id, summary, submission) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (seat, id) DO UPDATE SET summary = ?3, submission = ?4, figures = NULL";
    database.execute(sql, params![seat, id, summary, submission]).map(drop)
}
