//! What Flyball keeps from run to run: in one SQLite file, or in a PostgreSQL database that several processes share.
//!
//! A [`Store`] gives out a handle for each kind of state. PostgreSQL needs the cargo feature `postgres`.
//!
//! | Handle | Holds |
//! |---|---|
//! | [`Checkpoint`] | What the steps of one run have saved |
//! | [`Namespace`] | One step's values by key: results of `once`, or positions of a source |
//! | [`WorkflowStore`] | Workflow instances and events |
//! | [`JobStore`] | The jobs of one server |
//! | [`ReplicaStore`], [`Servers`] | A job that moves between servers, and what servers know of each other |
//! | [`TokenStore`], [`AuditLog`] | Who may use the servers, and who has |
//! | [`Lease`], [`Cluster`] | The right to run something, and locks between processes |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod audit;
mod backup;
mod checkpoint;
mod cluster;
mod crash_point;
mod database;
mod error;
mod jobs;
mod key;
mod lease;
mod lease_files;
mod namespace;
mod outage;
mod private;
mod replicas;
mod schema;
mod servers;
mod store;
mod tokens;
mod workflows;
mod writer;

pub use audit::{AuditEntry, AuditLog};
pub use backup::back_up;
pub use checkpoint::{Checkpoint, Edit};
pub use cluster::{Cluster, ClusterLockRequest, Fence};
pub use error::{Error, ErrorKind};
pub use jobs::JobStore;
pub use lease::Lease;
pub use namespace::{Namespace, NamespaceSummary, NamespaceValue};
pub use outage::{OutageEvent, OutagePolicy};
pub use replicas::{ReplicaStore, StoredReplica};
pub use servers::{JobRow, Poll, ReplicaRow, ServerRow, Servers};
pub use store::Store;
pub use tokens::{StoredToken, TokenStore};
pub use workflows::{
    InstanceInfo, InstanceRow, InstanceSet, NewEvent, RootId, Status, StoredEvent, Subscriptions,
    WorkflowStore, WorkflowTransaction,
};
