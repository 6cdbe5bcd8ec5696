//! Reading past the rows of the lookback, when they fill a query's `limit`.
//!
//! Every poll starts with those rows, so without this it would never get to a new one.

use flyball_json::Value;

use super::key::Key;

/// The reads of one poll of a query that has both `$1` and a `limit`.
#[derive(Clone, Default)]
pub(super) struct Pages {
    /// Where the page starts, unless it is the first.
    start: Option<(Key, Value)>,
    last_row: Option<(Key, Value)>,
    has_new_row: bool,
}

impl Pages {
    pub fn start(&self) -> Option<&Value> {
        self.start.as_ref().map(|(_, value)| value)
    }

    pub fn note_row(&mut self, key: Key, value: &Value, is_new: bool) {
        self.has_new_row |= is_new;
        if matches!(key, Key::Number(_) | Key::Time(_)) {
            self.last_row = Some((key, value.clone()));
        }
    }

    /// Ends a page. Another follows if this one had nothing new, and got further than where it started.
    pub fn turn(&mut self) {
        let Self { start, last_row, has_new_row } = std::mem::take(self);
        let got_further = |(last, _): &(Key, Value)| start.as_ref().is_none_or(|(start, _)| last > start);
        self.start = last_row.filter(|row| !has_new_row && got_further(row));
    }
}
