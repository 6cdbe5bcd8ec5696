//! What flows are loaded into.

use std::sync::Arc;
use std::task::{Context, Poll};

use flyball_component::{Registry, Services};
use flyball_engine::{DistributedLock, LockRequest, Locks};
use flyball_store::{Cluster, ClusterLockRequest};

use crate::settings::Pools;

/// The same for all flows of a process.
#[derive(Clone)]
pub struct Environment {
    /// What their steps share.
    pub services: Services,
    /// The verbs and formats that they can use.
    pub registry: Arc<Registry>,
    /// The pools of the settings file.
    pub pools: Pools,
}

struct ClusterLocks(Cluster);

struct PendingLock(ClusterLockRequest);

impl Environment {
    /// One with no pools of its own.
    pub fn new(services: Services, registry: impl Into<Arc<Registry>>) -> Self {
        Self { services, registry: registry.into(), pools: Pools::default() }
    }

    /// Has `locks` hold across all nodes, if the state is shared.
    pub fn share_locks(&self, locks: &Locks) {
        if let Some(cluster) = self.cluster() {
            locks.share(Box::new(ClusterLocks(cluster.clone())));
        }
    }

    /// The other processes, if the state is shared.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.services.store.as_ref()?.cluster()
    }
}

impl DistributedLock for ClusterLocks {
    fn request(&self, names: &[Arc<str>]) -> Box<dyn LockRequest> {
        Box::new(PendingLock(self.0.request_locks(names)))
    }
}

impl LockRequest for PendingLock {
    fn poll(&self, context: &Context<'_>) -> Poll<()> {
        self.0.poll(context)
    }
}
