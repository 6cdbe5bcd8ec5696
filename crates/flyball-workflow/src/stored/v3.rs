//! Version 3 adds what compensation needs. An instance that has nothing to undo has none of it, and so keeps the form
//! of the earlier versions.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::v1::Data;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct UndoLog<'a> {
    /// By their positions. The highest is undone first.
    pub entries: BTreeMap<u64, UndoEntry<'a>>,
    /// The keys of the entries whose undo has begun, where a retry may come to their tasks again.
    pub undone: Cow<'a, BTreeSet<u64>>,
    /// Whether the log outlasts the instance, for its parent.
    pub is_kept: bool,
    /// The error that the instance is cancelled with once all is undone.
    pub termination: Option<Data<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UndoEntry<'a> {
    pub task: usize,
    pub undo: usize,
    pub key: u64,
    pub input: Data<'a>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Data<'a>>,
    pub tries: Cow<'a, [u64]>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_child: bool,
}

/// What one turn has changed in an [`UndoLog`].
#[derive(Serialize, Deserialize)]
pub(crate) struct UndoChange<'a> {
    /// What each of these positions now has.
    pub entries: Vec<(u64, Option<UndoEntry<'a>>)>,
    pub undone: Cow<'a, [u64]>,
}

/// The progress of a `try`, or of the whole workflow, while what it has done is undone.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undoing<'a> {
    pub caught: Option<Data<'a>>,
    pub current: Option<u64>,
}

impl<'a> UndoChange<'a> {
    pub fn apply(self, log: &mut UndoLog<'a>) {
        for (position, entry) in self.entries {
            match entry {
                Some(entry) => log.entries.insert(position, entry),
                None => log.entries.remove(&position),
            };
        }
        log.undone.to_mut().extend(self.undone.iter());
    }
}
