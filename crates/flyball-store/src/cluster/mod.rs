//! This process among the others on one PostgreSQL: its node, its leases, and the locks that they share.
//!
//! A transaction begins only while its node is in the table `nodes`. Others remove a node that has been silent for too
//! long, or whose lease they take. It can then rejoin under a new id, but only if it still has all its leases
//! that are not revocable.

mod fence;
mod leases;
mod locks;
mod node;

use std::sync::Arc;
use std::sync::atomic::{
    AtomicI64, AtomicU64,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::mpsc::{self, Sender};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::database::{Location, NODE_LEASE};
use crate::key::index_key;
use crate::outage::Outages;
use crate::{Error, ErrorKind};
pub use fence::Fence;
use locks::Grant;
use node::{Command, Node};

/// How long dropping a lease waits for others to be able to take it.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// A handle on the thread that keeps this process in the cluster.
#[derive(Clone)]
pub struct Cluster {
    /// Bounded by the leases and the messages in progress, each of which sends two.
    commands: Sender<Command>,
    node: Arc<AtomicI64>,
    renewed: Arc<Mutex<Instant>>,
    pub(crate) outages: Arc<Outages>,
}

/// A queued request for some locks. Dropping it gives them up.
pub struct ClusterLockRequest {
    id: u64,
    grant: Arc<Mutex<Grant>>,
    commands: Sender<Command>,
}

/// Held until it is dropped.
pub(crate) struct ClusterLease {
    key: i64,
    fence: Option<Fence>,
    cluster: Cluster,
}

impl Cluster {
    pub(crate) fn join(location: &Location, id: i64) -> Result<Self, Error> {
        let (commands, receiver) = mpsc::channel();
        let renewed = Arc::new(Mutex::new(Instant::now()));
        let cluster =
            Self { commands, node: Arc::new(id.into()), renewed: renewed.clone(), outages: Arc::default() };
        let mut node = Node::register(location, cluster.node.clone(), cluster.outages.clone(), renewed)?;
        std::thread::Builder::new()
            .name("cluster".into())
            .spawn(move || drop(node.serve(&receiver)))
            .map_err(|error| Error::at(location, ErrorKind::Other, error))?;
        Ok(cluster)
    }

    /// Why this process is no longer in the cluster, if it is not. It must then stop, for its locks may have new holders.
    pub fn failure(&self) -> Option<Error> {
        self.outages.failure()
    }

    /// Why this process is waiting for the database, if it is.
    pub fn outage(&self) -> Option<Error> {
        self.outages.current()
    }

    /// The id that this process has now.
    pub(crate) fn node(&self) -> Result<i64, Error> {
        self.failure().map_or_else(|| Ok(self.node.load(SeqCst)), Err)
    }

    /// Queues a request for all of `names` at once.
    pub fn request_locks(&self, names: &[Arc<str>]) -> ClusterLockRequest {
        static REQUESTS: AtomicU64 = AtomicU64::new(0);
        let id = REQUESTS.fetch_add(1, Relaxed);
        let grant = Arc::<Mutex<Grant>>::default();
        let names = names.iter().map(|name| index_key(name).into()).collect();
        // If the thread has ended, `failure` says why.
        let _ = self.commands.send(Command::Lock { id, names, grant: grant.clone() });
        ClusterLockRequest { id, grant, commands: self.commands.clone() }
    }

    pub(crate) fn new_fence(&self) -> Fence {
        Fence::new(self.renewed.clone())
    }

    /// None if it is taken. `subject` tells users what it is for. With a `fence` it is revocable.
    pub(crate) fn lease(
        &self,
        key: i64,
        subject: String,
        fence: Option<Fence>,
    ) -> Result<Option<ClusterLease>, Error> {
        let (reply, receiver) = mpsc::channel();
        let _ = self.commands.send(Command::AcquireLease { key, subject, fence: fence.clone(), reply });
        let closed = || Error::new(ErrorKind::Other, "the state has been closed");
        let is_acquired = receiver.recv().map_err(|_| self.failure().unwrap_or_else(closed))?;
        Ok(is_acquired.then(|| ClusterLease { key, fence, cluster: self.clone() }))
    }

    pub(crate) fn leave(&self) {
        self.send_and_wait(Command::Leave, NODE_LEASE);
        self.outages.set_policy(None);
    }

    /// For a command that may as well be left undone, so it is not waited for during an outage.
    fn send_and_wait(&self, command: impl FnOnce(Sender<()>) -> Command, timeout: Duration) {
        let (sender, done) = mpsc::channel();
        let _ = self.commands.send(command(sender));
        if self.outage().is_none() {
            let _ = done.recv_timeout(timeout);
        }
    }
}

impl ClusterLockRequest {
    /// Ready once it has the locks.
    pub fn poll(&self, context: &Context<'_>) -> Poll<()> {
        let mut grant = self.grant.lock();
        grant.waker = Some(context.waker().clone());
        if grant.is_granted { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for ClusterLockRequest {
    fn drop(&mut self) {
        let _ = self.commands.send(Command::Unlock(self.id));
    }
}

impl Drop for ClusterLease {
    fn drop(&mut self) {
        self.cluster
            .send_and_wait(|done| Command::ReleaseLease(self.key, self.fence.take(), done), RELEASE_TIMEOUT);
    }
}
