//! Notices, which are queued for the flow or file that reads a channel, and the positions of readers of events.

use super::WorkflowTransaction;
use crate::Error;
use crate::database::params;

impl WorkflowTransaction<'_> {
    /// Keeps `body` for the reader of `channel`.
    pub fn announce(&self, channel: &str, body: &str) -> Result<(), Error> {
        if self.is_batched() {
            return self.hold_back(|pending| pending.announce(channel, body));
        }
        self.execute(
            "INSERT INTO notices (channel, node, batch, body) VALUES (?1, 0, 0, ?2)",
            params![channel, body],
        )
        .map(drop)
    }

    /// The next notices, with their numbers. No other process gets them while this one lives.
    pub fn claim_notices(&self, channel: &str, batch: i64, limit: i64) -> Result<Vec<(i64, String)>, Error> {
        let sql = "SELECT number, body FROM notices WHERE (channel, node, batch) = (?1, 0, 0) ORDER BY number LIMIT ?2";
        let notices = self.rows(sql, params![channel, limit], |row| (row.number(), row.text()))?;
        if let Some(&(last, _)) = notices.last() {
            let sql = "UPDATE notices SET node = ?2, batch = ?3 WHERE (channel, node, batch) = (?1, 0, 0) AND number <= ?4";
            self.execute(sql, params![channel, self.node, batch, last])?;
        }
        Ok(notices)
    }

    /// Removes those of this process's batches up to `batch`.
    pub fn remove_notices(&self, channel: &str, batch: i64) -> Result<(), Error> {
        self.execute(
            "DELETE FROM notices WHERE channel = ?1 AND node = ?2 AND batch <= ?3",
            params![channel, self.node, batch],
        )
        .map(drop)
    }

    /// Frees those that an earlier reader in this process has left.
    pub fn free_notices(&self, channel: &str) -> Result<(), Error> {
        let sql = "UPDATE notices SET node = 0, batch = 0 WHERE channel = ?1 AND node = ?2";
        self.execute(sql, params![channel, self.node]).map(drop)
    }

    /// Frees those of processes that have ended.
    pub fn recover_notices(&self, channel: &str) -> Result<(), Error> {
        let sql = "UPDATE notices SET node = 0, batch = 0
                   WHERE channel = ?1 AND node > 0 AND node <> ?2 AND node NOT IN (SELECT node FROM nodes)";
        self.execute(sql, params![channel, self.node]).map(drop)
    }

    /// The number of the last event that the reader with this name is done with.
    pub fn reader_position(&self, reader: &str) -> Result<i64, Error> {
        Ok(self.number("SELECT event FROM readers WHERE name = ?1", params![reader])?.unwrap_or_default())
    }

    /// Moves the [bookmark](Self::reader_position) of a reader.
    pub fn set_reader_position(&self, reader: &str, event: i64) -> Result<(), Error> {
        let sql = "INSERT INTO readers VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET event = ?2";
        self.execute(sql, params![reader, event]).map(drop)
    }
}
