//! The checkpoint of one run of a flow. A write is stored whole or not at all.

use std::sync::Arc;

use crate::crash_point::crash_point;
use crate::database::{Location, params};
use crate::writer::StoreWriter;
use crate::{Error, ErrorKind, NamespaceValue};

/// What the steps of one run have saved, as values by step and key. All its methods block.
#[derive(Clone)]
pub struct Checkpoint {
    writer: StoreWriter,
    run: Arc<str>,
}

/// A step, a key, and its value or none.
pub type Edit = (Arc<str>, String, Option<String>);

impl Checkpoint {
    pub(crate) fn new(writer: StoreWriter, flow: &str, id: &str) -> Self {
        Self { writer, run: run_key(flow, id).into() }
    }

    /// The flow and id of each run that has saved something, in order.
    pub(crate) fn runs(writer: &StoreWriter, location: &Location) -> Result<Vec<(String, String)>, Error> {
        let sql = "SELECT DISTINCT run FROM checkpoints";
        let keys = writer.run_blocking(|database| database.rows(sql, &[], |row| row.text()))?;
        let mut runs = Vec::new();
        for key in keys {
            let Some((flow, id)) = parse_run_key(&key) else {
                return Err(Error::at(location, ErrorKind::Damaged, format_args!("`{key}` names no run")));
            };
            runs.push((flow.to_string(), id.to_string()));
        }
        runs.sort();
        Ok(runs)
    }

    /// All steps, keys and values.
    pub fn read(&self) -> Result<Vec<(String, String, String)>, Error> {
        let run = self.run.clone();
        self.writer.run_blocking(move |database| {
            let sql = "SELECT step, key, value FROM checkpoints WHERE run = ?1";
            database.rows(sql, params![&*run], |row| (row.text(), row.text(), row.text()))
        })
    }

    /// All steps and keys.
    pub fn keys(&self) -> Result<Vec<(String, String)>, Error> {
        let run = self.run.clone();
        self.writer.run_blocking(move |database| {
            let sql = "SELECT step, key FROM checkpoints WHERE run = ?1";
            database.rows(sql, params![&*run], |row| (row.text(), row.text()))
        })
    }

    /// Removes all that has been saved.
    pub fn clear(&self) -> Result<(), Error> {
        let run = self.run.clone();
        self.writer.run_blocking(move |database| {
            database.execute("DELETE FROM checkpoints WHERE run = ?1", params![&*run]).map(drop)
        })
    }

    /// Makes all of `edits` in order, or none.
    pub fn write(&self, edits: Vec<Edit>) -> Result<(), Error> {
        self.write_with(edits, Vec::new())
    }

    /// Like [`Self::write`], and stores `values` in the same transaction.
    pub fn write_with(&self, edits: Vec<Edit>, values: Vec<NamespaceValue>) -> Result<(), Error> {
        let run = self.run.clone();
        let put = "INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4) ON CONFLICT (run, step, key) DO UPDATE SET value = ?4";
        let remove = "DELETE FROM checkpoints WHERE (run, step, key) = (?1, ?2, ?3)";
        crash_point();
        self.writer.run_blocking(move |database| {
            for (step, key, value) in &edits {
                match value {
                    Some(value) => database.execute(put, params![&*run, &**step, &**key, &**value])?,
                    None => database.execute(remove, params![&*run, &**step, &**key])?,
                };
            }
            values.iter().try_for_each(|value| value.store(database))
        })?;
        crash_point();
        Ok(())
    }
}

/// Both names may hold spaces, so the length of the first comes before them.
fn run_key(flow: &str, id: &str) -> String {
    format!("{} {flow} {id}", flow.len())
}

fn parse_run_key(key: &str) -> Option<(&str, &str)> {
    let (length, names) = key.split_once(' ')?;
    let (flow, rest) = names.split_at_checked(length.parse().ok()?)?;
    Some((flow, rest.strip_prefix(' ')?))
}
