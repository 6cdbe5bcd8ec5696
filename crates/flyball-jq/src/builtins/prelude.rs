//! The standard functions that are written in jq. Each is parsed when it is first used.

use std::sync::{LazyLock, OnceLock};

use crate::syntax::{Definition, parse_definition};

const SOURCE: &str = include_str!("prelude.jq");

struct Entry {
    name: &'static str,
    arity: usize,
    source: &'static str,
    parsed: OnceLock<Definition<'static>>,
}

/// Each `def` at the start of a line is an entry.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |(offset, keyword): (usize, &str)| {
        let (head, _) = SOURCE[offset + keyword.len()..].split_once(':')?;
        let (name, arity) =
            head.split_once('(').map_or((head, 0), |(name, list)| (name, list.split(';').count()));
        Some(Entry { name, arity, source: &SOURCE[offset..], parsed: OnceLock::new() })
    };
    SOURCE.match_indices("\ndef ").filter_map(entry).collect()
});

pub(crate) fn signatures() -> impl Iterator<Item = (&'static str, usize)> + Clone {
    ENTRIES.iter().map(|entry| (entry.name, entry.arity))
}

pub(crate) fn find(name: &str, arity: usize) -> Option<&'static Definition<'static>> {
    let entry = ENTRIES.iter().find(|entry| entry.name == name && entry.arity == arity)?;
    Some(entry.parsed.get_or_init(|| parse_definition(entry.source).expect("the prelude is valid jq")))
}
