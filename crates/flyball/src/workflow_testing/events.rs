//! The events of one run, with an index by key, as the store has them.

use std::collections::{BTreeSet, HashMap, HashSet};

use flyball_json::Value;
use flyball_workflow::{Event, Indexer, Shape, Time};

#[derive(Default)]
pub struct EventLog {
    /// The first has the number 1.
    events: Vec<StoredEvent>,
    identities: HashSet<String>,
    indexers: HashMap<Shape, Indexer>,
    /// Pairs of a key and the number of an event that has it.
    index: BTreeSet<(i64, u64)>,
}

pub struct StoredEvent {
    pub time: Time,
    /// The number of the instance that has emitted it.
    pub emitter: Option<usize>,
    pub event: Event,
    keys: Vec<i64>,
}

fn key_of(event: &Event, shape: &Shape, indexer: &Indexer) -> Option<i64> {
    if shape.kind.is_empty() || shape.kind == event.kind() { indexer.key(event) } else { None }
}

impl EventLog {
    /// The number of the latest event.
    pub fn last(&self) -> u64 {
        self.events.len() as u64
    }

    /// An event that has been seen is ignored.
    pub fn add(&mut self, event: &Event, time: Time, emitter: Option<usize>) {
        if !self.identities.insert(event.identity()) {
            return;
        }
        let keys =
            Vec::from_iter(self.indexers.iter().filter_map(|(shape, indexer)| key_of(event, shape, indexer)));
        let number = self.last() + 1;
        self.index.extend(keys.iter().map(|&key| (key, number)));
        self.events.push(StoredEvent { time, emitter, event: event.clone(), keys });
    }

    /// Takes back the events after the one with the number `last`.
    pub fn roll_back(&mut self, last: u64) {
        for (number, stored) in (last + 1..).zip(self.events.drain(last as usize..)) {
            self.identities.remove(&stored.event.identity());
            for key in stored.keys {
                self.index.remove(&(key, number));
            }
        }
    }

    /// Has all events, earlier and later, get their key for `shape`.
    pub fn require(&mut self, shape: &Shape) {
        if self.indexers.contains_key(shape) {
            return;
        }
        let indexer = Indexer::new(shape.clone());
        for (number, stored) in (1..).zip(&mut self.events) {
            if let Some(key) = key_of(&stored.event, shape, &indexer) {
                stored.keys.push(key);
                self.index.insert((key, number));
            }
        }
        self.indexers.insert(shape.clone(), indexer);
    }

    /// The events with `key` whose numbers are above `after`, and those numbers.
    pub fn with_key(&self, key: i64, after: u64) -> impl Iterator<Item = (u64, &StoredEvent)> {
        let entries = self.index.range((key, after + 1)..=(key, u64::MAX));
        entries.map(|&(_, number)| (number, &self.events[number as usize - 1]))
    }

    pub fn keys_after(&self, after: u64) -> impl Iterator<Item = i64> {
        self.events.iter().skip(after as usize).flat_map(|stored| stored.keys.iter().copied())
    }

    /// The envelopes of those that instances have emitted.
    pub fn emitted(&self) -> Vec<Value> {
        let emitted = self.events.iter().filter(|stored| stored.emitter.is_some());
        emitted.map(|stored| stored.event.envelope().clone()).collect()
    }
}
