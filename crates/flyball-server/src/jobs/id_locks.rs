//! One lock for each job id, so that only one request at a time submits, replaces or cancels a job.

use std::collections::HashSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct IdLocks {
    held: Mutex<HashSet<String>>,
    released: Condvar,
}

pub(super) struct IdGuard<'a> {
    locks: &'a IdLocks,
    id: &'a str,
}

impl IdLocks {
    pub fn lock<'a>(&'a self, id: &'a str) -> IdGuard<'a> {
        let mut held = self.held.lock();
        self.released.wait_while(&mut held, |held| held.contains(id));
        held.insert(id.into());
        IdGuard { locks: self, id }
    }

    pub fn try_lock<'a>(&'a self, id: &'a str) -> Option<IdGuard<'a>> {
        let was_free = self.held.lock().insert(id.into());
        was_free.then(|| IdGuard { locks: self, id })
    }

    pub fn is_held(&self, id: &str) -> bool {
        self.held.lock().contains(id)
    }

    pub fn wait_until_all_free(&self) {
        self.released.wait_while(&mut self.held.lock(), |held| !held.is_empty());
    }
}

impl Drop for IdGuard<'_> {
    fn drop(&mut self) {
        self.locks.held.lock().remove(self.id);
        self.locks.released.notify_all();
    }
}
