//! The lock table: who holds and who waits for each lock and permit. It owns no thread or clock.
//!
//! A claim gets all of its locks and its permit at once, so it holds nothing while it waits. Only a claim
//! that was made inside another can close a cycle.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{ClaimRequest, Permits};

/// Claims are numbered in the order in which they are made.
pub(super) type ClaimId = u64;

#[derive(Clone, Default)]
pub(super) struct Table {
    pub claims: BTreeMap<ClaimId, Entry>,
    pub locks: HashMap<Arc<str>, Lock>,
    /// By the [address](key) of their [`Permits`].
    semaphores: HashMap<usize, Semaphore>,
    /// The claims that have stopped waiting since this was last emptied.
    pub to_wake: Vec<ClaimId>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub request: Arc<ClaimRequest>,
    pub parent: Option<ClaimId>,
    pub children: usize,
    pub is_granted: bool,
    /// For a transaction, the locks that claims inside it have left to it.
    retained: Vec<Arc<str>>,
}

#[derive(Clone, Default)]
pub(super) struct Lock {
    /// Each is inside the one before.
    pub holders: Vec<ClaimId>,
    pub waiting: BTreeSet<ClaimId>,
    /// The same claims by parent. Those of one parent go in order.
    waiting_by_parent: BTreeSet<(Option<ClaimId>, ClaimId)>,
}

#[derive(Clone, Default)]
struct Semaphore {
    holders: BTreeSet<ClaimId>,
    /// Claims that lacked only a permit when they were last looked at.
    waiting: BTreeSet<ClaimId>,
}

/// What there is too little of.
pub(crate) enum Blocker {
    /// More permits would not help.
    Lock(Arc<str>),
    Permits,
}

impl Table {
    pub fn insert(&mut self, id: ClaimId, parent: Option<ClaimId>, request: Arc<ClaimRequest>) {
        for name in &request.names {
            self.locks.entry(name.clone()).or_default().add_waiting(parent, id);
        }
        if let Some(parent) = parent.and_then(|parent| self.claims.get_mut(&parent)) {
            parent.children += 1;
        }
        self.claims
            .insert(id, Entry { request, parent, children: 0, is_granted: false, retained: Vec::new() });
        self.try_grant(id);
    }

    /// Releases or withdraws a claim, and grants what that makes possible.
    pub fn remove(&mut self, id: ClaimId) {
        let transaction = self.ancestors(id).find(|ancestor| self.claims[ancestor].request.is_transaction);
        let Some(Entry { request, parent, is_granted, retained, .. }) = self.claims.remove(&id) else {
            return;
        };
        if let Some(parent) = parent.and_then(|parent| self.claims.get_mut(&parent)) {
            parent.children -= 1;
        }
        let names: Vec<_> = request.names.iter().cloned().chain(retained).collect();
        for name in &names {
            let Some(lock) = self.locks.get_mut(name) else { continue };
            lock.remove_waiting(parent, id);
            lock.holders.retain(|&holder| holder != id);
            // Ancestors are older, so a later holder is the transaction itself or will leave the lock to it.
            if is_granted
                && let Some(transaction) = transaction
                && lock.holders.last().is_none_or(|&holder| holder < transaction)
            {
                lock.holders.push(transaction);
                self.claims.entry(transaction).and_modify(|entry| entry.retained.push(name.clone()));
            }
            if lock.holders.is_empty() && lock.waiting.is_empty() {
                self.locks.remove(name);
            }
        }
        if let Some(permits) = &request.permits
            && let Some(semaphore) = self.semaphores.get_mut(&key(permits))
        {
            semaphore.holders.remove(&id);
            semaphore.waiting.remove(&id);
        }
        self.grant_released_locks(names);
        if let Some(permits) = &request.permits {
            self.grant_free_permits(permits);
        }
    }

    /// Gives free permits to the oldest claims that can use them.
    pub fn grant_free_permits(&mut self, permits: &Arc<Permits>) {
        while let Some(semaphore) = self.semaphores.get_mut(&key(permits))
            && semaphore.holders.len() < permits.limit.get()
            && let Some(id) = semaphore.waiting.pop_first()
        {
            if self.blocking_lock(id).is_none() {
                self.grant(id);
            }
        }
        if self.semaphores.get(&key(permits)).is_some_and(|semaphore| semaphore.holders.is_empty()) {
            self.semaphores.remove(&key(permits));
        }
    }

