//! What Flyball keeps from run to run: in one SQLite file, or in a PostgreSQL database that several processes share.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod checkpoint;
mod clerk;
mod cluster;
mod database;
mod lease;
mod ledger;
mod roster;
mod schema;
mod shelf;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

pub use checkpoint::{Checkpoint, Edit};
use clerk::Clerk;
pub use cluster::{Cluster, ClusterLockRequest};
use database::{Database, Place};
pub use lease::Lease;
pub use ledger::*;
pub use roster::JobStore;
pub use shelf::Namespace;
use xxhash_rust::xxh3::xxh3_128;

const FILE: &str = "state.db";
/// Well below what an index of PostgreSQL can hold.
const LONGEST_KEY: usize = 600;
const MAX_SERVERS: i64 = 1000;

/// Open state. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    place: Place,
    /// Tells this process from all others.
    node: i64,
    clerk: Clerk,
    cluster: Option<Cluster>,
}

/// Why the state cannot be used.
#[derive(Clone, Debug)]
pub struct Error(String);

fn is_address(location: &Path) -> bool {
    location.to_string_lossy().contains("://")
}

impl Store {
    /// Opens the state in a folder, which is made if it is missing, or at a `postgres://` address.
    pub fn open(location: &Path) -> Result<Self, Error> {
        let place = if is_address(location) {
            Place::Postgres(
                location.to_string_lossy().parse().map_err(|reason| format!("--state: {reason}"))?,
            )
        } else {
            std::fs::create_dir_all(location).map_err(|error| Error::about(location.display(), error))?;
            Place::File(location.join(FILE))
        };
        let (database, node) = (Database::open(&place)?, fastrand::i64(1..));
        let cluster = database.postgres().map(|_| Cluster::join(&place, node)).transpose()?;
        Ok(Self { clerk: Clerk::start(database, node)?, place, node, cluster })
    }

    /// Whether there can be state at `location`.
    pub fn exists(location: &Path) -> bool {
        is_address(location) || location.join(FILE).exists()
    }

    /// The saved results of a step with `once`.
    pub fn once(&self, flow: &str, step: &str) -> Namespace {
        Namespace::new(self.clerk.clone(), "once", flow, step)
    }

    /// How far a source has come, for each run id.
    pub fn positions(&self, flow: &str, step: &str) -> Namespace {
        Namespace::new(self.clerk.clone(), "position", flow, step)
    }

    /// The checkpoint of one run of a flow.
    pub fn checkpoint(&self, flow: &str, id: &str) -> Checkpoint {
        Checkpoint::new(self.clerk.clone(), format!("{} {flow} {id}", flow.len()))
    }

    /// A connection for the thread that runs workflows.
    pub fn ledger(&self) -> Result<WorkflowStore, Error> {
        WorkflowStore::open(&self.place, self.node)
    }

    /// The other processes, if the state is shared.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    /// The right to run the instance `id` of a workflow, or all its instances. None if another process has it.
    /// The nodes of a cluster can all have the second.
    pub fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Lease>, Error> {
        Lease::take(&self.place, workflow, id)
    }

    /// The sole right to one run's checkpoint.
    pub fn lease_run(&self, flow: &str, id: &str) -> Result<Option<Lease>, Error> {
        Lease::take(&self.place, &format!("the flow {flow}"), Some(id))
    }

    /// The jobs of the first seat that no server has. A folder has one seat, so this is None if another server uses it.
    pub fn roster(&self) -> Result<Option<JobStore>, Error> {
        for seat in 0..if self.cluster.is_some() { MAX_SERVERS } else { 1 } {
            if let Some(lease) = Lease::take(&self.place, "the servers", Some(&seat.to_string()))? {
                return Ok(Some(JobStore { clerk: self.clerk.clone(), seat, _lease: lease }));
            }
        }
        Ok(None)
    }

    /// Blocks until all that has been put is on the disk, and leaves the cluster.
    pub fn close(&self) {
        let _ = self.clerk.wait(|_| Ok(()));
        self.cluster.iter().for_each(Cluster::leave);
    }
}

/// `text`, or its start and a hash if it is too long for an index.
fn as_key(text: &str) -> Cow<'_, str> {
    if text.len() <= LONGEST_KEY {
        return text.into();
    }
    format!("{}…{:032x}", &text[..text.floor_char_boundary(LONGEST_KEY / 2)], xxh3_128(text.as_bytes()))
        .into()
}

impl Error {
    fn about(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{place}: the state cannot be used: {cause}"))
    }
}

impl From<String> for Error {
    fn from(reason: String) -> Self {
        Self(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
