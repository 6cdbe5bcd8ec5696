//! The writes that a transaction on PostgreSQL holds back, so that those of many turns take one round trip.
//!
//! They are sent before any statement that names one of their tables, and before the commit. So nothing can tell that
//! they have been held back.

use std::collections::BTreeMap;

use super::array::{of_numbers, of_texts};
use super::{InstanceRow, Status};
use crate::Error;
use crate::database::{Database, Param};

const MAX_WRITES: usize = 4096;
const MAX_BYTES: usize = 4 << 20;

/// Its parts do not see each other's changes, so no two of them may be for one row.
const WRITE_ALL: &str = "
    WITH changed AS (
        UPDATE instances SET status = new.status, turns = new.turns, due = new.due, node = new.node,
            updated = new.updated, keys = new.keys, outcome = new.outcome, state = new.state
        FROM unnest(?1::bigint[], ?2::text[], ?3::bigint[], ?4::bigint[], ?5::bigint[], ?6::bigint[], ?7::text[],
            ?8::text[], ?9::text[]) AS new (number, status, turns, due, node, updated, keys, outcome, state)
        WHERE instances.number = new.number
    ), without_parts AS (
        DELETE FROM parts WHERE instance = ANY (?10::bigint[])
    ), without_takings AS (
        DELETE FROM takings WHERE instance = ANY (?10::bigint[])
    ), subscribed AS (
        INSERT INTO subscriptions SELECT * FROM unnest(?11::bigint[], ?12::bigint[]) ON CONFLICT DO NOTHING
    ), unsubscribed AS (
        DELETE FROM subscriptions USING unnest(?13::bigint[], ?14::bigint[]) AS old (key, instance)
        WHERE subscriptions.key = old.key AND subscriptions.instance = old.instance
    ), noted AS (
        INSERT INTO history SELECT * FROM unnest(?15::bigint[], ?16::bigint[], ?17::bigint[], ?18::text[])
    )
    INSERT INTO notices (channel, node, batch, body)
    SELECT channel, 0, 0, body FROM unnest(?19::text[], ?20::text[]) WITH ORDINALITY AS new (channel, body, place)
    ORDER BY place";

#[derive(Default)]
pub(super) struct PendingWrites {
    /// The last change of each instance, by its number.
    changes: BTreeMap<i64, Change>,
    /// The instances whose parts and takings go.
    stateless: Vec<i64>,
    /// Whether there is to be a subscription, by its key and instance.
    subscriptions: BTreeMap<(i64, i64), bool>,
    history: Vec<Turn>,
    /// The channel and body of each.
    notices: Vec<(String, String)>,
    bytes: usize,
}

struct Change {
    status: Status,
    turns: i64,
    due: Option<i64>,
    node: Option<i64>,
    updated: i64,
    keys: String,
    outcome: Option<String>,
    state: Option<String>,
}

struct Turn {
    instance: i64,
    turn: i64,
    time: i64,
    notes: String,
}

impl PendingWrites {
    pub fn write_row(&mut self, record: &InstanceRow, keys: String) {
        let InstanceRow { number, status, turns, due, node, updated, .. } = *record;
        let outcome = record.outcome.clone();
        let state = record.state.clone();
        self.bytes += keys.len() + outcome.iter().chain(&state).map(String::len).sum::<usize>();
        if state.is_none() {
            self.stateless.push(number);
        }
        self.changes.insert(number, Change { status, turns, due, node, updated, keys, outcome, state });
    }

    pub fn set_subscription(&mut self, key: i64, instance: i64, is_wanted: bool) {
        self.subscriptions.insert((key, instance), is_wanted);
    }

    pub fn add_history(&mut self, instance: i64, turn: i64, time: i64, notes: &str) {
        self.bytes += notes.len();
        self.history.push(Turn { instance, turn, time, notes: notes.into() });
    }

    pub fn announce(&mut self, channel: &str, body: &str) {
        self.bytes += channel.len() + body.len();
        self.notices.push((channel.into(), body.into()));
    }

    /// How many writes there are for each table.
    fn counts(&self) -> [(&'static str, usize); 6] {
        [
            ("instances", self.changes.len()),
            ("parts", self.stateless.len()),
            ("takings", self.stateless.len()),
            ("subscriptions", self.subscriptions.len()),
            ("history", self.history.len()),
            ("notices", self.notices.len()),
        ]
    }

    fn len(&self) -> usize {
        self.counts().iter().map(|&(_, count)| count).sum()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MAX_WRITES || self.bytes >= MAX_BYTES
    }

    /// Whether `sql` names a table that any of them is for.
    pub fn may_affect(&self, sql: &str) -> bool {
        self.counts().iter().any(|&(table, count)| count > 0 && sql.contains(table))
    }

    pub fn send(self, database: &Database) -> Result<(), Error> {
        if self.len() == 0 {
            return Ok(());
        }
        let changes = || self.changes.values();
        let (added, removed): (Vec<_>, Vec<_>) =
            self.subscriptions.keys().partition(|&subscription| self.subscriptions[subscription]);
        let columns = [
            of_numbers(self.changes.keys().copied()),
            of_texts(changes().map(|change| change.status.name())),
            of_numbers(changes().map(|change| change.turns)),
            of_numbers(changes().map(|change| change.due)),
            of_numbers(changes().map(|change| change.node)),
            of_numbers(changes().map(|change| change.updated)),
            of_texts(changes().map(|change| change.keys.as_str())),
            of_texts(changes().map(|change| change.outcome.as_deref())),
            of_texts(changes().map(|change| change.state.as_deref())),
            of_numbers(self.stateless.iter().copied()),
            of_numbers(added.iter().map(|&&(key, _)| key)),
            of_numbers(added.iter().map(|&&(_, instance)| instance)),
            of_numbers(removed.iter().map(|&&(key, _)| key)),
            of_numbers(removed.iter().map(|&&(_, instance)| instance)),
            of_numbers(self.history.iter().map(|turn| turn.instance)),
            of_numbers(self.history.iter().map(|turn| turn.turn)),
            of_numbers(self.history.iter().map(|turn| turn.time)),
            of_texts(self.history.iter().map(|turn| turn.notes.as_str())),
            of_texts(self.notices.iter().map(|(channel, _)| channel.as_str())),
            of_texts(self.notices.iter().map(|(_, body)| body.as_str())),
        ];
        let params = columns.each_ref().map(|column| Param::from(column.as_str()));
        database.execute(WRITE_ALL, &params).map(drop)
    }
}
