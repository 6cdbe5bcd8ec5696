//! Finds a key that has not come where it was expected.

use crate::scan::{first_bytes, window};

/// A hash table from a name to its number. It has only the ends of each name, so the caller compares long ones.
#[derive(Default)]
pub(super) struct KeyIndex {
    /// None or a power of two, of which at most a quarter are taken.
    slots: Vec<Option<(Digest, usize)>>,
    count: usize,
}

/// The first 16 and the last 8 bytes of a name. Names of up to 24 bytes are equal if their digests are.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Digest {
    head: [u64; 2],
    tail: u64,
    length: usize,
}

impl Digest {
    /// Of the name that is `bytes[start..end]`.
    #[inline(always)]
    pub fn new(bytes: &[u8], start: usize, end: usize) -> Self {
        let length = end - start;
        let head = first_bytes(window(bytes, start), length);
        let tail = if length > 16 { window(bytes, end - 8) as u64 } else { 0 };
        Self { head: [head as u64, (head >> 64) as u64], tail, length }
    }

    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.length <= 24
    }

    #[inline(always)]
    fn hash(&self) -> usize {
        let product = u128::from(self.head[0] ^ self.tail.rotate_left(24) ^ 0x243F_6A88_85A3_08D3)
            * u128::from(self.head[1] ^ 0x9E37_79B9_7F4A_7C15);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded ^ folded >> 32) as usize
    }
}

impl KeyIndex {
    /// The first number under `digest` that `is_wanted`.
    #[inline(always)]
    pub fn find(&self, digest: Digest, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let mut slot = digest.hash();
        loop {
            slot &= self.slots.len().wrapping_sub(1);
            let (known, number) = self.slots.get(slot)?.as_ref()?;
            if *known == digest && is_wanted(*number) {
                return Some(*number);
            }
            slot += 1;
        }
    }

    pub fn insert(&mut self, digest: Digest, number: usize) {
        self.count += 1;
        if 4 * self.count > self.slots.len() {
            let larger = vec![None; (4 * self.count).next_power_of_two()];
            for (digest, number) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                self.place(digest, number);
            }
        }
        self.place(digest, number);
    }

    fn place(&mut self, digest: Digest, number: usize) {
        let mut slot = digest.hash() % self.slots.len();
        while self.slots[slot].is_some() {
            slot = (slot + 1) % self.slots.len();
        }
        self.slots[slot] = Some((digest, number));
    }
}
