//! What flows and files have yet to be told.

use super::Entries;
use super::cell::cells;
use crate::Error;

impl Entries<'_> {
    /// Keeps `body` for the reader of `channel`.
    pub fn announce(&self, channel: &str, body: &str) -> Result<(), Error> {
        self.run("INSERT INTO notices (channel, body) VALUES (?1, ?2)", cells![channel, body]).map(drop)
    }

    /// The next notices, with their numbers.
    pub fn notices_after(&self, channel: &str, after: i64, most: i64) -> Result<Vec<(i64, String)>, Error> {
        let sql =
            "SELECT number, body FROM notices WHERE channel = ?1 AND number > ?2 ORDER BY number LIMIT ?3";
        self.rows(sql, cells![channel, after, most], |row| (row.number(), row.text()))
    }

    /// Removes those up to a number.
    pub fn remove_notices(&self, channel: &str, last: i64) -> Result<(), Error> {
        self.run("DELETE FROM notices WHERE channel = ?1 AND number <= ?2", cells![channel, last]).map(drop)
    }

    /// The number of the last event that the reader with this name is done with.
    pub fn bookmark(&self, reader: &str) -> Result<i64, Error> {
        Ok(self.number("SELECT event FROM readers WHERE name = ?1", cells![reader])?.unwrap_or_default())
    }

    /// Moves it.
    pub fn set_bookmark(&self, reader: &str, event: i64) -> Result<(), Error> {
        let sql = "INSERT INTO readers VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET event = ?2";
        self.run(sql, cells![reader, event]).map(drop)
    }
}
