//! Gives the engine's locks to the cluster to decide.

use std::sync::Arc;
use std::task::{Context, Poll};

use flyball_engine::{Arbiter, Bid, Runtime};
use flyball_store::{Cluster, LockBid, Store};

struct SharedLocks(Cluster);

struct SharedBid(LockBid);

pub fn share_locks(runtime: &dyn Runtime, store: Option<&Store>) {
    if let Some(cluster) = store.and_then(Store::cluster) {
        runtime.locks().share(Box::new(SharedLocks(cluster.clone())));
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
