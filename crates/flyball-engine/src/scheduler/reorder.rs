//! The reorder buffer, which holds a chain's work from admission until its output may leave.
//!
//! Output leaves in the order of admission, unless the step gave that up. The oldest work may always start, or a
//! full buffer could never empty. No barrier passes an earlier output.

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
    /// Those of the slots that are barriers, in order.
    barriers: VecDeque<Position>,
    next: Position,
    bytes: usize,
    in_progress: usize,
    ordered: bool,
    /// Whether, without order, a result still waits for a barrier before it.
    aligns_barriers: bool,
}

struct Slot {
    bytes: usize,
    /// None while in progress.
    outputs: Option<Vec<Output>>,
}

impl ReorderBuffer {
    pub fn new(ordered: bool, aligns_barriers: bool) -> Self {
        let next = Position(vec![0]);
        Self {
            slots: BTreeMap::new(),
            unfinished: BTreeMap::new(),
            barriers: VecDeque::new(),
            next,
            bytes: 0,
            in_progress: 0,
            ordered,
            aligns_barriers,
        }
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

    pub fn unfinished_messages(&self) -> usize {
        self.unfinished.values().map(|queued| queued.batch.len()).sum()
    }

    /// Whether results wait that only a barrier holds back.
    pub fn is_delaying(&self) -> bool {
        !self.ordered && self.slots.len() > self.in_progress + self.barriers.len()
    }

    /// Puts a barrier behind all that has been admitted.
    pub fn add_barrier(&mut self, barrier: u64, outbox: &mut VecDeque<Output>) {
        let position = self.take_next_position();
        self.slots.insert(position.clone(), Slot { bytes: 0, outputs: Some(vec![Output::Barrier(barrier)]) });
        self.barriers.push_back(position);
        self.release(outbox);
    }

    /// Drops the barriers, and moves what they have held back to `outbox`.
    pub fn remove_barriers(&mut self, outbox: &mut VecDeque<Output>) {
        if self.barriers.is_empty() {
            return;
        }
        for position in self.barriers.drain(..) {
            self.slots.remove(&position);
        }
        self.release_out_of_order(outbox);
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
        let is_behind_barrier = self.barriers.front().is_some_and(|barrier| position > barrier);
        if !(self.ordered || (is_behind_barrier && self.aligns_barriers)) {
            outbox.extend(outputs);
            return self.release(outbox);
        }
        let bytes = outputs.iter().map(Output::weight).sum();
        self.bytes += bytes;
        self.slots.insert(position.clone(), Slot { bytes, outputs: Some(outputs) });
        self.release(outbox);
    }

    /// Abandons everything. Positions go on counting, so that a late result matches no new slot.
    pub fn clear(&mut self) {
        *self = Self { next: self.next.clone(), ..Self::new(self.ordered, self.aligns_barriers) };
    }

    fn keep_unfinished(&mut self, parent: &Position, unfinished: Vec<QueuedBatch>) {
        // A step that repeats leaves one message each time, whose position must not grow each time.
        let may_repeat = unfinished.len() == 1 && parent.is_child();
        let is_before_barrier = self.barriers.back().is_some_and(|barrier| parent < barrier);
        for (index, queued) in unfinished.into_iter().enumerate() {
            let position = if !self.ordered && !is_before_barrier {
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
        let barriers = self.barriers.len();
        while let Some(oldest) = self.slots.first_entry()
            && oldest.get().outputs.is_some()
            && self.unfinished.keys().next().is_none_or(|unfinished| unfinished > oldest.key())
        {
            let (position, slot) = oldest.remove_entry();
            self.barriers.pop_front_if(|barrier| *barrier == position);
            self.bytes -= slot.bytes;
            outbox.extend(slot.outputs.unwrap_or_default());
        }
        if self.barriers.len() < barriers {
            self.release_out_of_order(outbox);
        }
    }

    /// In a chain that has given up its order, moves all results before the first barrier to `outbox`.
    fn release_out_of_order(&mut self, outbox: &mut VecDeque<Output>) {
        if self.ordered {
            return;
        }
        let end = self.barriers.front().unwrap_or(&self.next).clone();
        for (_, slot) in self.slots.extract_if(..end, |_, slot| slot.outputs.is_some()) {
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
