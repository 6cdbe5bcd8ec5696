/// The position of the first quote, backslash or control character at or after `from`, or the length.
#[inline(always)]
pub(crate) fn end_of_plain_text(bytes: &[u8], mut from: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);

    // Eight bytes at a time. A borrow can flag a later byte wrongly, but never an earlier one.
    while let Some(word) = bytes.get(from..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        let found = (equal(word, b'"') | equal(word, b'\\') | below(word, b' ')) & (ONES << 7);
        if found != 0 {
            return from + found.trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    while bytes.get(from).is_some_and(|&byte| byte != b'"' && byte != b'\\' && byte >= b' ') {
        from += 1;
    }
    from
}
