//! What a reader has learned of its input.
//!
//! Records nearly always repeat the keys of those before them, in the same order. A key that comes as
//! expected takes one comparison, in place of a scan, a look-up in the projection and a copy. Any other is found by its hash.
//! Where most keys come unexpected, none is expected any more, and those that are not needed are not looked up.

use super::key_filter::KeyFilter;
use super::key_index::{Digest, KeyIndex};
use crate::scan::{ahead, equal_bytes, window};
use crate::shared_vec::SharedVec;
use crate::{Projection, Text, Value};

/// An object with more keys than this is taken to be a dictionary, whose keys do not repeat.
const MAX_KEYS: usize = 1000;

/// Keys have no order if this many come unexpected within so many objects.
const MISSES: u32 = 1024;
const OBJECTS: u64 = 400;

/// One location in the records, such as `.items[]`.
pub(super) struct Shape {
    pub projection: Projection,
    keys: Vec<Key>,
    index: KeyIndex,
    is_dictionary: bool,
    pub is_unordered: bool,
    pub needed: KeyFilter,
    /// The unexpected keys since the reader's object with this number.
    misses: u32,
    misses_since: u64,
    /// The key that came first last time.
    pub first: usize,
    /// That of a list's items, and of the fields that neither `keys` nor the projection names.
    items: Option<Box<Shape>>,
    /// How many fields to make room for.
    pub expected_length: usize,
    /// Where the items of a list are gathered, so that it is allocated once, at its size.
    pub siblings: SharedVec<Value>,
}

pub(super) struct Key {
    /// The first sixteen bytes of `"name":`, and a bit for each of them that counts.
    head: [u8; 16],
    mask: u32,
    /// Its last sixteen, if it is longer.
    tail: u128,
    /// That of `"name":`.
    pub length: usize,
    pub name: Text,
    /// None if its value is not needed.
    pub inside: Option<Box<Shape>>,
    /// The key that came after it last time.
    pub next: usize,
    /// The number of the last object that had it.
    pub seen_in: u64,
}

impl Shape {
    pub fn new(projection: Projection) -> Self {
        Self {
            needed: KeyFilter::new(&projection),
            projection,
            is_unordered: false,
            misses: 0,
            misses_since: 0,
            keys: Vec::new(),
            index: KeyIndex::default(),
            is_dictionary: false,
            first: 0,
            items: None,
            expected_length: 0,
            siblings: SharedVec::new(),
        }
    }

    /// The key numbered `index`, if it stands at `at`.
    #[inline(always)]
    pub fn key_at(&mut self, index: usize, bytes: &[u8], at: usize) -> Option<&mut Key> {
        let key = self.keys.get_mut(index)?;
        let has_head = equal_bytes(*ahead(bytes, at)?, key.head) & key.mask == key.mask;
        (has_head && (key.length <= 16 || key.has_rest(bytes, at))).then_some(key)
    }

    /// The number of the key whose name is `bytes[start..end]`, if it has been learned.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8], start: usize, end: usize) -> Option<usize> {
        let digest = Digest::new(bytes, start, end);
        self.index
            .find(digest, |index| digest.is_whole() || *self.keys[index].name.as_bytes() == bytes[start..end])
    }

    /// Adds a key that needs no escapes, for one of `budget`, and gives its number.
    pub fn learn(&mut self, name: &str, budget: &mut usize) -> Option<usize> {
        if self.keys.len() == MAX_KEYS {
            self.keys = Vec::new();
            self.index = KeyIndex::default();
            self.is_dictionary = true;
        }
        if self.is_dictionary {
            return None;
        }
        *budget = budget.checked_sub(1)?;
        let index = self.keys.len();
        self.index.insert(Digest::new(name.as_bytes(), 0, name.len()), index);
        self.keys.push(Key::new(name, self.projection.of_field(name), index + 1));
        Some(index)
    }

    #[inline(always)]
    pub fn note_length(&mut self, length: usize) {
        // It follows only a large fall, so that objects of varying size seldom have to grow.
        if length > self.expected_length || 2 * length < self.expected_length {
            self.expected_length = length;
        }
    }

    /// Expects the key numbered `index` after `previous` from now on. `object` is the number of the reader's latest.
    #[inline(always)]
    pub fn link(&mut self, previous: Option<usize>, index: usize, object: u64) {
        self.misses += 1;
        if self.misses == MISSES {
            self.is_unordered |= object - self.misses_since < OBJECTS;
            self.misses = 0;
            self.misses_since = object;
        }
        match previous.and_then(|previous| self.keys.get_mut(previous)) {
            Some(key) => key.next = index,
            None => self.first = index,
        }
    }

    #[inline(always)]
    pub fn key(&mut self, index: usize) -> &mut Key {
        &mut self.keys[index]
    }

    /// The shape of a list's items, if they are needed.
    #[inline(always)]
    pub fn items(&mut self) -> Option<&mut Self> {
        if self.items.is_none() {
            self.items = Some(Box::new(Self::new(self.projection.of_items()?.clone())));
        }
        self.items.as_deref_mut()
    }
}

impl Key {
    #[inline(always)]
    fn has_rest(&self, bytes: &[u8], at: usize) -> bool {
        let end = at + self.length;
        ahead(bytes, end - 16).is_some_and(|tail| u128::from_le_bytes(*tail) == self.tail)
            && (self.length <= 32 || bytes.get(at + 1..end - 2) == Some(self.name.as_bytes()))
    }

    fn new(name: &str, projection: Option<&Projection>, next: usize) -> Self {
        let written = format!("\"{name}\":").into_bytes();
        Self {
            head: window(&written, 0).to_le_bytes(),
            mask: (1 << written.len().min(16)) - 1,
            tail: window(&written, written.len().saturating_sub(16)),
            length: written.len(),
            name: name.into(),
            inside: projection.map(|projection| Box::new(Shape::new(projection.clone()))),
            next,
            seen_in: 0,
        }
    }
}

impl Drop for Shape {
    fn drop(&mut self) {
        if self.items.is_some() || !self.keys.is_empty() {
            crate::with_stack(|| drop((self.items.take(), std::mem::take(&mut self.keys))));
        }
    }
}
