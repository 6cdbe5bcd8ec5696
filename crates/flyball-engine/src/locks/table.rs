//! Who holds and who waits for each lock and place. It owns no thread or clock.
//!
//! A claim gets all of its locks and its place at once, so it holds nothing while it waits. Only a claim
//! that was made inside another can close a cycle.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Permits, Request};

/// Claims are numbered in the order in which they are made.
pub(super) type Id = u64;

#[derive(Clone, Default)]
pub(super) struct Table {
    pub claims: BTreeMap<Id, Entry>,
    pub locks: HashMap<Arc<str>, Lock>,
    rooms: HashMap<usize, Room>,
    /// The claims that have been granted since this was last emptied.
    pub granted: Vec<Id>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub request: Arc<Request>,
    pub parent: Option<Id>,
    pub children: usize,
    pub is_granted: bool,
    /// Locks that claims inside this one have left to it.
    kept: Vec<Arc<str>>,
}

#[derive(Clone, Default)]
pub(super) struct Lock {
    /// Each is inside the one before.
    pub holders: Vec<Id>,
    pub waiting: BTreeSet<Id>,
    /// The same claims by parent. Those of one parent go in order.
    lines: BTreeSet<(Option<Id>, Id)>,
}

#[derive(Clone, Default)]
struct Room {
    holders: BTreeSet<Id>,
    /// Claims that lacked only a place when they were last looked at.
    ready: BTreeSet<Id>,
}

impl Table {
    pub fn insert(&mut self, id: Id, parent: Option<Id>, request: Arc<Request>) {
        for name in &request.names {
            let lock = self.locks.entry(name.clone()).or_default();
            lock.waiting.insert(id);
            lock.lines.insert((parent, id));
        }
        if let Some(parent) = parent.and_then(|parent| self.claims.get_mut(&parent)) {
            parent.children += 1;
        }
        self.claims.insert(id, Entry { request, parent, children: 0, is_granted: false, kept: Vec::new() });
        self.consider(id);
    }

    /// Releases or withdraws a claim, and grants what that makes possible.
    pub fn remove(&mut self, id: Id) {
        let keeper = self.ancestors(id).find(|ancestor| self.claims[ancestor].request.keeps);
        let Some(Entry { request, parent, is_granted, kept, .. }) = self.claims.remove(&id) else { return };
        if let Some(parent) = parent.and_then(|parent| self.claims.get_mut(&parent)) {
            parent.children -= 1;
        }
        let names: Vec<_> = request.names.iter().cloned().chain(kept).collect();
        for name in &names {
            let Some(lock) = self.locks.get_mut(name) else { continue };
            lock.leave_line(parent, id);
            lock.holders.retain(|&holder| holder != id);
            // Ancestors are older, so a later holder is the keeper itself or will leave the lock to it.
            if let Some(keeper) = keeper.filter(|&keeper| is_granted && lock.holders.last() < Some(&keeper)) {
                lock.holders.push(keeper);
                self.claims.entry(keeper).and_modify(|keeper| keeper.kept.push(name.clone()));
            }
            if lock.holders.is_empty() && lock.waiting.is_empty() {
                self.locks.remove(name);
            }
        }
        if let Some(room) = request.places.as_ref().and_then(|places| self.rooms.get_mut(&key(places))) {
            room.holders.remove(&id);
            room.ready.remove(&id);
        }
        self.reconsider(names);
        request.places.iter().for_each(|places| self.fill(places));
    }

    /// Gives free places to the oldest claims that can use them.
    pub fn fill(&mut self, places: &Arc<Permits>) {
        while let Some(room) = self.rooms.get_mut(&key(places))
            && room.holders.len() < places.level.get()
            && let Some(id) = room.ready.pop_first()
        {
            if self.obstacle(id).is_none() {
                self.grant(id);
            }
        }
        if self.rooms.get(&key(places)).is_some_and(|room| room.holders.is_empty()) {
            self.rooms.remove(&key(places));
        }
    }

    /// Whether a claim lacks nothing but one of these places.
    pub fn has_line(&self, places: &Arc<Permits>) -> bool {
        self.rooms.get(&key(places)).is_some_and(|room| !room.ready.is_empty())
    }

    pub fn holders_of(&self, places: &Arc<Permits>) -> impl Iterator<Item = Id> {
        self.rooms.get(&key(places)).into_iter().flat_map(|room| room.holders.iter().copied())
    }

    /// A lock that a waiting claim cannot have yet, and the claim that holds it or is ahead in its line.
    pub fn obstacle(&self, id: Id) -> Option<(&Arc<str>, Id)> {
        let Entry { request, parent, .. } = &self.claims[&id];
        request.names.iter().find_map(|name| {
            let lock = &self.locks[name];
            let is_stranger = |&holder: &Id| self.ancestors(id).all(|ancestor| ancestor != holder);
            let ahead = || lock.lines.range((*parent, 0)..(*parent, id)).next().map(|&(_, ahead)| ahead);
            Some((name, lock.holders.last().copied().filter(is_stranger).or_else(ahead)?))
        })
    }

    /// Innermost first.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        let parent = |id: &Id| self.claims.get(id)?.parent;
        std::iter::successors(parent(&id), parent)
    }

    /// Looks at those who wait for `names`, oldest first, until each name has been granted.
    fn reconsider(&mut self, mut names: Vec<Arc<str>>) {
        let mut from = 0;
        while let Some(&id) =
            names.iter().filter_map(|name| self.locks.get(name)?.waiting.range(from..).next()).min()
        {
            self.consider(id);
            let entry = &self.claims[&id];
            names.retain(|name| !(entry.is_granted && entry.request.names.contains(name)));
            from = id + 1;
        }
    }

    fn consider(&mut self, id: Id) {
        match self.claims[&id].request.places.clone() {
            _ if self.obstacle(id).is_some() => {}
            None => self.grant(id),
            Some(places) => {
                self.rooms.entry(key(&places)).or_default().ready.insert(id);
                self.fill(&places);
            }
        }
    }

    fn grant(&mut self, id: Id) {
        let entry = self.claims.get_mut(&id).expect("only known claims are considered");
        entry.is_granted = true;
        for name in &entry.request.names {
            let lock = self.locks.get_mut(name).expect("the claim waits for it");
            lock.leave_line(entry.parent, id);
            lock.holders.push(id);
        }
        if let Some(places) = &entry.request.places {
            self.rooms.entry(key(places)).or_default().holders.insert(id);
        }
        self.granted.push(id);
    }
}

impl Lock {
    fn leave_line(&mut self, parent: Option<Id>, id: Id) {
        self.waiting.remove(&id);
        self.lines.remove(&(parent, id));
    }
}

fn key(places: &Arc<Permits>) -> usize {
    Arc::as_ptr(places).addr()
}
