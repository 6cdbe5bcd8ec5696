//! A copy-on-write list of values.

use std::ops::Deref;

use ecow::EcoVec;

use crate::{Value, stack};

/// A list of values. Clones share the items until one of them changes.
#[derive(Clone, Default, Debug)]
pub struct Array(EcoVec<Value>);

impl Array {
    /// The empty list.
    #[inline]
    pub const fn new() -> Self {
        Self(EcoVec::new())
    }

    /// An empty list with room for `capacity` items.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self(EcoVec::with_capacity(capacity))
    }

    /// Whether a change would have to copy the items first.
    #[inline]
    pub fn is_shared(&mut self) -> bool {
        !self.0.is_unique()
    }

    /// The items, for changing.
    #[inline]
    pub fn make_mut(&mut self) -> &mut [Value] {
        self.0.make_mut()
    }

    /// Adds an item at the end.
    #[inline]
    pub fn push(&mut self, item: Value) {
        self.0.push(item);
    }

    /// Removes the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        self.0.pop()
    }

    /// Keeps the items for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Value) -> bool) {
        self.0.retain(|item| keep(item));
    }
}

impl Drop for Array {
    #[inline]
    fn drop(&mut self) {
        stack::drop_deep(&mut self.0);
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
    type IntoIter = ecow::vec::IntoIter<Value>;

    #[inline]
    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(&mut self.0).into_iter()
    }
}
