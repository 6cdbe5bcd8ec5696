//! A large instance is stored as a snapshot and the changes since, so that a turn costs only what it has changed.
//!
//! Once the changes are as large as the snapshot, a new one replaces them all. Snapshots therefore cost about as much
//! as the changes do, and reading an instance about twice its size.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Instance;
use super::state::{Branch, BranchId, Progress};

#[derive(Default)]
pub(super) struct Journal {
    /// The part that has the snapshot.
    pub first: u64,
    /// The part that has the latest change, or `first`.
    pub last: u64,
    pub snapshot_bytes: usize,
    /// With the parts that the changes have added, since only a snapshot removes those that are no longer used.
    pub change_bytes: usize,
    /// About how much memory the parts that hold values take.
    pub value_bytes: usize,
    /// Whether there are changes that the two sets do not have.
    pub has_untracked_changes: bool,
    /// Those that may have begun, changed or ended since the instance was saved.
    pub changed_branches: BTreeSet<BranchId>,
    /// The same for the serial numbers of calls and children.
    pub changed_waits: BTreeSet<u64>,
}

impl Journal {
    pub fn parts(&self) -> RangeInclusive<u64> {
        self.first..=self.last
    }

    pub fn needs_snapshot(&self) -> bool {
        self.has_untracked_changes || self.change_bytes >= self.snapshot_bytes
    }

    pub fn bytes(&self) -> usize {
        self.snapshot_bytes + self.change_bytes + self.value_bytes
    }

    /// Must be called before `branch` changes or is removed.
    pub fn note_change(&mut self, id: BranchId, branch: &Branch) {
        self.changed_branches.insert(id);
        self.changed_waits.extend(branch.next.awaited());
    }
}

impl Instance {
    /// The instance must be just as `journal` has it.
    pub(super) fn start_journal(&mut self, journal: Journal) {
        for branch in self.branches.values_mut() {
            branch.mark_saved();
        }
        self.run_queue.mark_saved();
        self.journal = Some(journal);
    }

    /// For changing many at once. The next turn looks at them all, and stores them all.
    pub(super) fn all_branches(&mut self) -> impl Iterator<Item = &mut Branch> {
        self.agenda = None;
        if let Some(journal) = &mut self.journal {
            journal.has_untracked_changes = true;
        }
        self.branches.values_mut()
    }
}

impl Branch {
    pub fn mark_saved(&mut self) {
        for frame in &mut self.frames {
            match &mut frame.progress {
                Progress::Fork { unsaved, .. } => *unsaved = Some(Vec::new()),
                Progress::Listen(listening) => {
                    listening.saved = Some((listening.events.len(), listening.outputs.len()));
                }
                _ => {}
            }
        }
    }
}
