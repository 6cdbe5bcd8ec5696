//! The guard for a message's locks and permit.
//!
//! A claim asks other processes for its locks only once it has them within this one.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;

use super::place::{Occupancy, Phase, Place, ReturnOnWake};
use super::table::ClaimId;
use super::{ClaimRequest, LockRequest, Locks};
use crate::error::MessageError;

/// Waits for some locks and a permit, and then holds them until its last clone is dropped.
#[derive(Clone)]
pub struct LockClaim(Arc<Inner>);

struct Inner {
    locks: Arc<Locks>,
    /// None if it only stands for a place, and so is not in the table.
    id: Option<ClaimId>,
    occupancy: Option<Occupancy>,
    /// As the places around it know it.
    phase: Mutex<Phase>,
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
        let claim = Self(Arc::new(Inner {
            locks,
            id: Some(id),
            occupancy: None,
            phase: Mutex::new(Phase::Absent),
            is_in_transaction: request.is_transaction || parent.is_some_and(Self::is_in_transaction),
            parent: parent.cloned(),
            distributed_names: if is_distributed { request.names.clone() } else { Vec::new() },
            distributed: OnceLock::new(),
            retained: Mutex::default(),
        }));
        claim.0.occupancies().for_each(|(occupancy, _)| occupancy.place.note_locks(&request.names));
        claim
    }

    /// One that holds nothing, and tells `place` when the claims inside it wait.
    pub(crate) fn for_place(locks: Arc<Locks>, place: Arc<dyn Place>, parent: Option<&Self>) -> Self {
        Self(Arc::new(Inner {
            locks,
            id: None,
            occupancy: Some(Occupancy::new(place)),
            phase: Mutex::new(Phase::Absent),
            is_in_transaction: parent.is_some_and(Self::is_in_transaction),
            parent: parent.cloned(),
            distributed_names: Vec::new(),
            distributed: OnceLock::new(),
            retained: Mutex::default(),
        }))
    }

    /// That of the innermost claim that is in the table.
    pub(super) fn id(&self) -> Option<ClaimId> {
        self.0.id.or_else(|| self.0.parent.as_ref()?.id())
    }

    /// Whether it stands for a place, or is inside one.
    pub(crate) fn has_place(&self) -> bool {
        self.places().next().is_some()
    }

    /// Tells those places of a call that has overloaded its service.
    pub(crate) fn note_overload(&self) {
        self.places().for_each(|place| place.note_overload());
    }

    fn places(&self) -> impl Iterator<Item = &Arc<dyn Place>> {
        let claims = std::iter::once(self).chain(self.ancestors());
        claims.filter_map(|claim| Some(&claim.0.occupancy.as_ref()?.place))
    }

    /// Whether this is a transaction's claim, or is inside one.
    pub(crate) fn is_in_transaction(&self) -> bool {
        self.0.is_in_transaction
    }

    /// Ready once the claim is granted, or refused to break a deadlock, and its run has its place.
    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<Result<(), MessageError>> {
        let places = Vec::from_iter(self.places().cloned());
        if places.is_empty() {
            return self.poll_locks(context);
        }
        let waker =
            Waker::from(Arc::new(ReturnOnWake { places: places.clone(), waker: context.waker().clone() }));
        let polled = self.poll_locks(&Context::from_waker(&waker));
        self.0.set_phase(if polled.is_ready() { Phase::Granted } else { Phase::Waiting });
        let result = ready!(polled);
        for place in places.iter().rev() {
            ready!(place.poll_return(context.waker()));
        }
        Poll::Ready(result)
    }

    fn poll_locks(&self, context: &Context<'_>) -> Poll<Result<(), MessageError>> {
        let Some(id) = self.0.id else { return Poll::Ready(Ok(())) };
        let mut state = self.0.locks.state.lock();
        if let Some(error) = state.refused.get(&id) {
            return Poll::Ready(Err(error.clone()));
        }
        if !state.table.claims[&id].is_granted {
            state.wakers.insert(id, context.waker().clone());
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
        self.0.ancestors()
    }
}

impl Inner {
    fn ancestors(&self) -> impl Iterator<Item = &LockClaim> {
        std::iter::successors(self.parent.as_ref(), |claim| claim.0.parent.as_ref())
    }

    /// The places around it, innermost first, each with the number of claims in between.
    fn occupancies(&self) -> impl Iterator<Item = (&Occupancy, usize)> {
        let mut depth = 0;
        self.ancestors().filter_map(move |ancestor| {
            depth += usize::from(ancestor.0.id.is_some());
            Some((ancestor.0.occupancy.as_ref()?, depth))
        })
    }

    fn set_phase(&self, phase: Phase) {
        let before = std::mem::replace(&mut *self.phase.lock(), phase);
        self.occupancies().for_each(|(occupancy, depth)| occupancy.change(before, phase, depth));
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        self.set_phase(Phase::Absent);
        // First, so that the next claim in this process queues behind those of other processes.
        self.distributed.take();
        self.retained.get_mut().clear();
        self.locks.update(|state| {
            state.wakers.remove(&id);
            state.refused.remove(&id);
            state.table.remove(id);
        });
    }
}
