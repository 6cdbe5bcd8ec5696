//! Looks at sixteen bytes at a time.

use wide::u8x16;

/// The `N` bytes at `at`, unless there are fewer.
#[inline(always)]
pub(crate) fn ahead<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
    // No position has the top bit. Without it the end cannot overflow, which saves a check.
    let at = at & usize::MAX >> 1;
    bytes.get(at..at + N)?.first_chunk()
}

/// The sixteen bytes at `at`, first byte lowest, with zeros past the end.
#[inline(always)]
pub(crate) fn window(bytes: &[u8], at: usize) -> u128 {
    match ahead(bytes, at) {
        Some(whole) => u128::from_le_bytes(*whole),
        None => short_window(bytes, at),
    }
}

#[inline(never)]
fn short_window(bytes: &[u8], at: usize) -> u128 {
    let rest = bytes.get(at..).unwrap_or_default();
    match bytes.last_chunk() {
        Some(last) if !rest.is_empty() => u128::from_le_bytes(*last) >> (8 * (16 - rest.len())),
        _ => padded(rest),
    }
}

/// Up to sixteen `bytes`, with zeros after them.
#[inline]
pub(crate) fn padded(bytes: &[u8]) -> u128 {
    let length = bytes.len();
    // Two overlapping pieces cover any length without a loop.
    if let (Some(front), Some(back)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*front)) | u128::from(u64::from_le_bytes(*back)) << (8 * (length - 8))
    } else if let (Some(front), Some(back)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*front)) | u64::from(u32::from_le_bytes(*back)) << (8 * (length - 4)))
            .into()
    } else if length > 0 {
        let placed = |at: usize| u32::from(bytes[at]) << (8 * at);
        (placed(0) | placed(length / 2) | placed(length - 1)).into()
    } else {
        0
    }
}

/// The first `count` bytes of a window, or all sixteen, with zeros after them.
#[inline(always)]
pub(crate) fn first_bytes(window: u128, count: usize) -> u128 {
    static MASKS: [u128; 17] = {
        let mut masks = [u128::MAX; 17];
        let mut count = 0;
        while count < 16 {
            masks[count] = (1 << (8 * count)) - 1;
            count += 1;
        }
        masks
    };
    window & MASKS[count.min(16)]
}

/// The position of the first quote, backslash or control character at or after `from`, or the length.
#[inline(always)]
pub(crate) fn end_of_plain_text(bytes: &[u8], mut from: usize) -> usize {
    loop {
        let found = match ahead(bytes, from) {
            Some(whole) => special(*whole),
            None => special(short_window(bytes, from).to_le_bytes()),
        };
        if found != 0 {
            return from + found.trailing_zeros() as usize;
        }
        from += 16;
    }
}

/// Like [`end_of_plain_text`], and appends the text up to there.
#[inline(always)]
pub(crate) fn copy_plain_text(bytes: &[u8], mut from: usize, out: &mut Vec<u8>) -> usize {
    loop {
        let block = match ahead(bytes, from) {
            Some(whole) => *whole,
            None => short_window(bytes, from).to_le_bytes(),
        };
        let found = special(block);
        if found != 0 {
            let count = found.trailing_zeros() as usize;
            append_first(block, count, out);
            return from + count;
        }
        out.extend_from_slice(&block);
        from += 16;
    }
}

/// Appends the first `count` bytes of `block`. A copy of a fixed size needs no call and no branch.
#[inline(always)]
pub(crate) fn append_first<const N: usize>(block: [u8; N], count: usize, out: &mut Vec<u8>) {
    let length = out.len();
    out.extend_from_slice(&block);
    out.truncate(length + count);
}

/// One bit for each byte that is not a digit.
#[inline(always)]
pub(crate) fn non_digits(bytes: [u8; 16]) -> u32 {
    let values = u8x16::from_array(bytes) - u8x16::splat(b'0');
    values.max(u8x16::splat(10)).simd_eq(values).to_bitmask()
}

/// One bit for each byte that is the same in both.
#[inline(always)]
pub(crate) fn equal_bytes(left: [u8; 16], right: [u8; 16]) -> u32 {
    u8x16::from_array(left).simd_eq(u8x16::from_array(right)).to_bitmask()
}

/// One bit for each quote, backslash or control character.
#[inline(always)]
pub(crate) fn special(bytes: [u8; 16]) -> u32 {
    let bytes = u8x16::from_array(bytes);
    let control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
    (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask()
}
