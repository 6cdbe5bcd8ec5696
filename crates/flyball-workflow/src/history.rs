//! The entries of an instance's history, and the JSON in which those of one turn are stored.

use std::borrow::Cow;

use crate::stored::{Json, history};
use crate::{Note, Problem};

/// Something that has happened to a task.
pub struct HistoryEntry {
    /// For [`Workflow::pointer`](crate::Workflow::pointer).
    pub task: usize,
    /// What has happened.
    pub note: Note,
    /// Why it has faulted, is retried or was terminated.
    pub error: Option<Problem>,
}

impl HistoryEntry {
    /// A large error is cut short.
    pub fn new(task: usize, note: Note, error: Option<&Problem>) -> Self {
        Self { task, note, error: error.map(Problem::abridged) }
    }

    /// The stored form of one turn's entries.
    pub fn save_all(entries: &[Self]) -> String {
        let stored = entries.iter().map(|entry| {
            let error = entry.error.as_ref().map(|error| Json(Cow::Owned(error.to_value())));
            history::Entry(entry.task, entry.note.into(), error)
        });
        serde_json::to_string(&Vec::from_iter(stored)).expect("an abridged error is not deep")
    }

    /// The reverse of [`Self::save_all`]. What cannot be read has no entries.
    pub fn restore_all(json: &str) -> Vec<Self> {
        let stored: Vec<history::Entry<'_>> = serde_json::from_str(json).unwrap_or_default();
        let restore = |history::Entry(task, note, error): history::Entry<'_>| Self {
            task,
            note: note.into(),
            error: error.map(|error| Problem::from_value(&error.0)),
        };
        stored.into_iter().map(restore).collect()
    }
}
