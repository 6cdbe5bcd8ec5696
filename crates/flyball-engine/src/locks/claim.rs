//! The guard for a message's locks and permit.
//!
//! A claim asks other processes for its locks only once it has them within this one.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::table::ClaimId;
use super::{ClaimRequest, LockRequest, Locks};
use crate::error::MessageError;

/// Waits for some locks and a permit, and then holds them until its last clone is dropped.
#[derive(Clone)]
pub struct LockClaim(Arc<Inner>);

struct Inner {
    locks: Arc<Locks>,
    id: ClaimId,
    is_in_transaction: bool,
    parent: Option<LockClaim>,
    /// The names that it also needs from the distributed lock.
    distributed_names: Vec<Arc<str>>,
    /// Its request for those of them that no ancestor has.
    distributed: OnceLock<Option<Arc<DistributedRequest>>>,
    /// For a transaction, the requests of the claims inside it.
    retained: Mutex<Vec<Arc<DistributedRequest>>>,
}

struct DistributedRequest {
    names: Vec<Arc<str>>,
    request: Box<dyn LockRequest>,
}

impl LockClaim {
    pub(super) fn new(locks: Arc<Locks>, id: ClaimId, request: &ClaimRequest, parent: Option<&Self>) -> Self {
        let is_distributed = locks.distributed.get().is_some();
        Self(Arc::new(Inner {
            locks,
            id,
            is_in_transaction: request.is_transaction || parent.is_some_and(Self::is_in_transaction),
            parent: parent.cloned(),
            distributed_names: if is_distributed { request.names.clone() } else { Vec::new() },
            distributed: OnceLock::new(),
            retained: Mutex::default(),
        }))
    }

    pub(super) fn id(&self) -> ClaimId {
        self.0.id
    }

    /// Whether this is a transaction's claim, or is inside one.
    pub(crate) fn is_in_transaction(&self) -> bool {
        self.0.is_in_transaction
    }

    /// Ready once the claim is granted, or refused to break a deadlock.
    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<Result<(), MessageError>> {
        let mut state = self.0.locks.state.lock();
        if let Some(error) = state.refused.get(&self.0.id) {
            return Poll::Ready(Err(error.clone()));
        }
        if !state.table.claims[&self.0.id].is_granted {
            state.wakers.insert(self.0.id, context.waker().clone());
            return Poll::Pending;
        }
        drop(state);
        match self.0.distributed.get_or_init(|| self.request_distributed()) {
            Some(distributed) => distributed.request.poll(context).map(Ok),
            None => Poll::Ready(Ok(())),
        }
    }

    /// Asks the distributed lock for the names that no ancestor has.
    fn request_distributed(&self) -> Option<Arc<DistributedRequest>> {
        let distributed_lock = self.0.locks.distributed.get()?;
        let mut names = self.0.distributed_names.clone();
        names.retain(|name| !self.ancestors().any(|ancestor| ancestor.holds_distributed(name)));
        if names.is_empty() {
            return None;
        }
        let request = Arc::new(DistributedRequest { request: distributed_lock.request(&names), names });
        if let Some(outermost_transaction) = self.ancestors().filter(|claim| claim.is_in_transaction()).last()
        {
            outermost_transaction.0.retained.lock().push(request.clone());
        }
        Some(request)
    }

    fn holds_distributed(&self, name: &Arc<str>) -> bool {
        self.0.distributed_names.contains(name)
            || self.0.retained.lock().iter().any(|request| request.names.contains(name))
    }

    /// Innermost first.
    fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.0.parent.as_ref(), |claim| claim.0.parent.as_ref())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // First, so that the next claim in this process queues behind those of other processes.
        self.distributed.take();
        self.retained.get_mut().clear();
        self.locks.update(|state| {
            state.wakers.remove(&self.id);
            state.refused.remove(&self.id);
            state.table.remove(self.id);
        });
    }
}
