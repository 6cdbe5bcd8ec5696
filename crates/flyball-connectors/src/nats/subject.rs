//! Subjects, and filters, which are subjects that may have the wildcards `*` and `>`.

pub(super) const EVERYTHING: &str = ">";

pub(super) fn is_filter(text: &str) -> bool {
    !text.contains(char::is_whitespace) && !text.split('.').any(str::is_empty)
}

/// Whether a message can be published to it.
pub(super) fn is_literal(text: &str) -> bool {
    text.split('.').all(|word| !matches!(word, "" | "*" | ">") && !word.contains(char::is_whitespace))
}

/// The filter for the subjects that both select, if there are any.
pub(super) fn intersection(left: &str, right: &str) -> Option<String> {
    let mut left = left.split('.');
    let mut right = right.split('.');
    let mut words = Vec::new();
    loop {
        match (left.next(), right.next()) {
            (None, None) => break,
            (Some(">"), Some(word)) => words.extend(std::iter::once(word).chain(&mut right)),
            (Some(word), Some(">")) => words.extend(std::iter::once(word).chain(&mut left)),
            (Some("*"), Some(word)) | (Some(word), Some("*")) => words.push(word),
            (Some(word), Some(other)) if word == other => words.push(word),
            _ => return None,
        }
    }
    Some(words.join("."))
}

/// Whether `outer` selects all that `inner` does.
pub(super) fn covers(outer: &str, inner: &str) -> bool {
    intersection(outer, inner).is_some_and(|both| both == inner)
}

/// Whether `filters` and `wanted` select the same of a stream that has `stored`.
pub(super) fn select_alike(filters: &[String], wanted: &str, stored: &[String]) -> bool {
    stored.iter().all(|stored| {
        let mut delivered = filters.iter().filter_map(|filter| intersection(filter, stored));
        let is_delivered = |part: String| filters.iter().any(|filter| covers(filter, &part));
        delivered.all(|part| covers(wanted, &part)) && intersection(wanted, stored).is_none_or(is_delivered)
    })
}
