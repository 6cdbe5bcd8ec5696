//! Gives the engine's locks to the cluster to decide.

use std::sync::Arc;
use std::task::{Context, Poll};

use flyball_engine::{Arbiter, Bid};
use flyball_store::{Cluster, LockBid};

pub struct SharedLocks(pub Cluster);

struct SharedBid(LockBid);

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
