use std::sync::Arc;

use crate::Error;
use crate::clerk::Clerk;
use crate::database::cells;
use crate::ledger::crash_point;

/// What the steps of one run have saved, as values by step and key.
#[derive(Clone)]
pub struct Checkpoint {
    clerk: Clerk,
    run: Arc<str>,
}

/// A step, a key, and its value or none.
pub type Edit = (Arc<str>, String, Option<String>);

impl Checkpoint {
    pub(crate) fn new(clerk: Clerk, run: String) -> Self {
        Self { clerk, run: run.into() }
    }

    /// All steps, keys and values.
    pub fn read(&self) -> Result<Vec<(String, String, String)>, Error> {
        let (run, sql) = (self.run.clone(), "SELECT step, key, value FROM checkpoints WHERE run = ?1");
        self.clerk.wait(move |database| {
            database.rows(sql, cells![&*run], |row| (row.text(), row.text(), row.text()))
        })
    }

    /// All steps and keys.
    pub fn keys(&self) -> Result<Vec<(String, String)>, Error> {
        let (run, sql) = (self.run.clone(), "SELECT step, key FROM checkpoints WHERE run = ?1");
        self.clerk.wait(move |database| database.rows(sql, cells![&*run], |row| (row.text(), row.text())))
    }

    /// Removes all that has been saved.
    pub fn clear(&self) -> Result<(), Error> {
        let (run, sql) = (self.run.clone(), "DELETE FROM checkpoints WHERE run = ?1");
        self.clerk.wait(move |database| database.run(sql, cells![&*run]).map(drop))
    }

    /// Makes all of `edits` in order, or none.
    pub fn write(&self, edits: Vec<Edit>) -> Result<(), Error> {
        let run = self.run.clone();
        let put = "INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4) ON CONFLICT (run, step, key) DO UPDATE SET value = ?4";
        let remove = "DELETE FROM checkpoints WHERE (run, step, key) = (?1, ?2, ?3)";
        crash_point(true);
        self.clerk.wait(move |database| {
            edits.iter().try_for_each(|(step, key, value)| match value {
                Some(value) => database.run(put, cells![&*run, &**step, &**key, &**value]).map(drop),
                None => database.run(remove, cells![&*run, &**step, &**key]).map(drop),
            })
        })?;
        crash_point(true);
        Ok(())
    }
}
