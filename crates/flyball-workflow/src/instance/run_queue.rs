//! The branches that can go on. It knows which stretch of it is as it was stored, so that only its ends are written.

use std::collections::VecDeque;
use std::ops::{Deref, Range};

use super::state::BranchId;
use crate::stored::v2;

pub(super) struct RunQueue {
    items: VecDeque<BranchId>,
    /// How many items come before the stored ones.
    added_in_front: usize,
    /// The positions in the stored queue of those that are still here.
    kept: Range<usize>,
}

impl RunQueue {
    pub fn push_front(&mut self, branch: BranchId) {
        self.items.push_front(branch);
        self.added_in_front += 1;
    }

    pub fn push_back(&mut self, branch: BranchId) {
        self.items.push_back(branch);
    }

    pub fn pop_front(&mut self) {
        self.items.pop_front();
        if self.added_in_front > 0 {
            self.added_in_front -= 1;
        } else if !self.kept.is_empty() {
            self.kept.start += 1;
        }
    }

    pub fn pop_back(&mut self) {
        self.items.pop_back();
        if self.items.len() < self.added_in_front {
            self.added_in_front -= 1;
        } else if self.items.len() < self.added_in_front + self.kept.len() {
            self.kept.end -= 1;
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&BranchId) -> bool) {
        self.items.retain(keep);
        self.added_in_front = 0;
        self.kept = 0..0;
    }

    pub fn mark_saved(&mut self) {
        self.added_in_front = 0;
        self.kept = 0..self.items.len();
    }

    pub fn to_change(&self) -> v2::QueueChange {
        v2::QueueChange {
            front: self.items.range(..self.added_in_front).copied().collect(),
            kept: (self.kept.start, self.kept.end),
            back: self.items.range(self.added_in_front + self.kept.len()..).copied().collect(),
        }
    }
}

impl From<VecDeque<BranchId>> for RunQueue {
    fn from(items: VecDeque<BranchId>) -> Self {
        Self { items, added_in_front: 0, kept: 0..0 }
    }
}

impl Deref for RunQueue {
    type Target = VecDeque<BranchId>;

    fn deref(&self) -> &Self::Target {
        &self.items
    }
}
