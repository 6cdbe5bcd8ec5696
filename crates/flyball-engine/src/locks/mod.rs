//! Named locks and counted permits, which messages wait for without a thread.
//!
//! Wakers are called only after the table's mutex is released.

mod claim;
mod deadlock;
mod place;
mod snapshot;
mod table;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking_lot::Mutex;

use crate::error::MessageError;
use crate::limit::ConcurrencyLimit;
pub use claim::LockClaim;
pub use place::Place;
pub use snapshot::{LockParticipant, LockSnapshot};
pub(crate) use table::Blocker;
use table::{ClaimId, Table};

/// The locks of a process.
#[derive(Default)]
pub struct Locks {
    state: Mutex<State>,
    distributed: OnceLock<Box<dyn DistributedLock>>,
}

/// Decides between processes that share their locks. It is asked once a claim has the locks within this process.
pub trait DistributedLock: Send + Sync {
    /// Requests all of `names` at once.
    fn request(&self, names: &[Arc<str>]) -> Box<dyn LockRequest>;
}

/// A request to a [`DistributedLock`]. Dropping it releases the locks.
pub trait LockRequest: Send + Sync {
    /// Ready once it has the locks.
    fn poll(&self, context: &Context<'_>) -> Poll<()>;
}

#[derive(Default)]
struct State {
    table: Table,
    last_id: ClaimId,
    wakers: HashMap<ClaimId, Waker>,
    refused: HashMap<ClaimId, MessageError>,
}

/// A counting semaphore. A claim gets its permit together with its locks.
pub struct Permits {
    limit: Arc<ConcurrencyLimit>,
    description: String,
}

/// What a claim asks for.
pub(crate) struct ClaimRequest {
    pub names: Vec<Arc<str>>,
    pub permits: Option<Arc<Permits>>,
    /// Whether locks that are taken inside the claim stay held until it ends.
    pub is_transaction: bool,
    pub requester: Requester,
}

/// Who asks, for [snapshots](Locks::snapshots).
pub(crate) struct Requester {
    pub step: Arc<str>,
    /// Where the message came from.
    pub location: String,
    pub since: Instant,
}

impl Permits {
    /// `description` names one of them in the error for a cycle, as in "a connection to …".
    pub fn new(count: usize, description: String) -> Arc<Self> {
        Self::with_limit(ConcurrencyLimit::fixed(count, None), description)
    }

    pub(crate) fn with_limit(limit: Arc<ConcurrencyLimit>, description: String) -> Arc<Self> {
        Arc::new(Self { limit, description })
    }
}

impl Locks {
    /// From now on, a lock also has to be acquired from `distributed`.
    pub fn share(&self, distributed: Box<dyn DistributedLock>) {
        self.distributed.get_or_init(|| distributed);
    }

    /// Queues a claim, and says why it has to wait, if it does. Locks that `parent` holds are open to it.
    pub(crate) fn claim(
        self: &Arc<Self>,
        mut request: ClaimRequest,
        parent: Option<&LockClaim>,
    ) -> (LockClaim, Option<Blocker>) {
        request.names.sort();
        request.names.dedup();
        let request = Arc::new(request);
        let (id, blocker) = self.update(|state| {
            state.last_id += 1;
            state.table.insert(state.last_id, parent.and_then(LockClaim::id), request.clone());
            (state.last_id, state.table.blocker(state.last_id))
        });
        (LockClaim::new(self.clone(), id, &request, parent), blocker)
    }

    /// Takes up a change in the number of `permits`, and says whether a claim lacks nothing but one of them.
    pub(crate) fn grant_free_permits(&self, permits: &Arc<Permits>) -> bool {
        self.update(|state| {
            state.table.grant_free_permits(permits);
            state.table.has_claims_waiting_for(permits)
        })
    }

    /// Refuses one claim of each cycle of waits.
    pub(crate) fn break_deadlocks(&self) {
        let state = self.state.lock();
        if !state.table.has_nested_waiting_claim() {
            return;
        }
        let table = state.table.clone();
        drop(state);
        for deadlock in deadlock::find_all(table) {
            let id = deadlock.claim_to_refuse;
            let error = deadlock.error();
            self.update(|state| {
                let is_still_waiting = state.table.claims.get(&id).is_some_and(|entry| !entry.is_granted);
                if is_still_waiting {
                    state.table.remove(id);
                    state.refused.insert(id, error);
                    state.table.to_wake.push(id);
                }
            });
        }
    }

    /// Changes the state, and then wakes the claims that this has granted or refused.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let answer = change(&mut state);
        let State { table, wakers, .. } = &mut *state;
        let woken: Vec<_> = table.to_wake.drain(..).filter_map(|id| wakers.remove(&id)).collect();
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        answer
    }
}
