//! The reorder buffer, which holds a chain's work from admission until its output may leave.
//!
//! Output leaves in the order of admission, unless the step gave that up. The oldest work may always start, or a
//! full buffer could never empty.

use std::collections::{BTreeMap, VecDeque};

use super::{Output, QueuedBatch};
use crate::stage::StageId;

/// A position in a chain's order. The work that an assignment hands back gets positions that extend
/// its own, and so sort after it and before whatever was admitted next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(Vec<u64>);

impl Position {
    fn child(&self, index: usize) -> Self {
        Self([&self.0[..], &[index as u64, 0]].concat())
    }

    fn is_child(&self) -> bool {
        self.0.len() > 1
    }

    fn successor(&self) -> Self {
        let mut next = self.clone();
        *next.0.last_mut().expect("a position is never empty") += 1;
        next
    }
}

pub(super) struct ReorderBuffer {
    slots: BTreeMap<Position, Slot>,
    /// Work that assignments have handed back.
    unfinished: BTreeMap<Position, QueuedBatch>,
    next: Position,
    bytes: usize,
    in_progress: usize,
    ordered: bool,
}

struct Slot {
    bytes: usize,
    /// None while in progress.
    outputs: Option<Vec<Output>>,
}

impl ReorderBuffer {
    pub fn new(ordered: bool) -> Self {
        let next = Position(vec![0]);
        Self { slots: BTreeMap::new(), unfinished: BTreeMap::new(), next, bytes: 0, in_progress: 0, ordered }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.unfinished.is_empty()
    }

    pub fn has_unfinished(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn in_progress(&self) -> usize {
        self.in_progress
    }

    /// Whether more may start.
    pub fn has_room(&self, max_slots: usize, max_bytes: usize) -> bool {
        if self.slots.len() < max_slots && self.bytes < max_bytes {
            return true;
        }
        let Some(oldest_slot) = self.slots.keys().next() else { return true };
        self.unfinished.keys().next().is_some_and(|unfinished| unfinished < oldest_slot)
    }

    /// Gives new work, which holds `bytes` while it is in progress, the last position.
    pub fn admit(&mut self, bytes: usize) -> Position {
        let position = self.take_next_position();
        self.occupy(position.clone(), bytes);
        position
    }

    /// Admits the front of the oldest unfinished work, as many messages as `max_messages` says of its stage.
    pub fn admit_unfinished(
        &mut self,
        max_messages: impl Fn(StageId) -> usize,
    ) -> Option<(Position, QueuedBatch)> {
        let (position, mut oldest) = self.unfinished.pop_first()?;
        let admitted = match oldest.split_front(max_messages(oldest.to)) {
            Some(front) => {
                self.unfinished.insert(position.successor(), oldest);
                front
            }
            None => oldest,
        };
        self.occupy(position.clone(), 0);
        Some((position, admitted))
    }

    /// Records the result at `position`, and moves all that may now leave to `outbox`.
    pub fn finish(
        &mut self,
        position: &Position,
        outputs: Vec<Output>,
        unfinished: Vec<QueuedBatch>,
        outbox: &mut VecDeque<Output>,
    ) {
        // The slot is gone if the chain was stopped meanwhile.
        let Some(slot) = self.slots.remove(position) else { return };
        self.bytes -= slot.bytes;
        self.in_progress -= 1;
        self.keep_unfinished(position, unfinished);
        if !self.ordered {
            outbox.extend(outputs);
            return;
        }
        let bytes = outputs.iter().map(Output::weight).sum();
        self.bytes += bytes;
        self.slots.insert(position.clone(), Slot { bytes, outputs: Some(outputs) });
        self.release(outbox);
    }

    /// Abandons everything. Positions go on counting, so that a late result matches no new slot.
    pub fn clear(&mut self) {
        *self = Self { next: self.next.clone(), ..Self::new(self.ordered) };
    }

    fn keep_unfinished(&mut self, parent: &Position, unfinished: Vec<QueuedBatch>) {
        // A step that repeats leaves one message each time, whose position must not grow each time.
        let may_repeat = unfinished.len() == 1 && parent.is_child();
        for (index, queued) in unfinished.into_iter().enumerate() {
            let position = if !self.ordered {
                self.take_next_position().child(0)
            } else if may_repeat && let Some(successor) = self.free_successor(parent) {
                successor
            } else {
                parent.child(index)
            };
            self.unfinished.insert(position, queued);
        }
    }

    fn free_successor(&self, position: &Position) -> Option<Position> {
        let successor = position.successor();
        let is_taken = self.slots.contains_key(&successor) || self.unfinished.contains_key(&successor);
        (!is_taken).then_some(successor)
    }

    /// Moves the results that nothing older holds back to `outbox`.
    fn release(&mut self, outbox: &mut VecDeque<Output>) {
        while let Some(oldest) = self.slots.first_entry()
            && oldest.get().outputs.is_some()
            && self.unfinished.keys().next().is_none_or(|unfinished| unfinished > oldest.key())
        {
            let slot = oldest.remove();
            self.bytes -= slot.bytes;
            outbox.extend(slot.outputs.unwrap_or_default());
        }
    }

    fn take_next_position(&mut self) -> Position {
        let successor = self.next.successor();
        std::mem::replace(&mut self.next, successor)
    }

    fn occupy(&mut self, position: Position, bytes: usize) {
        self.slots.insert(position, Slot { bytes, outputs: None });
        self.bytes += bytes;
        self.in_progress += 1;
    }
}
