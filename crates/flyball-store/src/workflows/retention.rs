//! Deleting the instances that have ended, and their histories. Each call does one page, so that no round is long.

use super::WorkflowTransaction;
use crate::Error;
use crate::database::params;

/// Names in the table `readers`, which are a part of the stored format.
/// This is the highest number of an instance that has been deleted. Creating an instance reads it too.
const DELETED_UP_TO: &str = "retention instances";
/// This is the time up to which the histories of ended instances have been deleted.
const HISTORY_UP_TO: &str = "retention history";

impl WorkflowTransaction<'_> {
    /// Deletes up to `limit` outermost instances that were completed or cancelled before `time`, each with all that it has
    /// started. One stays while any of those runs, or could be resumed by itself. Says whether it was as many.
    pub fn forget_instances(&self, time: i64, limit: i64) -> Result<bool, Error> {
        let sql = "SELECT number FROM instances AS outermost
                   WHERE status IN ('completed', 'cancelled') AND updated < ?1 AND root IS NULL AND node IS NULL
                   AND NOT EXISTS (
                       SELECT 1 FROM instances WHERE root = outermost.number
                       AND (outcome IS NULL OR node IS NOT NULL OR updated >= ?1 OR (status = 'faulted' AND parent IS NULL)))
                   ORDER BY updated LIMIT ?2";
        let roots = self.rows(sql, params![time, limit], |row| row.number())?;
        if roots.is_empty() {
            return Ok(false);
        }
        let mut numbers = roots.clone();
        let sql = format!("SELECT number FROM instances WHERE root {}", self.in_list());
        numbers.extend(self.rows(&sql, params![&*list_of(&roots)], |row| row.number())?);

        let highest = numbers.iter().copied().max();
        self.set_reader_position(
            DELETED_UP_TO,
            highest.unwrap_or_default().max(self.reader_position(DELETED_UP_TO)?),
        )?;
        for table in ["history", "parts", "takings", "instance_keys", "ended_children"] {
            self.delete(table, "instance", &numbers)?;
        }
        self.delete("instances", "number", &numbers)?;
        Ok(roots.len() as i64 == limit)
    }

    /// Deletes the histories of about `limit` instances that were completed or cancelled before `time`. Says whether there
    /// may be more.
    pub fn forget_histories(&self, time: i64, limit: i64) -> Result<bool, Error> {
        let from = self.reader_position(HISTORY_UP_TO)?;
        let ended =
            "FROM instances WHERE status IN ('completed', 'cancelled') AND updated > ?1 AND updated <= ?2";
        let sql = format!("SELECT updated {ended} ORDER BY updated LIMIT ?3");
        let times = self.rows(&sql, params![from, time, limit], |row| row.number())?;
        let Some(&to) = times.last() else { return Ok(false) };
        // More may have ended at that very time.
        let numbers = self.rows(&format!("SELECT number {ended}"), params![from, to], |row| row.number())?;
        self.delete("history", "instance", &numbers)?;
        self.set_reader_position(HISTORY_UP_TO, to)?;
        Ok(times.len() as i64 == limit)
    }

    /// One statement for all saves a round trip for each.
    fn delete(&self, table: &str, column: &str, numbers: &[i64]) -> Result<(), Error> {
        self.execute(
            &format!("DELETE FROM {table} WHERE {column} {}", self.in_list()),
            params![&*list_of(numbers)],
        )
        .map(drop)
    }

    /// The end of a condition that holds for the numbers in `?1`, which is a [list](list_of).
    fn in_list(&self) -> &'static str {
        if self.database().is_shared() {
            "= ANY (string_to_array(?1, ',')::bigint[])"
        } else {
            "IN (SELECT value FROM json_each('[' || ?1 || ']'))"
        }
    }
}

fn list_of(numbers: &[i64]) -> String {
    Vec::from_iter(numbers.iter().map(i64::to_string)).join(",")
}
