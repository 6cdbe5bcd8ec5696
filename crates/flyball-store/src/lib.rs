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
//! | [`Lease`], [`Cluster`] | The right to run something, and locks between processes |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod checkpoint;
mod cluster;
mod crash_point;
mod database;
mod error;
mod jobs;
mod key;
mod lease;
mod namespace;
mod outage;
mod private;
mod schema;
mod store;
mod workflows;
mod writer;

pub use checkpoint::{Checkpoint, Edit};
pub use cluster::{Cluster, ClusterLockRequest};
pub use error::{Error, ErrorKind};
pub use jobs::JobStore;
pub use lease::Lease;
pub use namespace::{Namespace, NamespaceSummary, NamespaceValue};
pub use outage::{OutageEvent, OutagePolicy};
pub use store::Store;
pub use workflows::{
    InstanceInfo, InstanceRow, InstanceSet, NewEvent, RootId, Status, StoredEvent, Subscriptions,
    WorkflowStore, WorkflowTransaction,
};
