//! A copy-on-write list of values.

use std::ops::{Deref, Range};

use crate::Value;
use crate::shared_vec::SharedVec;

/// A list of values. Clones share the items until one of them changes.
#[derive(Clone, Default, Debug)]
pub struct Array(SharedVec<Value>);

impl Array {
    /// The empty list.
    #[inline]
    pub const fn new() -> Self {
        Self(SharedVec::new())
    }

    /// An empty list with room for `capacity` items.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self(SharedVec::with_capacity(capacity))
    }

    /// Moves all items out of `items`.
    #[inline(always)]
    pub(crate) fn from_drained(items: &mut SharedVec<Value>) -> Self {
        Self(SharedVec::from_drained(items))
    }

    /// Whether a change would have to copy the items first.
    #[inline]
    pub fn is_shared(&mut self) -> bool {
        self.0.is_shared()
    }

    /// The items, for changing.
    #[inline]
    pub fn make_mut(&mut self) -> &mut [Value] {
        self.0.make_mut()
    }

    /// Adds an item at the end.
    #[inline]
    pub fn push(&mut self, item: Value) {
        self.0.push_with(|| item);
    }

    /// Removes the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        self.0.pop()
    }

    /// Keeps the items for which `keep` is true.
    pub fn retain(&mut self, keep: impl FnMut(&mut Value) -> bool) {
        self.0.retain(keep);
    }
}

impl Deref for Array {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl Extend<Value> for Array {
    #[inline]
    fn extend<I: IntoIterator<Item = Value>>(&mut self, items: I) {
        self.0.extend(items);
    }
}

impl FromIterator<Value> for Array {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl IntoIterator for Array {
    type Item = Value;
    type IntoIter = IntoIter;

    #[inline]
    fn into_iter(self) -> IntoIter {
        IntoIter { positions: 0..self.len(), items: self.0 }
    }
}

/// The items of a list. They are moved out of it, unless it is shared.
pub struct IntoIter {
    items: SharedVec<Value>,
    positions: Range<usize>,
}

impl IntoIter {
    #[inline]
    fn take_at(&mut self, position: usize) -> Value {
        if self.items.is_shared() {
            self.items[position].clone()
        } else {
            std::mem::take(&mut self.items.make_mut()[position])
        }
    }
}

impl Iterator for IntoIter {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        self.positions.next().map(|position| self.take_at(position))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl DoubleEndedIterator for IntoIter {
    #[inline]
    fn next_back(&mut self) -> Option<Value> {
        self.positions.next_back().map(|position| self.take_at(position))
    }
}

impl ExactSizeIterator for IntoIter {}
