//! This process among the others on one PostgreSQL: its lease, and the locks that they share.
//!
//! A process that has lost its lease has lost its locks, and can commit nothing more.

mod node;

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::task::{Context, Poll};

use parking_lot::Mutex;

use crate::database::{Location, NODE_LEASE};
use crate::key::index_key;
use crate::{Error, ErrorKind};
use node::{Command, Node, RequestState};

/// A handle on the thread that renews the lease.
#[derive(Clone)]
pub struct Cluster {
    /// Bounded by the messages in progress, each of which sends two.
    commands: Sender<Command>,
    failure: Arc<Mutex<Option<Error>>>,
}

/// A queued request for some locks. Dropping it gives them up.
pub struct ClusterLockRequest {
    state: Arc<Mutex<RequestState>>,
    commands: Sender<Command>,
}

impl Cluster {
    pub(crate) fn join(location: &Location, id: i64) -> Result<Self, Error> {
        let mut node = Node::register(location, id)?;
        let (commands, receiver) = mpsc::channel();
        let cluster = Self { commands, failure: Arc::default() };
        let failure = cluster.failure.clone();
        let serve = move || {
            let outcome = node.serve(&receiver);
            *failure.lock() = outcome.err();
        };
        std::thread::Builder::new()
            .name("cluster".into())
            .spawn(serve)
            .map_err(|error| Error::at(location, ErrorKind::Other, error))?;
        Ok(cluster)
    }

    /// Why this process is no longer in the cluster, if it is not. It must then stop, for its locks may have new holders.
    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().clone()
    }

    /// Queues a request for all of `names` at once.
    pub fn request_locks(&self, names: &[Arc<str>]) -> ClusterLockRequest {
        let state = Arc::<Mutex<RequestState>>::default();
        let names = names.iter().map(|name| index_key(name).into()).collect();
        // If the thread has ended, `failure` says why.
        let _ = self.commands.send(Command::Lock { names, state: state.clone() });
        ClusterLockRequest { state, commands: self.commands.clone() }
    }

    pub(crate) fn leave(&self) {
        let (sender, left) = mpsc::channel();
        let _ = self.commands.send(Command::Leave(sender));
        let _ = left.recv_timeout(NODE_LEASE);
    }
}

impl ClusterLockRequest {
    /// Ready once it has the locks.
    pub fn poll(&self, context: &Context<'_>) -> Poll<()> {
        let mut state = self.state.lock();
        state.waker = Some(context.waker().clone());
        if state.is_granted { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for ClusterLockRequest {
    fn drop(&mut self) {
        let _ = self.commands.send(Command::Release(self.state.clone()));
    }
}
