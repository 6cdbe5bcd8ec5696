//! A replica that this server has. It passes from each run of its job to the next, until it is released.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use flyball_flow::Environment;
use flyball_store::{Error, Fence, ReplicaStore, Store};
use parking_lot::Mutex;

use super::prepare::JobRequest;

pub(crate) struct Replica {
    pub(super) store: ReplicaStore,
    /// What its flow is loaded into. It commits nothing once the replica is lost.
    pub(super) environment: Environment,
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
        self.environment.services.store.as_ref().and_then(Store::fence).is_some_and(Fence::is_lost)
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
