//! Keys that fit into an index. Shortening a shortened key changes nothing, so a listed key finds its row.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_128;

/// Well below what an index of PostgreSQL can hold.
const MAX_KEY_BYTES: usize = 600;

/// `text`, or its start and a hash if it is too long for an index.
pub(crate) fn index_key(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_KEY_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(MAX_KEY_BYTES / 2)];
    format!("{start}…{:032x}", xxh3_128(text.as_bytes())).into()
}
