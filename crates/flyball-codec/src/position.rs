//! Lines and columns in UTF-8 text.

#[inline]
pub(crate) fn count_line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The number of characters on the last line of `text`, whose first line has `first_column` before it.
pub(crate) fn column_after(text: &[u8], first_column: usize) -> usize {
    match memchr::memrchr(b'\n', text) {
        Some(line_end) => count_characters(&text[line_end + 1..]),
        None => first_column + count_characters(text),
    }
}

fn count_characters(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}
