//! The rows within the lookback that have been delivered. What [`Window::save`] gives is stored state.

use std::collections::BTreeMap;

use flyball_json::{Array, Number, Value};

use super::key::Key;

/// Hashes that tell a row from others with the same cursor value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fingerprint {
    /// Of its `id` and cursor value, or the same as `content` if it has no `id`.
    pub identity: u64,
    pub content: u64,
}

#[derive(Clone)]
struct Occurrences {
    value: Value,
    /// Rows can be alike in every column.
    delivered: u32,
    poll: u64,
    in_that_poll: u32,
}

/// The rows that were delivered and may be read again.
#[derive(Clone, Default)]
pub(super) struct Window {
    rows: BTreeMap<(Key, Fingerprint), Occurrences>,
    /// `id` has turned out not to tell rows apart, as in a join.
    pub ids_repeat: bool,
}

impl Window {
    /// Notes a row of the poll numbered `poll`, and says whether it is new.
    ///
    /// With `changes`, a row that has changed is new. Otherwise it is known by its `id`.
    pub fn observe(&mut self, key: &Key, value: &Value, row: Fingerprint, poll: u64, changes: bool) -> bool {
        let at = |content| (key.clone(), Fingerprint { content, ..row });
        let mut slot = at(row.content);
        if !changes
            && !self.ids_repeat
            && let Some((known, occurrences)) = self.rows.range(at(0)..=at(u64::MAX)).next()
            && *known != slot
        {
            // Either the row has been updated since an earlier poll, or two rows share an `id`.
            self.ids_repeat = occurrences.poll == poll;
            slot = if self.ids_repeat { slot } else { known.clone() };
        } else if self.rows.get(&slot).is_some_and(|occurrences| occurrences.poll == poll) {
            self.ids_repeat |= row.identity != row.content;
        }
        let fresh = || Occurrences { value: value.clone(), delivered: 0, poll, in_that_poll: 0 };
        let occurrences = self.rows.entry(slot).or_insert_with(fresh);
        occurrences.in_that_poll =
            if occurrences.poll == poll { occurrences.in_that_poll.saturating_add(1) } else { 1 };
        occurrences.poll = poll;
        let is_new = occurrences.in_that_poll > occurrences.delivered;
        occurrences.delivered += u32::from(is_new);
        is_new
    }

    pub fn forget_before(&mut self, floor: &Key) {
        while let Some(oldest) = self.rows.first_entry().filter(|oldest| oldest.key().0 < *floor) {
            oldest.remove();
        }
    }

    /// Forgets the rows that a whole poll did not give. They have changed or gone, so they are new if they come back.
    pub fn forget_unseen(&mut self, poll: u64) -> bool {
        let before = self.rows.len();
        self.rows.retain(|_, occurrences| occurrences.poll == poll);
        let mut has_forgotten = self.rows.len() < before;
        for occurrences in self.rows.values_mut() {
            has_forgotten |= occurrences.in_that_poll < occurrences.delivered;
            occurrences.delivered = occurrences.delivered.min(occurrences.in_that_poll);
        }
        has_forgotten
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Those that are never the position stay, since every poll reads them.
    pub fn forget_all_but_highest(&mut self) {
        self.forget_before(&Key::Highest);
    }

    /// A list of `[cursor value, fingerprint, count]`.
    pub fn save(&self) -> Value {
        let saved = self.rows.iter().map(|((_, row), occurrences)| {
            let fingerprint = format!("{:016x}{:016x}", row.identity, row.content);
            Array::from_iter([
                occurrences.value.clone(),
                fingerprint.into(),
                i64::from(occurrences.delivered).into(),
            ])
        });
        Value::Array(saved.map(Value::Array).collect())
    }

    pub fn restore(saved: &[Value], ids_repeat: bool) -> Self {
        let entry = |saved: &Value| {
            let Value::Array(parts) = saved else { return None };
            let [value, Value::String(hex), Value::Number(Number::Int(count))] = &parts[..] else {
                return None;
            };
            let both = u128::from_str_radix(hex, 16).ok()?;
            let row = Fingerprint { identity: (both >> 64) as u64, content: both as u64 };
            let delivered = (*count).try_into().ok()?;
            Some((
                (Key::of(value)?, row),
                Occurrences { value: value.clone(), delivered, poll: 0, in_that_poll: 0 },
            ))
        };
        Self { rows: saved.iter().filter_map(entry).collect(), ids_repeat }
    }
}