    /// Whether a claim lacks nothing but one of these permits.
    pub fn has_claims_waiting_for(&self, permits: &Arc<Permits>) -> bool {
        self.semaphores.get(&key(permits)).is_some_and(|semaphore| !semaphore.waiting.is_empty())
    }

    pub fn oldest_holder(&self, permits: &Arc<Permits>) -> Option<ClaimId> {
        self.semaphores.get(&key(permits))?.holders.first().copied()
    }

    /// Oldest first.
    pub fn waiting_claims(&self) -> impl Iterator<Item = ClaimId> {
        self.claims.iter().filter(|(_, entry)| !entry.is_granted).map(|(&id, _)| id)
    }

    /// There can be no deadlock without one.
    pub fn has_nested_waiting_claim(&self) -> bool {
        self.claims.values().any(|entry| !entry.is_granted && entry.parent.is_some())
    }

    /// None if the claim has been granted.
    pub fn blocker(&self, id: ClaimId) -> Option<Blocker> {
        let Entry { request, is_granted, .. } = &self.claims[&id];
        if *is_granted {
            return None;
        }
        if request.permits.as_ref().is_some_and(|permits| self.has_claims_waiting_for(permits)) {
            return Some(Blocker::Permits);
        }
        self.blocking_lock(id).map(|(name, _)| Blocker::Lock(name.clone()))
    }

    /// A lock that a waiting claim cannot have yet, and the claim that holds it or is ahead in its queue.
    pub fn blocking_lock(&self, id: ClaimId) -> Option<(&Arc<str>, ClaimId)> {
        let Entry { request, parent, .. } = &self.claims[&id];
        for name in &request.names {
            let lock = &self.locks[name];
            if let Some(&holder) = lock.holders.last()
                && !self.ancestors(id).any(|ancestor| ancestor == holder)
            {
                return Some((name, holder));
            }
            if let Some(&(_, ahead)) = lock.waiting_by_parent.range((*parent, 0)..(*parent, id)).next() {
                return Some((name, ahead));
            }
        }
        None
    }

    /// Innermost first.
    pub fn ancestors(&self, id: ClaimId) -> impl Iterator<Item = ClaimId> {
        let parent = |id: &ClaimId| self.claims.get(id)?.parent;
        std::iter::successors(parent(&id), parent)
    }

    /// Tries the claims that wait for `names`, oldest first, until each name has been granted.
    fn grant_released_locks(&mut self, mut names: Vec<Arc<str>>) {
        let mut from = 0;
        while let Some(id) = self.oldest_waiting_for(&names, from) {
            self.try_grant(id);
            let entry = &self.claims[&id];
            if entry.is_granted {
                names.retain(|name| !entry.request.names.contains(name));
            }
            from = id + 1;
        }
    }

    fn oldest_waiting_for(&self, names: &[Arc<str>], from: ClaimId) -> Option<ClaimId> {
        let locks = names.iter().filter_map(|name| self.locks.get(name));
        locks.filter_map(|lock| lock.waiting.range(from..).next().copied()).min()
    }

    fn try_grant(&mut self, id: ClaimId) {
        if self.blocking_lock(id).is_some() {
            return;
        }
        match self.claims[&id].request.permits.clone() {
            None => self.grant(id),
            Some(permits) => {
                self.semaphores.entry(key(&permits)).or_default().waiting.insert(id);
                self.grant_free_permits(&permits);
            }
        }
    }

    fn grant(&mut self, id: ClaimId) {
        let entry = self.claims.get_mut(&id).expect("only known claims are granted");
        entry.is_granted = true;
        for name in &entry.request.names {
            let lock = self.locks.get_mut(name).expect("the claim waits for it");
            lock.remove_waiting(entry.parent, id);
            lock.holders.push(id);
        }
        if let Some(permits) = &entry.request.permits {
            self.semaphores.entry(key(permits)).or_default().holders.insert(id);
        }
        self.to_wake.push(id);
    }
}

impl Lock {
    fn add_waiting(&mut self, parent: Option<ClaimId>, id: ClaimId) {
        self.waiting.insert(id);
        self.waiting_by_parent.insert((parent, id));
    }

    fn remove_waiting(&mut self, parent: Option<ClaimId>, id: ClaimId) {
        self.waiting.remove(&id);
        self.waiting_by_parent.remove(&(parent, id));
    }
}

fn key(permits: &Arc<Permits>) -> usize {
    Arc::as_ptr(permits).addr()
}
