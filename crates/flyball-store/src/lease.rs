//! Leases, which keep two processes from running the same thing.
//!
//! The operating system or the database server frees them however a process ends. A process whose lease has passed to
//! another, as it can while it has no connection, commits nothing more at all, or if the lease is revocable, nothing
//! more under its fence.

use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::{Cluster, ClusterLease, Fence};
use crate::database::Location;
use crate::lease_files::LeaseFiles;
use crate::{Error, ErrorKind};

/// Held until it is dropped.
#[derive(Default)]
pub struct Lease {
    _in_folder: Option<LeaseFiles>,
    _in_cluster: Option<ClusterLease>,
}

/// What a lease is for.
pub(crate) struct Subject<'a> {
    pub group: &'a str,
    /// None stands for the whole group.
    pub item: Option<&'a str>,
    /// For users.
    pub description: String,
}

impl Lease {
    /// None if another process has it. With a `fence` it is revocable.
    pub(crate) fn acquire(
        location: &Location,
        cluster: Option<&Cluster>,
        fence: Option<Fence>,
        Subject { group, item, description }: Subject<'_>,
    ) -> Result<Option<Self>, Error> {
        let item = item.map(|item| format!("{group}\0{item}"));
        if let Location::File(file) = location {
            let files = LeaseFiles::lock(file, group, item.as_deref());
            let files = files.map_err(|error| Error::at(location, ErrorKind::Io, error))?;
            return Ok(files.map(|files| Self { _in_folder: Some(files), _in_cluster: None }));
        }
        // The nodes of a cluster share a whole group, and nobody else sees temporary state.
        let (Some(item), Some(cluster)) = (item, cluster) else { return Ok(Some(Self::default())) };
        let lease = cluster.lease(xxh3_64(item.as_bytes()) as i64, description, fence)?;
        Ok(lease.map(|lease| Self { _in_folder: None, _in_cluster: Some(lease) }))
    }
}
