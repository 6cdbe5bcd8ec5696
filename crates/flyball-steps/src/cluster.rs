//! Gives the engine's locks to the cluster to decide.

use std::sync::Arc;
use std::task::{Context, Poll};

use flyball_engine::{Arbiter, Bid, Locks};
use flyball_store::{Cluster, LockBid};

use crate::Facilities;

struct SharedLocks(Cluster);

struct SharedBid(LockBid);

impl Facilities {
    /// Has `locks` hold across all nodes, if the state is shared.
    pub fn share_locks(&self, locks: &Locks) {
        self.cluster().into_iter().for_each(|cluster| locks.share(Box::new(SharedLocks(cluster.clone()))));
    }

    /// The other processes, if the state is shared.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.store.as_ref()?.cluster()
    }
}

impl Arbiter for SharedLocks {
    fn bid(&self, names: &[Arc<str>]) -> Box<dyn Bid> {
        Box::new(SharedBid(self.0.bid(names)))
    }
}

impl Bid for SharedBid {
    fn poll(&self, context: &Context<'_>) -> Poll<()> {
        self.0.poll(context)
    }
}
