//! Tells at little cost that a key is not needed.

use crate::Projection;
use crate::vectors::Block;

/// A set of hashes of the names that a projection needs. It may have others too.
pub(super) struct KeyFilter([u64; 8]);

impl KeyFilter {
    pub fn new(projection: &Projection) -> Self {
        let Some(parts) = projection.parts().filter(|parts| parts.each.is_none()) else {
            return Self([u64::MAX; 8]);
        };
        let mut bits = [0; 8];
        for (name, _) in parts.fields.iter().filter(|(name, _)| name.len() <= size_of::<Block>()) {
            let mut block = Block::default();
            block[..name.len()].copy_from_slice(name.as_bytes());
            let hash = hash(&block, name.len());
            bits[hash / 64] |= 1 << (hash % 64);
        }
        Self(bits)
    }

    /// For the name that is the first `length` bytes of `block`.
    #[inline(always)]
    pub fn may_have(&self, block: &Block, length: usize) -> bool {
        let hash = hash(block, length);
        self.0[hash / 64] >> (hash % 64) & 1 != 0
    }
}

/// Nine bits, from the length and the first and the last eight bytes.
#[inline(always)]
fn hash(block: &Block, length: usize) -> usize {
    let word =
        |start: usize| u64::from_le_bytes(*block[start.min(24)..].first_chunk().expect("it is in the block"));
    let beyond_name = 8 * 8_usize.saturating_sub(length) as u32;
    let ends = (word(0) ^ word(length.saturating_sub(8)).wrapping_mul(31)).unbounded_shl(beyond_name);
    ((ends ^ ends >> 32 ^ length as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 55) as usize
}
