//! Gives the engine's locks to the cluster to decide.

use std::sync::Arc;
use std::task::{Context, Poll};

use flyball_engine::{DistributedLock, LockRequest, Locks};
use flyball_store::{Cluster, ClusterLockRequest};

use crate::Services;

struct SharedLocks(Cluster);

struct SharedBid(ClusterLockRequest);

impl Services {
    /// Has `locks` hold across all nodes, if the state is shared.
    pub fn share_locks(&self, locks: &Locks) {
        self.cluster().into_iter().for_each(|cluster| locks.share(Box::new(SharedLocks(cluster.clone()))));
    }

    /// The other processes, if the state is shared.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.store.as_ref()?.cluster()
    }
}

impl DistributedLock for SharedLocks {
    fn bid(&self, names: &[Arc<str>]) -> Box<dyn LockRequest> {
        Box::new(SharedBid(self.0.bid(names)))
    }
}

impl LockRequest for SharedBid {
    fn poll(&self, context: &Context<'_>) -> Poll<()> {
        self.0.poll(context)
    }
}
