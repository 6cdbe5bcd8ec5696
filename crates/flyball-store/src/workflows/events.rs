//! Events, and the keys by which they and instances find each other.

use super::{RootId, WorkflowTransaction};
use crate::Error;
use crate::database::{Row, params};
use crate::key::index_key;

/// An event to store.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct NewEvent<'a> {
    pub identity: &'a str,
    pub kind: &'a str,
    pub time: i64,
    pub emitter: Option<(i64, RootId)>,
    pub audience: Option<RootId>,
    pub expires: Option<i64>,
    pub channel: Option<&'a str>,
    pub body: &'a str,
}

/// An event that has not expired.
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct StoredEvent {
    pub number: i64,
    pub time: i64,
    pub emitter: Option<i64>,
    pub body: String,
}

impl StoredEvent {
    fn read(row: &mut Row<'_>) -> Self {
        Self { number: row.number(), time: row.number(), emitter: row.optional_number(), body: row.text() }
    }
}

impl WorkflowTransaction<'_> {
    /// Gives its number, unless it has been sent before.
    pub fn add_event(&self, event: NewEvent<'_>) -> Result<Option<i64>, Error> {
        let NewEvent { identity, kind, time, emitter, audience, expires, channel, body } = event;
        let (emitter, family) = emitter.unzip();
        self.insert(
            "INSERT INTO events (identity, kind, time, emitter, family, audience, expires, channel, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO NOTHING",
            params![
                &*index_key(identity),
                kind,
                time,
                emitter,
                family,
                audience.unwrap_or(0),
                expires,
                channel,
                body
            ],
        )
    }

    /// Gives an event a key, and a turn to each instance that waits for that key.
    pub fn add_key(&self, key: i64, event: i64, now: i64) -> Result<(), Error> {
        self.execute("INSERT INTO event_keys VALUES (?1, ?2) ON CONFLICT DO NOTHING", params![key, event])?;
        let sql = "UPDATE instances SET due = ?2
                   WHERE number IN (SELECT instance FROM subscriptions WHERE key = ?1) AND (due IS NULL OR due > ?2)";
        self.update_instances(sql, params![key, now])
    }

    /// The first event with `key` after that number which is for `family`, and which `taker` has not taken. That is an
    /// instance, or a schedule with a number below 0.
    pub fn next_event(
        &self,
        key: i64,
        after: i64,
        taker: i64,
        family: RootId,
    ) -> Result<Option<StoredEvent>, Error> {
        let sql = "SELECT number, time, emitter, body FROM event_keys CROSS JOIN events
                   WHERE key = ?1 AND event > ?2 AND number = event AND audience IN (0, ?3)
                   AND NOT EXISTS (SELECT 1 FROM takings WHERE instance = ?4 AND takings.identity = events.identity)
                   ORDER BY event LIMIT 1";
        Ok(self.rows(sql, params![key, after, family, taker], StoredEvent::read)?.pop())
    }

    /// Keeps the event from expiring, and the instance from taking it again.
    pub fn take_event(&self, event: i64, identity: &str, instance: i64) -> Result<(), Error> {
        self.execute(
            "INSERT INTO takings VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            params![instance, &*index_key(identity)],
        )?;
        self.execute(
            "UPDATE events SET expires = NULL WHERE number = ?1 AND expires IS NOT NULL",
            params![event],
        )
        .map(drop)
    }

    /// The number of the latest event.
    pub fn last_event(&self) -> Result<i64, Error> {
        Ok(self.number("SELECT coalesce(max(number), 0) FROM events", &[])?.unwrap_or_default())
    }

    /// Up to `limit` keys of the events after that number.
    pub fn keys_after(&self, after: i64, limit: i64) -> Result<Vec<i64>, Error> {
        let sql = "SELECT key FROM event_keys WHERE event > ?1 ORDER BY event LIMIT ?2";
        self.rows(sql, params![after, limit], |row| row.number())
    }

    /// Forgets that a schedule has taken events which are themselves forgotten.
    pub fn forget_takings(&self, taker: i64) -> Result<(), Error> {
        let sql = "DELETE FROM takings WHERE instance = ?1 AND identity NOT IN (SELECT identity FROM events)";
        self.execute(sql, params![taker]).map(drop)
    }

    /// The next events of one type, or of all if `kind` is empty.
    pub fn events_after(&self, kind: &str, after: i64, limit: i64) -> Result<Vec<StoredEvent>, Error> {
        let sql = "SELECT number, time, emitter, body FROM events
                   WHERE number > ?2 AND ?1 IN ('', kind) AND body IS NOT NULL ORDER BY number LIMIT ?3";
        self.rows(sql, params![kind, after, limit], StoredEvent::read)
    }

    /// The next events that one family has emitted.
    pub fn emitted_by(&self, family: RootId, after: i64, limit: i64) -> Result<Vec<StoredEvent>, Error> {
        let sql = "SELECT number, time, emitter, body FROM events WHERE family = ?1 AND number > ?2 ORDER BY number LIMIT ?3";
        self.rows(sql, params![family, after, limit], StoredEvent::read)
    }

    /// The number, type and extractors of the shapes after that number.
    pub fn shapes_after(&self, after: i64) -> Result<Vec<(i64, String, String)>, Error> {
        let sql = "SELECT number, kind, extractors FROM shapes WHERE number > ?1 ORDER BY number";
        self.rows(sql, params![after], |row| (row.number(), row.text(), row.text()))
    }

    /// Adds a shape.
    pub fn add_shape(&self, kind: &str, extractors: &str) -> Result<(), Error> {
        self.execute("INSERT INTO shapes (kind, extractors) VALUES (?1, ?2)", params![kind, extractors])
            .map(drop)
    }

    /// When the next event expires, of all or of those that are announced on `channel`.
    pub fn next_expiry(&self, channel: Option<&str>) -> Result<Option<i64>, Error> {
        let sql = "SELECT expires FROM events WHERE expires IS NOT NULL AND (?1 = '' OR channel = ?1) ORDER BY expires LIMIT 1";
        self.number(sql, params![channel.unwrap_or_default()])
    }

    /// Withdraws events that nobody has taken in time. One that has woken an instance waits until `later` for that instance to take it or not.
    pub fn expire_events(&self, now: i64, later: i64, limit: i64) -> Result<(), Error> {
        let sql =
            "SELECT number, channel, body FROM events WHERE expires <= ?1 ORDER BY expires, number LIMIT ?2";
        let expired =
            self.rows(sql, params![now, limit], |row| (row.number(), row.optional_text(), row.text()))?;
        for (event, channel, body) in expired {
            let woken_instance = "SELECT instance FROM event_keys CROSS JOIN subscriptions CROSS JOIN instances
                         WHERE event = ?1 AND subscriptions.key = event_keys.key AND number = instance AND due <= ?2 LIMIT 1";
            if self.number(woken_instance, params![event, now])?.is_some() {
                self.execute("UPDATE events SET expires = ?2 WHERE number = ?1", params![event, later])?;
                continue;
            }
            self.execute("DELETE FROM event_keys WHERE event = ?1", params![event])?;
            self.execute("UPDATE events SET expires = NULL, body = NULL WHERE number = ?1", params![event])?;
            if let Some(channel) = channel {
                self.announce(&channel, &body)?;
            }
        }
        Ok(())
    }

    /// Forgets up to `limit` of the events from before `time`, and says whether it was as many.
    pub fn forget_events(&self, time: i64, limit: i64) -> Result<bool, Error> {
        let sql = "SELECT number FROM (SELECT number, time FROM events WHERE expires IS NULL ORDER BY number LIMIT ?2) AS oldest
                   WHERE time < ?1";
        let old = self.rows(sql, params![time, limit], |row| row.number())?;
        for &event in &old {
            self.execute("DELETE FROM event_keys WHERE event = ?1", params![event])?;
            self.execute("DELETE FROM events WHERE number = ?1", params![event])?;
        }
        Ok(old.len() as i64 == limit)
    }
}
