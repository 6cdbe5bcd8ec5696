//! Messages that are held back, in the order in which they came.

use std::collections::BTreeMap;

use flyball_component::state::{Rows, StateHandle};
use flyball_component::stateful::{DamagedState, Micros};
use flyball_engine::Ack;
use flyball_json::{Object, Text, Value};

/// What a message takes besides its content: its place in a tree whose nodes are half full, and in its step's index.
const ENTRY_BYTES: usize = 2 * size_of::<(u64, HeldMessage, usize)>() + 64;
/// Allocations are rounded up, and lists have room to grow. That adds about one part in this many.
const SLACK_PARTS: usize = 4;

/// The memory of a hash table with this `capacity`. While it grows it needs half as much again.
pub(super) fn table_bytes<Entry>(capacity: usize) -> usize {
    capacity * (size_of::<Entry>() + 1) * 8 / 7 * 3 / 2
}

pub(super) struct HeldMessage {
    pub key: Text,
    /// What it is sorted by, if anything.
    pub order: Value,
    pub value: Value,
    pub meta: Object,
    pub since: Micros,
    pub ack: Ack,
}

/// Each message is saved once, by the first checkpoint that finds it here, so a checkpoint costs only what has changed.
#[derive(Default)]
pub(super) struct HeldMessages {
    /// By number, each with its size.
    messages: BTreeMap<u64, (HeldMessage, usize)>,
    next: u64,
    first_unsaved: u64,
    /// Those that are saved and have left since.
    removed: Vec<u64>,
    pub bytes: usize,
}

/// The stored format of a held message: the list `[key, order, value, meta, since]`, in the row with its number.
struct StoredMessage {
    key: Text,
    order: Value,
    value: Value,
    meta: Object,
    since: Micros,
}

impl StoredMessage {
    fn row_key(number: u64) -> String {
        format!("{number:020}")
    }

    /// Rows with other keys than numbers are not messages.
    fn number(row_key: &str) -> Option<u64> {
        row_key.parse().ok()
    }

    fn from_row(row: &Value) -> Option<Self> {
        let [Value::String(key), order, value, Value::Object(meta), Value::Number(since)] = row.items()
        else {
            return None;
        };
        let since = since.to_f64() as Micros;
        Some(Self { key: key.clone(), order: order.clone(), value: value.clone(), meta: meta.clone(), since })
    }

    fn into_row(self) -> Value {
        Value::Array(
            [self.key.into(), self.order, self.value, self.meta.into(), self.since.into()]
                .into_iter()
                .collect(),
        )
    }
}

impl HeldMessages {
    /// Gives its number.
    pub fn add(&mut self, message: HeldMessage) -> u64 {
        let content = message.key.len()
            + message.order.weight(usize::MAX)
            + message.value.weight(usize::MAX)
            + Value::from(message.meta.clone()).weight(usize::MAX);
        let bytes = ENTRY_BYTES + content + content / SLACK_PARTS;
        let number = self.next;
        self.messages.insert(number, (message, bytes));
        self.next += 1;
        self.bytes += bytes;
        number
    }

    pub fn remove(&mut self, number: u64) -> HeldMessage {
        let (message, bytes) = self.messages.remove(&number).expect("it is held");
        self.bytes -= bytes;
        if number < self.first_unsaved {
            self.removed.push(number);
        }
        message
    }

    /// The one that has been here longest, if that is `within` or more by `now`. The end of time releases all.
    pub fn overdue(&self, within: Option<Micros>, now: Micros) -> Option<&HeldMessage> {
        let (oldest, _) = self.messages.values().next()?;
        (now == Micros::MAX || self.due(within)? <= now).then_some(oldest)
    }

    pub fn due(&self, within: Option<Micros>) -> Option<Micros> {
        let (oldest, _) = self.messages.values().next()?;
        Some(oldest.since + within?)
    }

    pub fn save(&mut self, state: &StateHandle) {
        for number in self.removed.drain(..) {
            state.remove(StoredMessage::row_key(number));
        }
        for (&number, (message, _)) in self.messages.range(self.first_unsaved..) {
            let stored = StoredMessage {
                key: message.key.clone(),
                order: message.order.clone(),
                value: message.value.clone(),
                meta: message.meta.clone(),
                since: message.since,
            };
            state.put(StoredMessage::row_key(number), &stored.into_row());
        }
        self.first_unsaved = self.next;
    }

    /// Gives `each` the number of each message and the message.
    pub fn restore(
        &mut self,
        saved: &Rows,
        ack: &Ack,
        mut each: impl FnMut(u64, &HeldMessage),
    ) -> Result<(), DamagedState> {
        for (row_key, row) in saved {
            let Some(number) = StoredMessage::number(row_key) else { continue };
            let StoredMessage { key, order, value, meta, since } =
                StoredMessage::from_row(row).ok_or_else(|| DamagedState(row_key.clone()))?;
            let message = HeldMessage { key, order, value, meta, since, ack: ack.share() };
            each(number, &message);
            self.next = number;
            self.add(message);
        }
        self.first_unsaved = self.next;
        Ok(())
    }
}

/// The number of messages in saved `rows`.
pub(super) fn count(rows: &Rows) -> usize {
    rows.keys().filter_map(|row_key| StoredMessage::number(row_key)).count()
}

/// Removes the saved messages with this canonical `key`, and says whether there were any.
pub(super) fn forget(rows: &mut Rows, key: &str) -> bool {
    let has_key = |row: &Value| StoredMessage::from_row(row).is_some_and(|stored| stored.key.as_str() == key);
    rows.extract_if(.., |row_key, row| StoredMessage::number(row_key).is_some() && has_key(row)).count() > 0
}
