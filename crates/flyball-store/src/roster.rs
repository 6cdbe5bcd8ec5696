use crate::clerk::Clerk;
use crate::database::cells;
use crate::{Error, Lease};

/// The jobs of one server. Each has its submission and a summary of how it stands, both as JSON.
pub struct JobStore {
    pub(crate) clerk: Clerk,
    pub(crate) seat: i64,
    pub(crate) _lease: Lease,
}

impl JobStore {
    /// Those of all jobs.
    pub fn summaries(&self) -> Result<Vec<String>, Error> {
        let (seat, sql) = (self.seat, "SELECT summary FROM jobs WHERE seat = ?1");
        self.clerk.wait(move |database| database.rows(sql, cells![seat], |row| row.text()))
    }

    /// That of one job, or nothing.
    pub fn submission(&self, id: &str) -> Result<String, Error> {
        let (seat, id, sql) =
            (self.seat, id.to_string(), "SELECT submission FROM jobs WHERE seat = ?1 AND id = ?2");
        self.clerk
            .wait(move |database| Ok(database.rows(sql, cells![seat, &*id], |row| row.text())?.concat()))
    }

    /// Returns once the job is on the disk, in place of any with that id.
    pub fn put(&self, id: &str, summary: String, submission: String) -> Result<(), Error> {
        let (seat, id) = (self.seat, id.to_string());
        let sql = "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (seat, id) DO UPDATE SET summary = ?3, submission = ?4";
        self.clerk
            .wait(move |database| database.run(sql, cells![seat, &*id, &*summary, &*submission]).map(drop))
    }

    /// Like [`Self::put`], for the summary alone.
    pub fn update(&self, id: &str, summary: String) -> Result<(), Error> {
        let (seat, id, sql) =
            (self.seat, id.to_string(), "UPDATE jobs SET summary = ?3 WHERE seat = ?1 AND id = ?2");
        self.clerk.wait(move |database| database.run(sql, cells![seat, &*id, &*summary]).map(drop))
    }

    /// Removes a job.
    pub fn remove(&self, id: &str) -> Result<(), Error> {
        let (seat, id, sql) = (self.seat, id.to_string(), "DELETE FROM jobs WHERE seat = ?1 AND id = ?2");
        self.clerk.wait(move |database| database.run(sql, cells![seat, &*id]).map(drop))
    }
}
