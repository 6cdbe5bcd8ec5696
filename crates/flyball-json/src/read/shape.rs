//! What a reader has learned of its input.
//!
//! Records nearly always repeat the keys of those before them, in the same order. A key that comes as
//! expected takes one comparison, in place of a scan, a look-up in the projection and a copy.

use crate::scan::window;
use crate::{Projection, Text};

/// An object with more keys than this is taken to be a dictionary, whose keys do not repeat.
const MAX_KEYS: usize = 200;

/// One location in the records, such as `.items[]`.
pub(super) struct Shape {
    pub projection: Projection,
    keys: Vec<Key>,
    is_dictionary: bool,
    /// The key that came first last time.
    pub first: usize,
    items: Option<Box<Shape>>,
    /// How many fields were built last time.
    pub last_length: usize,
}

pub(super) struct Key {
    /// The first sixteen bytes of `"name":`, and which of them count.
    head: u128,
    mask: u128,
    length: usize,
    pub name: Text,
    /// None if its value is not needed.
    pub inside: Option<Shape>,
    /// The key that came after it last time.
    pub next: usize,
    /// The number of the last object that had it.
    pub seen_in: u64,
}

impl Shape {
    pub fn new(projection: Projection) -> Self {
        Self { projection, keys: Vec::new(), is_dictionary: false, first: 0, items: None, last_length: 0 }
    }

    /// The position after the colon, if the key numbered `index` stands at `at`.
    #[inline(always)]
    pub fn after_key(&self, index: usize, bytes: &[u8], at: usize) -> Option<usize> {
        let key = self.keys.get(index)?;
        let end = at + key.length;
        let whole =
            || bytes.get(at + 1..end).and_then(|rest| rest.strip_suffix(b"\":")) == Some(key.name.as_bytes());
        (window(bytes, at) & key.mask == key.head && (key.length <= 16 || whole())).then_some(end)
    }

    /// Expects `name`, which needs no escapes, after `previous` from now on. A new key costs one of `budget`.
    pub fn learn(&mut self, previous: Option<usize>, name: &str, budget: &mut usize) -> Option<usize> {
        let known = self.keys.iter().position(|key| key.name.as_str() == name);
        if known.is_none() && self.keys.len() == MAX_KEYS {
            self.keys = Vec::new();
            self.is_dictionary = true;
        }
        let index = match known {
            Some(index) => index,
            None if self.is_dictionary || *budget == 0 => return None,
            None => {
                *budget -= 1;
                self.keys.push(Key::new(name, self.projection.of_field(name), self.keys.len() + 1));
                self.keys.len() - 1
            }
        };
        match previous.and_then(|previous| self.keys.get_mut(previous)) {
            Some(key) => key.next = index,
            None => self.first = index,
        }
        Some(index)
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
    fn new(name: &str, projection: Option<&Projection>, next: usize) -> Self {
        let written = b"\"".iter().chain(name.as_bytes()).chain(b"\":").take(16).enumerate();
        let mut head = 0;
        let mut mask = 0;
        for (position, &byte) in written {
            head |= u128::from(byte) << (8 * position);
            mask |= 0xFF << (8 * position);
        }
        Self {
            head,
            mask,
            length: name.len() + 3,
            name: name.into(),
            inside: projection.cloned().map(Shape::new),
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
