//! The keys that `dedupe` has seen, in 17 bytes each.

use std::collections::{HashMap, HashSet, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::state::{Rows, StateHandle};
use flyball_component::stateful::{DamagedState, Micros};
use flyball_json::{Object, Value};
use xxhash_rust::xxh3::xxh3_128;

/// With 96 bits, a billion keys have less than one chance in a hundred billion of a false match.
type Hash = [u8; 12];
/// A hash, and when its key was first seen, in ticks that wrap around.
type Entry = (Hash, u32);

/// A table that grows needs its old and its new memory at once, so there are many small ones.
const TABLES: usize = 64;
const ENTRY_BYTES: usize = size_of::<Entry>();
const MAX_ROW_ENTRIES: usize = 1 << 16;

pub(super) struct SeenKeys {
    tables: Vec<HashMap<Hash, u32>>,
    within: Option<Micros>,
    /// The length of a tick. It grows with `within`, so that 32 bits cover that many times over.
    tick: Micros,
    last_sweep: Micros,
    last_insert: Micros,
    /// None if nothing is saved.
    unsaved: Option<Vec<Entry>>,
    /// The saved rows that will expire, with the time of their newest key.
    rows: VecDeque<(Micros, String)>,
}

/// The stored format of the keys of one checkpoint, in the row `RUN-TIME-RANDOM`, where TIME is that of the newest.
///
/// Its value is `{tick, entries}`. The entries are in base64, each a hash and a little-endian count of ticks. Version 1
/// had the entries alone, in the ticks of the `within` of that time.
struct StoredKeys {
    tick: Option<Micros>,
    entries: Vec<Entry>,
}

impl StoredKeys {
    fn from_row(row: &Value) -> Option<Self> {
        let tick = match row.field("tick") {
            Some(tick) => Some(tick.to_text().parse().ok().filter(|&tick| tick > 0)?),
            None => None,
        };
        let bytes = BASE64_STANDARD.decode(row.field("entries").unwrap_or(row).as_str()?).ok()?;
        let entry = |&[hash @ .., a, b, c, d]: &[u8; ENTRY_BYTES]| (hash, u32::from_le_bytes([a, b, c, d]));
        Some(Self { tick, entries: bytes.as_chunks().0.iter().map(entry).collect() })
    }

    fn to_row(&self) -> Value {
        let bytes =
            self.entries.iter().flat_map(|(hash, ticks)| hash.iter().copied().chain(ticks.to_le_bytes()));
        let entries = BASE64_STANDARD.encode(Vec::from_iter(bytes)).into();
        match self.tick {
            Some(tick) => Object::from_iter([("tick", tick.into()), ("entries", entries)]).into(),
            None => entries,
        }
    }

    /// Each hash and when it was first seen, given the time of the newest.
    fn times(&self, newest: Micros, likely_tick: Micros) -> impl Iterator<Item = (Hash, Micros)> {
        let fits =
            |&tick: &Micros| self.entries.last().is_some_and(|&(_, ticks)| ticks == ticks_at(newest, tick));
        let tick = self.tick.or(Some(likely_tick).filter(fits));
        // With ticks of unknown length, all count as the newest, so that none is forgotten early.
        let age = move |ticks| {
            tick.map_or(0, |tick| Micros::from(ticks_at(newest, tick).wrapping_sub(ticks) as i32) * tick)
        };
        self.entries.iter().map(move |&(hash, ticks)| (hash, newest - age(ticks)))
    }
}

fn ticks_at(time: Micros, tick: Micros) -> u32 {
    (time / tick) as u32
}

fn hash_of(key: &str) -> Hash {
    *xxh3_128(key.as_bytes()).to_le_bytes().first_chunk().expect("it has 16 bytes")
}

impl SeenKeys {
    pub fn new(within: Option<Micros>) -> Self {
        Self {
            tables: vec![HashMap::new(); TABLES],
            within,
            tick: (within.unwrap_or(0) >> 24).max(100),
            last_sweep: 0,
            last_insert: 0,
            unsaved: None,
            rows: VecDeque::new(),
        }
    }

    /// Takes note of `key`, and says whether it is new.
    pub fn insert(&mut self, key: &str, now: Micros) -> bool {
        let ticks = ticks_at(now, self.tick);
        let max_age = self.within.map(|within| (within / self.tick) as i32);
        // Signed, so that a clock which is set back forgets nothing.
        let is_fresh = |seen: u32| max_age.is_none_or(|max_age| (ticks.wrapping_sub(seen) as i32) < max_age);
        if let Some(within) = self.within.filter(|within| now - self.last_sweep > within / 2) {
            let has_any = now - self.last_insert <= within;
            for table in &mut self.tables {
                table.retain(|_, seen| has_any && is_fresh(*seen));
            }
            self.last_sweep = now;
        }

        let hash = hash_of(key);
        let table = self.table(hash);
        if table.get(&hash).is_some_and(|&seen| is_fresh(seen)) {
            return false;
        }
        table.insert(hash, ticks);
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.push((hash, ticks));
        }
        self.last_insert = now;
        true
    }

    fn table(&mut self, hash: Hash) -> &mut HashMap<Hash, u32> {
        &mut self.tables[usize::from(hash[0]) % TABLES]
    }

    pub fn bytes(&self) -> usize {
        let entries: usize = self.tables.iter().map(HashMap::capacity).sum();
        entries * (ENTRY_BYTES + 1) + self.unsaved.as_ref().map_or(0, Vec::len) * ENTRY_BYTES
    }

    pub fn save(&mut self, state: &StateHandle) {
        let unsaved = self.unsaved.replace(Vec::new()).unwrap_or_default();
        for entries in unsaved.chunks(MAX_ROW_ENTRIES) {
            let row_key = format!("{}{:020}-{:08x}", state.run_prefix(), self.last_insert, fastrand::u32(..));
            state.put(
                row_key.clone(),
                &StoredKeys { tick: Some(self.tick), entries: entries.into() }.to_row(),
            );
            if self.within.is_some() {
                self.rows.push_back((self.last_insert, row_key));
            }
        }
        let horizon = self.last_insert - self.within.unwrap_or(0);
        while let Some((_, row_key)) = self.rows.pop_front_if(|(time, _)| *time < horizon) {
            state.remove(row_key);
        }
    }

    pub fn restore(&mut self, saved: Rows, state: &StateHandle, now: Micros) -> Result<(), DamagedState> {
        self.unsaved = state.is_active().then(Vec::new);
        let tick = self.tick;
        let horizon = self.within.map_or(Micros::MIN, |within| now - within);
        for (row_key, row) in saved {
            let newest = row_key.split('-').nth(1).and_then(|time| time.parse().ok());
            let Some((newest, stored)) = newest.zip(StoredKeys::from_row(&row)) else {
                return Err(DamagedState(row_key));
            };
            for (hash, time) in stored.times(newest, tick).filter(|&(_, time)| time >= horizon) {
                self.table(hash).insert(hash, ticks_at(time, tick));
            }
            self.last_insert = self.last_insert.max(newest);
            if self.within.is_some() {
                self.rows.push_back((newest, row_key));
            }
        }
        Ok(())
    }
}

/// The number of keys in saved `rows`.
pub(super) fn count(rows: &Rows) -> usize {
    let entries = rows.values().filter_map(StoredKeys::from_row).flat_map(|stored| stored.entries);
    HashSet::<Hash>::from_iter(entries.map(|(hash, _)| hash)).len()
}

/// Removes this canonical `key` from saved `rows`, and says whether it was there.
pub(super) fn forget(rows: &mut Rows, key: &str) -> bool {
    let hash = hash_of(key);
    let mut was_found = false;
    rows.retain(|_, row| {
        let Some(mut stored) = StoredKeys::from_row(row) else { return true };
        if stored.entries.extract_if(.., |(known, _)| *known == hash).count() > 0 {
            was_found = true;
            *row = stored.to_row();
        }
        !stored.entries.is_empty()
    });
    was_found
}
