//! A replica that this server has. It passes from each run of its job to the next, until it is released.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use flyball_flow::{Environment, ReplicaFacts};
use flyball_store::{Error, Fence, ReplicaStore, Store};
use parking_lot::Mutex;

use super::prepare::JobRequest;

pub(crate) struct Replica {
    pub(super) store: ReplicaStore,
    /// What its flow is loaded into. It commits nothing once the replica is lost.
    pub(super) environment: Environment,
    is_self_sufficient: AtomicBool,
    revision: AtomicI64,
    request: Mutex<JobRequest>,
}

impl Replica {
    /// None if another server has it.
    pub(super) fn lease(
        environment: &Environment,
        id: &str,
        number: usize,
    ) -> Result<Option<Arc<Self>>, Error> {
        let Some(store) = &environment.services.store else { return Ok(None) };
        let Some((store, fenced)) = store.lease_replica(id, number)? else { return Ok(None) };
        let mut environment = environment.clone();
        environment.services.store = Some(fenced);
        Ok(Some(Arc::new(Self {
            store,
            environment,
            is_self_sufficient: false.into(),
            revision: AtomicI64::new(0),
            request: Mutex::default(),
        })))
    }

    pub(super) fn number(&self) -> usize {
        self.store.number()
    }

    pub(super) fn is_first(&self) -> bool {
        self.number() == 1
    }

    /// Whether another server has taken it over.
    pub(super) fn is_lost(&self) -> bool {
        self.fence().is_some_and(Fence::is_lost)
    }

    fn fence(&self) -> Option<&Fence> {
        self.environment.services.store.as_ref().and_then(Store::fence)
    }

    /// The fence that its flow has to wait for, if two servers would do harm by both running it.
    pub(super) fn fence_for(&self, facts: ReplicaFacts) -> Option<Fence> {
        let needs_fence = facts.writes_to_disk || (facts.has_exclusive_source && self.is_first());
        self.fence().filter(|_| needs_fence).cloned()
    }

    /// Whether it has nothing to read. It then does not start its flow, which would begin the first replica's files anew.
    pub(super) fn is_standby(&self, facts: ReplicaFacts) -> bool {
        !self.is_first() && !facts.has_shared_source
    }

    pub(super) fn note_facts(&self, facts: ReplicaFacts) {
        self.is_self_sufficient.store(!facts.has_exclusive_source, Relaxed);
    }

    /// Whether the job does all its work without a first replica.
    pub(super) fn is_self_sufficient(&self) -> bool {
        self.is_self_sufficient.load(Relaxed)
    }

    pub(super) fn revision(&self) -> i64 {
        self.revision.load(Relaxed)
    }

    pub(super) fn request(&self) -> JobRequest {
        self.request.lock().clone()
    }

    /// Says what it runs from now on.
    pub(super) fn set(&self, revision: i64, request: JobRequest) {
        self.revision.store(revision, Relaxed);
        *self.request.lock() = request;
    }

    /// Gives it a new revision.
    pub(super) fn revise(&self) -> i64 {
        let revision = fastrand::i64(..);
        self.revision.store(revision, Relaxed);
        revision
    }
}
