use std::collections::{BTreeMap, VecDeque};

use super::{Output, Parcel};

/// A place in a station's order. The work that an assignment hands back gets positions that extend
/// its own, and so sort after it and before whatever was admitted next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(Vec<u64>);

impl Position {
    fn inside(&self, index: usize) -> Self {
        Self([&self.0[..], &[index as u64, 0]].concat())
    }

    fn next(&self) -> Self {
        let mut next = self.clone();
        *next.0.last_mut().expect("a position is never empty") += 1;
        next
    }
}

/// Everything between admission and release, in order.
pub(super) struct Window {
    slots: BTreeMap<Position, Slot>,
    /// Work that was handed back unfinished.
    leftovers: BTreeMap<Position, Parcel>,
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

impl Window {
    pub fn new(ordered: bool) -> Self {
        let next = Position(vec![0]);
        Self { slots: BTreeMap::new(), leftovers: BTreeMap::new(), next, bytes: 0, in_progress: 0, ordered }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.leftovers.is_empty()
    }

    pub fn has_leftovers(&self) -> bool {
        !self.leftovers.is_empty()
    }

    pub fn in_progress(&self) -> usize {
        self.in_progress
    }

    /// Whether more may start. The oldest work always may, or a full window could never empty.
    pub fn has_room(&self, most_slots: usize, most_bytes: usize) -> bool {
        let oldest_is_next = match (self.slots.keys().next(), self.leftovers.keys().next()) {
            (Some(slot), Some(leftover)) => leftover < slot,
            (slot, _) => slot.is_none(),
        };
        oldest_is_next || (self.slots.len() < most_slots && self.bytes < most_bytes)
    }

    /// Gives new work, which holds `bytes` while it is in progress, the last place.
    pub fn admit(&mut self, bytes: usize) -> Position {
        let position = self.last_place();
        self.occupy(position.clone(), bytes);
        position
    }

    fn last_place(&mut self) -> Position {
        let after = self.next.next();
        std::mem::replace(&mut self.next, after)
    }

    /// Admits the front of the oldest leftover, as many messages as `share` says of it.
    pub fn admit_leftover(&mut self, share: impl Fn(&Parcel) -> usize) -> Option<(Position, Parcel)> {
        let (position, mut parcel) = self.leftovers.pop_first()?;
        if let Some(front) = parcel.split_front(share(&parcel)) {
            self.leftovers.insert(position.next(), std::mem::replace(&mut parcel, front));
        }
        self.occupy(position.clone(), 0);
        Some((position, parcel))
    }

    fn occupy(&mut self, position: Position, bytes: usize) {
        self.slots.insert(position, Slot { bytes, outputs: None });
        self.bytes += bytes;
        self.in_progress += 1;
    }

    /// Records the result at `position`, and moves all that may now leave to `outbox`.
    pub fn finish(
        &mut self,
        position: &Position,
        outputs: Vec<Output>,
        leftovers: Vec<Parcel>,
        outbox: &mut VecDeque<Output>,
    ) {
        // The slot is gone if the station was stopped meanwhile.
        let Some(slot) = self.slots.remove(position) else { return };
        self.bytes -= slot.bytes;
        self.in_progress -= 1;
        // A step that repeats leaves one message each time, whose position must not grow each time.
        let next = Some(position.next()).filter(|next| {
            leftovers.len() == 1
                && next.0.len() > 1
                && self.ordered
                && !self.slots.contains_key(next)
                && !self.leftovers.contains_key(next)
        });
        for (index, parcel) in leftovers.into_iter().enumerate() {
            let place = match &next {
                Some(next) => next.clone(),
                None if self.ordered => position.inside(index),
                None => self.last_place().inside(0),
            };
            self.leftovers.insert(place, parcel);
        }
        if !self.ordered {
            return outbox.extend(outputs);
        }
        let bytes = outputs.iter().map(Output::weight).sum();
        self.bytes += bytes;
        self.slots.insert(position.clone(), Slot { bytes, outputs: Some(outputs) });
        while let Some(oldest) = self.slots.first_entry()
            && oldest.get().outputs.is_some()
            && self.leftovers.keys().next().is_none_or(|leftover| leftover > oldest.key())
        {
            let slot = oldest.remove();
            self.bytes -= slot.bytes;
            outbox.extend(slot.outputs.into_iter().flatten());
        }
    }

    /// Abandons everything. Positions go on counting, so that a late result matches no new slot.
    pub fn clear(&mut self) {
        *self = Self { next: self.next.clone(), ..Self::new(self.ordered) };
    }
}
