//! What an instance has done that can be undone, in order. It knows what has changed since it was stored.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::data::Data;
use super::state::derive_key;
use crate::definition::TaskId;
use crate::stored::v3;

#[derive(Default)]
pub(super) struct UndoLog {
    /// By their positions. The highest is undone first.
    entries: BTreeMap<u64, UndoEntry>,
    /// An index of `entries`: the position of each key.
    positions: HashMap<u64, u64>,
    /// An index of `entries`: pairs of a `try` and the position of an entry inside it.
    by_try: BTreeSet<(u64, u64)>,
    /// The keys of the entries whose undo has begun, where a retry may come to their tasks again.
    undone: BTreeSet<u64>,
    /// Whether the log outlasts the instance, because its parent may have it undone.
    pub is_kept: bool,
    /// The error that the instance is cancelled with once all is undone.
    pub termination: Option<Data>,
    changed_positions: BTreeSet<u64>,
    newly_undone: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct UndoEntry {
    /// The task that has been done.
    pub task: TaskId,
    /// The task that undoes it, which is entered with `key` and `input`.
    pub undo: TaskId,
    /// It is the same when a retry does the task again.
    pub key: u64,
    pub input: Data,
    /// An object with the variables that the undo reads, as the task saw them.
    pub variables: Option<Data>,
    /// Stands for each `try` that the task was in.
    pub tries: Vec<u64>,
    /// Whether it stands for all that another workflow has done. If so, `input` is that instance's id.
    pub is_child: bool,
}

impl UndoLog {
    pub fn new(entries: BTreeMap<u64, UndoEntry>, undone: BTreeSet<u64>) -> Self {
        let mut log = Self { undone, ..Self::default() };
        for (position, entry) in entries {
            log.insert(position, entry);
        }
        log.mark_saved();
        log
    }

    /// The same entries for another instance. `copy` gives a value that can be stored with that one.
    pub fn copied(&self, mut copy: impl FnMut(&Data) -> Data) -> Self {
        let mut entries = self.entries.clone();
        for entry in entries.values_mut() {
            entry.input = copy(&entry.input);
            entry.variables = entry.variables.as_ref().map(&mut copy);
        }
        Self::new(entries, self.undone.clone())
    }

    /// How many tasks it remembers, undone or not.
    pub fn size(&self) -> usize {
        self.entries.len() + self.undone.len()
    }

    pub fn entries(&self) -> impl Iterator<Item = &UndoEntry> {
        self.entries.values()
    }

    pub fn get(&self, key: u64) -> Option<&UndoEntry> {
        self.entries.get(self.positions.get(&key)?)
    }

    /// The latest entry inside a `try`, or else of all.
    pub fn latest(&self, inside: Option<u64>) -> Option<&UndoEntry> {
        let Some(id) = inside else { return self.entries.values().next_back() };
        let (_, position) = self.by_try.range((id, 0)..=(id, u64::MAX)).next_back()?;
        self.entries.get(position)
    }

    /// Adds the latest entry, in place of any with its key.
    pub fn push(&mut self, entry: UndoEntry) {
        self.remove(entry.key);
        let position = self.entries.last_key_value().map_or(0, |(last, _)| last + 1);
        self.insert(position, entry);
    }

    /// Gives the entry with `key` one that is unused, so that it stays where it is when `key` is pushed again.
    pub fn set_aside(&mut self, key: u64) {
        let Some(&position) = self.positions.get(&key) else { return };
        let Some(entry) = self.remove(key) else { return };
        let mut key = derive_key(derive_key(key, u64::MAX - 1), position);
        while self.positions.contains_key(&key) || self.is_undone(key) {
            key = derive_key(key, u64::MAX - 1);
        }
        self.insert(position, UndoEntry { key, ..entry });
    }

    /// Has the entries inside the `try` `from` count as inside `to` too.
    pub fn hand_over(&mut self, from: u64, to: u64) {
        let inside = Vec::from_iter(self.by_try.range((from, 0)..=(from, u64::MAX)).map(|&(_, at)| at));
        for position in inside {
            if let Some(entry) = self.entries.get_mut(&position)
                && self.by_try.insert((to, position))
            {
                entry.tries.push(to);
                self.changed_positions.insert(position);
            }
        }
    }

    fn insert(&mut self, position: u64, entry: UndoEntry) {
        self.positions.insert(entry.key, position);
        self.by_try.extend(entry.tries.iter().map(|&id| (id, position)));
        self.entries.insert(position, entry);
        self.changed_positions.insert(position);
    }

    pub fn remove(&mut self, key: u64) -> Option<UndoEntry> {
        let position = self.positions.remove(&key)?;
        let entry = self.entries.remove(&position)?;
        for &id in &entry.tries {
            self.by_try.remove(&(id, position));
        }
        self.changed_positions.insert(position);
        Some(entry)
    }

    pub fn is_undone(&self, key: u64) -> bool {
        self.undone.contains(&key)
    }

    pub fn remember_undone(&mut self, key: u64) {
        self.undone.insert(key);
        self.newly_undone.push(key);
    }

    pub fn mark_saved(&mut self) {
        self.changed_positions.clear();
        self.newly_undone.clear();
    }

    pub fn collect_data<'a>(&'a self, all: &mut Vec<&'a Data>) {
        all.extend(self.entries().flat_map(UndoEntry::data));
        all.extend(&self.termination);
    }

    pub fn collect_changed_data<'a>(&'a self, all: &mut Vec<&'a Data>) {
        let changed = self.changed_positions.iter().filter_map(|position| self.entries.get(position));
        all.extend(changed.flat_map(UndoEntry::data));
    }

    /// None if there is nothing to store.
    pub fn to_stored(&self) -> Option<v3::UndoLog<'_>> {
        let is_used = self.size() > 0 || self.is_kept || self.termination.is_some();
        is_used.then(|| v3::UndoLog {
            entries: self.entries.iter().map(|(&position, entry)| (position, entry.to_stored())).collect(),
            undone: Cow::Borrowed(&self.undone),
            is_kept: self.is_kept,
            termination: self.termination.as_ref().map(Data::to_stored),
        })
    }

    /// None if nothing has changed.
    pub fn to_change(&self) -> Option<v3::UndoChange<'_>> {
        let stored = |&position: &u64| (position, self.entries.get(&position).map(UndoEntry::to_stored));
        let has_changed = !self.changed_positions.is_empty() || !self.newly_undone.is_empty();
        has_changed.then(|| v3::UndoChange {
            entries: self.changed_positions.iter().map(stored).collect(),
            undone: Cow::Borrowed(&self.newly_undone),
        })
    }
}

impl UndoEntry {
    /// The id of the instance that it stands for, if any.
    pub fn child(&self) -> Option<&str> {
        self.input.as_str().filter(|_| self.is_child)
    }

    fn data(&self) -> impl Iterator<Item = &Data> {
        std::iter::once(&self.input).chain(&self.variables)
    }

    fn to_stored(&self) -> v3::UndoEntry<'_> {
        v3::UndoEntry {
            task: self.task,
            undo: self.undo,
            key: self.key,
            input: self.input.to_stored(),
            variables: self.variables.as_ref().map(Data::to_stored),
            tries: Cow::Borrowed(&self.tries),
            is_child: self.is_child,
        }
    }
}
