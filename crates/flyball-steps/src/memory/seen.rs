//! The keys that `dedupe` has seen, in 17 bytes each.

use std::collections::{BTreeMap, HashMap, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_json::Value;
use flyball_workflow::Time;
use xxhash_rust::xxh3::xxh3_128;

use crate::checkpoint::StateHandle;

/// With 96 bits, a billion keys have less than one chance in a hundred billion of a false match.
type Hash = [u8; 12];
/// A table that grows needs its old and its new memory at once, so there are many small ones.
const TABLES: usize = 64;
const ENTRY_BYTES: usize = size_of::<(Hash, u32)>();
const MAX_ROW_BYTES: usize = 1 << 20;

pub(crate) struct Seen {
    /// When each was first seen, in ticks that wrap around.
    tables: Vec<HashMap<Hash, u32>>,
    within: Option<Time>,
    tick: Time,
    /// When keys were last forgotten, and when one was last added.
    swept: Time,
    added: Time,
    unsaved: Option<Vec<u8>>,
    /// The saved rows, with the time of their newest key.
    rows: VecDeque<(Time, String)>,
}

impl Seen {
    pub fn new(within: Option<Time>) -> Self {
        let tick = (within.unwrap_or(0) >> 24).max(100);
        Self {
            tables: vec![HashMap::new(); TABLES],
            within,
            tick,
            swept: 0,
            added: 0,
            unsaved: None,
            rows: VecDeque::new(),
        }
    }

    fn is_fresh(&self, now: Time) -> impl Fn(u32) -> bool + use<> {
        let (ticks, most) = ((now / self.tick) as u32, self.within.map(|within| (within / self.tick) as i32));
        // Signed, so that a clock which is set back forgets nothing.
        move |seen| most.is_none_or(|most| (ticks.wrapping_sub(seen) as i32) < most)
    }

    /// Takes note of `key`, and says whether it is new.
    pub fn insert(&mut self, key: &str, now: Time) -> bool {
        let is_fresh = self.is_fresh(now);
        if let Some(within) = self.within.filter(|within| now - self.swept > within / 2) {
            let has_any = now - self.added <= within;
            self.tables.iter_mut().for_each(|table| table.retain(|_, seen| has_any && is_fresh(*seen)));
            self.swept = now;
        }
        let hash: Hash = *xxh3_128(key.as_bytes()).to_le_bytes().first_chunk().expect("it has 16 bytes");
        let (table, ticks) = (&mut self.tables[usize::from(hash[0]) % TABLES], (now / self.tick) as u32);
        if table.get(&hash).is_some_and(|&seen| is_fresh(seen)) {
            return false;
        }
        table.insert(hash, ticks);
        self.unsaved
            .iter_mut()
            .for_each(|unsaved| unsaved.extend(hash.into_iter().chain(ticks.to_le_bytes())));
        self.added = now;
        true
    }

    pub fn bytes(&self) -> usize {
        self.tables.iter().map(|table| table.capacity() * (ENTRY_BYTES + 1)).sum()
    }

    pub fn save(&mut self, locker: &StateHandle) {
        let unsaved = self.unsaved.replace(Vec::new()).unwrap_or_default();
        for entries in unsaved.chunks(MAX_ROW_BYTES) {
            let row = format!("{}{:020}-{:08x}", locker.run_prefix(), self.added, fastrand::u32(..));
            locker.put(row.clone(), &BASE64_STANDARD.encode(entries).into());
            self.rows.extend(self.within.map(|_| (self.added, row)));
        }
        let horizon = self.added - self.within.unwrap_or(0);
        while let Some((_, row)) = self.rows.pop_front_if(|(time, _)| *time < horizon) {
            locker.remove(row);
        }
    }

    pub fn restore(&mut self, saved: BTreeMap<String, Value>, locker: &StateHandle, now: Time) {
        self.unsaved = locker.is_active().then(Vec::new);
        for (row, entries) in saved {
            let time = row.split('-').nth(1).and_then(|time| time.parse().ok()).unwrap_or(now);
            let is_current = self.within.is_none_or(|within| now - time <= within);
            let entries = BASE64_STANDARD
                .decode(entries.as_str().filter(|_| is_current).unwrap_or_default())
                .unwrap_or_default();
            for [hash @ .., a, b, c, d] in entries.as_chunks::<ENTRY_BYTES>().0 {
                self.tables[usize::from(hash[0]) % TABLES]
                    .insert(*hash, u32::from_le_bytes([*a, *b, *c, *d]));
            }
            self.added = self.added.max(time);
            self.rows.extend(self.within.map(|_| (time, row)));
        }
    }
}
