//! What steps have changed, from when they put it until a checkpoint takes it.
//!
//! A step's changes are sealed when a barrier passes it. The checkpoint of that barrier has them, and no earlier one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use flyball_store::{Edit, NamespaceValue};

pub(super) type Action = Box<dyn FnOnce() + Send>;

/// What has changed since a checkpoint.
#[derive(Default)]
pub struct PendingChanges {
    /// The changes to rows, in order.
    pub edits: Vec<Edit>,
    /// The values that outlast the run.
    pub values: Vec<NamespaceValue>,
    /// Files that need not be synced for those.
    pub spent_files: Vec<PathBuf>,
    /// What to do once those are committed.
    pub after_commit: Vec<Action>,
}

#[derive(Default)]
pub(super) struct Changes {
    /// For each declaration.
    unsealed: Vec<PendingChanges>,
    /// What belongs to no step, and so to the next barrier that starts.
    pub of_run: PendingChanges,
    /// By barrier.
    sealed: BTreeMap<u64, PendingChanges>,
    /// Whether a step has changed something that it only puts when a barrier comes.
    pub is_marked: bool,
}

impl PendingChanges {
    /// A source puts its position after each batch, and only the last counts.
    pub(super) fn add_edit(&mut self, edit: Edit) {
        self.edits.pop_if(|(_, key, _)| *key == edit.1);
        self.edits.push(edit);
    }

    pub(super) fn add_value(&mut self, value: NamespaceValue) {
        self.values.pop_if(|earlier| value.replaces(earlier));
        self.values.push(value);
    }

    fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.values.is_empty() && self.after_commit.is_empty()
    }

    fn append(&mut self, later: Self) {
        self.edits.extend(later.edits);
        self.values.extend(later.values);
        self.spent_files.extend(later.spent_files);
        self.after_commit.extend(later.after_commit);
    }
}

impl Changes {
    pub fn of_step(&mut self, index: usize) -> &mut PendingChanges {
        if index >= self.unsealed.len() {
            self.unsealed.resize_with(index + 1, PendingChanges::default);
        }
        &mut self.unsealed[index]
    }

    pub fn seal_step(&mut self, index: usize, barrier: u64) {
        let changes = std::mem::take(self.of_step(index));
        self.sealed.entry(barrier).or_default().append(changes);
    }

    pub fn seal_run(&mut self, barrier: u64) {
        self.is_marked = false;
        let changes = std::mem::take(&mut self.of_run);
        self.sealed.entry(barrier).or_default().append(changes);
    }

    pub fn has_unsealed(&self) -> bool {
        self.is_marked || !self.of_run.is_empty() || self.unsealed.iter().any(|changes| !changes.is_empty())
    }

    /// Also gives what has been sealed for earlier barriers, which may have been cancelled.
    pub fn take_until(&mut self, barrier: u64) -> PendingChanges {
        let mut all = PendingChanges::default();
        for (_, changes) in self.sealed.extract_if(..=barrier, |_, _| true) {
            all.append(changes);
        }
        all
    }
}
