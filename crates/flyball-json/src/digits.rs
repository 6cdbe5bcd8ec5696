//! Reads and writes up to eight decimal digits at once, as the bytes of a word. The first digit is the lowest byte.

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// The number of digits that `word` begins with.
#[inline(always)]
pub(crate) fn count(word: u64) -> usize {
    let values = word ^ ZEROS;
    // A byte is above 9 if it has its top bit, or gets it by adding 118. A carry only spoils later bytes.
    let others = (values.wrapping_add(u64::from_ne_bytes([118; 8])) | values) & u64::from_ne_bytes([0x80; 8]);
    others.trailing_zeros() as usize / 8
}

/// The value of the `count` digits that `word` begins with, which are from one to eight.
#[inline(always)]
pub(crate) fn value(word: u64, count: usize) -> u32 {
    // The digits move to the end, so that zeros stand before them. Then neighbours are joined, three times.
    let digits = word.wrapping_shl(64 - 8 * count as u32) & u64::from_ne_bytes([0x0F; 8]);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (quads.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}

/// The digits of `number`, which is below 100,000,000, and how many they are.
#[inline(always)]
pub(crate) fn spell(number: u32) -> ([u8; 8], usize) {
    // Each step halves all groups at once. The factors and shifts divide by 100 and by 10.
    let quads = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((quads * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (quads - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | (pairs - 10 * tens) << 8;
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    (((digits | ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize)
}
