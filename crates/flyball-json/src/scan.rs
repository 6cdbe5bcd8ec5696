//! Looks at sixteen bytes at a time.

use wide::u8x16;

/// The sixteen bytes at `at`, first byte lowest, with zeros past the end.
#[inline(always)]
pub(crate) fn window(bytes: &[u8], at: usize) -> u128 {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(whole) => u128::from_le_bytes(*whole),
        None => short_window(bytes, at),
    }
}

fn short_window(bytes: &[u8], at: usize) -> u128 {
    let rest = bytes.get(at..).unwrap_or_default();
    match bytes.last_chunk() {
        Some(last) if !rest.is_empty() => u128::from_le_bytes(*last) >> (8 * (16 - rest.len())),
        _ => rest.iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte)),
    }
}

/// The position of the first quote, backslash or control character at or after `from`, or the length.
#[inline(always)]
pub(crate) fn end_of_plain_text(bytes: &[u8], mut from: usize) -> usize {
    loop {
        let found = match bytes.get(from..).and_then(<[u8]>::first_chunk) {
            Some(whole) => special(*whole),
            None => special(short_window(bytes, from).to_le_bytes()),
        };
        if found != 0 {
            return from + found.trailing_zeros() as usize;
        }
        from += 16;
    }
}

/// Whether `text` can stand between quotes as it is.
#[inline(always)]
pub(crate) fn is_plain(text: &[u8]) -> bool {
    if text.len() >= 16 {
        return end_of_plain_text(text, 0) == text.len();
    }
    // Two overlapping pieces cover any length without a loop.
    let (front, back) = match (
        text.first_chunk::<8>().zip(text.last_chunk::<8>()),
        text.first_chunk::<4>().zip(text.last_chunk::<4>()),
    ) {
        (Some((front, back)), _) => (u64::from_le_bytes(*front), u64::from_le_bytes(*back)),
        (_, Some((front, back))) => {
            let both = u64::from(u32::from_le_bytes(*front)) << 32 | u64::from(u32::from_le_bytes(*back));
            (both, both)
        }
        _ => return text.iter().all(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\'),
    };
    special((u128::from(front) << 64 | u128::from(back)).to_le_bytes()) == 0
}

/// One bit for each quote, backslash or control character.
#[inline(always)]
fn special(bytes: [u8; 16]) -> u32 {
    let bytes = u8x16::from_array(bytes);
    let control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
    (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask()
}
