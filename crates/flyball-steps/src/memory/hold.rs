//! Messages that are held back, in the order in which they came.

use std::collections::BTreeMap;

use flyball_engine::Ack;
use flyball_json::{Object, Text, Value};
use flyball_workflow::Time;

use crate::checkpoint::StateHandle;

pub(crate) struct Held {
    pub key: Text,
    /// What it is sorted by, if anything.
    pub order: Value,
    pub value: Value,
    pub meta: Object,
    pub since: Time,
    pub ack: Ack,
}

/// Each message is saved once, by the first checkpoint that finds it here, so a checkpoint costs only what has changed.
#[derive(Default)]
pub(crate) struct Hold {
    messages: BTreeMap<u64, (Held, usize)>,
    next: u64,
    first_unsaved: u64,
    to_unsave: Vec<u64>,
    pub bytes: usize,
}

fn row(number: u64) -> String {
    format!("{number:020}")
}

impl Hold {
    pub fn add(&mut self, held: Held) -> u64 {
        let bytes = 2 * size_of::<Held>()
            + held.key.len()
            + held.value.weight(usize::MAX)
            + held.meta.len() * 2 * size_of::<Value>();
        self.messages.insert(self.next, (held, bytes));
        (self.next, self.bytes) = (self.next + 1, self.bytes + bytes);
        self.next - 1
    }

    pub fn remove(&mut self, number: u64) -> Held {
        let (held, bytes) = self.messages.remove(&number).expect("it is held");
        self.bytes -= bytes;
        self.to_unsave.extend((number < self.first_unsaved).then_some(number));
        held
    }

    /// The one that has been here longest, if that is `within` or more by `now`. The end of time releases all.
    pub fn overdue(&self, within: Option<Time>, now: Time) -> Option<&Held> {
        let (oldest, _) = self.messages.values().next()?;
        (now == Time::MAX || self.due(within)? <= now).then_some(oldest)
    }

    pub fn due(&self, within: Option<Time>) -> Option<Time> {
        Some(self.messages.values().next()?.0.since + within?)
    }

    pub fn save(&mut self, locker: &StateHandle) {
        self.to_unsave.drain(..).for_each(|number| locker.remove(row(number)));
        for (&number, (Held { key, order, value, meta, since, .. }, _)) in
            self.messages.range(self.first_unsaved..)
        {
            let fields =
                [key.clone().into(), order.clone(), value.clone(), meta.clone().into(), (*since).into()];
            locker.put(row(number), &Value::Array(fields.into_iter().collect()));
        }
        self.first_unsaved = self.next;
    }

    /// Gives `each` the number of each message and the message. Values under other keys than numbers are left out.
    pub fn restore(
        &mut self,
        saved: &BTreeMap<String, Value>,
        inherited: &Ack,
        mut each: impl FnMut(u64, &Held),
    ) {
        for (number, fields) in
            saved.iter().filter_map(|(number, fields)| Some((number.parse().ok()?, fields.items())))
        {
            let [Value::String(key), order, value, Value::Object(meta), Value::Number(since)] = fields else {
                continue;
            };
            let (key, order, value, meta) = (key.clone(), order.clone(), value.clone(), meta.clone());
            let held =
                Held { key, order, value, meta, since: since.to_f64() as Time, ack: inherited.share() };
            each(number, &held);
            self.next = number;
            self.add(held);
        }
        self.first_unsaved = self.next;
    }
}
