//! Searches sixteen bytes at a time. For the short distances in a record, that is quicker than a call of `memchr`.

use wide::u8x16;

/// The sixteen bytes at `at`, unless there are fewer.
#[inline(always)]
pub(crate) fn block(bytes: &[u8], at: usize) -> Option<u8x16> {
    bytes.get(at..at.wrapping_add(16))?.first_chunk().copied().map(u8x16::from_array)
}

/// All ones in each place where `block` has one of `wanted`.
#[inline(always)]
pub(crate) fn any_of<const N: usize>(block: u8x16, wanted: [u8; N]) -> u8x16 {
    wanted.iter().fold(u8x16::splat(0), |found, &byte| found | block.simd_eq(u8x16::splat(byte)))
}

/// The position of the first of `wanted` at or after `from`.
#[inline(always)]
pub(crate) fn find_any<const N: usize>(bytes: &[u8], mut from: usize, wanted: [u8; N]) -> Option<usize> {
    while let Some(block) = block(bytes, from) {
        let found = any_of(block, wanted).to_bitmask();
        if found != 0 {
            return Some(from + found.trailing_zeros() as usize);
        }
        from += 16;
    }
    let is_wanted = |byte: &u8| wanted.iter().any(|wanted| wanted == byte);
    Some(from + bytes.get(from..)?.iter().position(is_wanted)?)
}
