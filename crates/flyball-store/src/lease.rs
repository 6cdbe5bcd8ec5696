//! Leases, which keep two processes from running the same thing.
//!
//! The operating system or the database server frees them however a process ends. A process whose lease has passed to
//! another, as it can while it has no connection, commits nothing more at all.

use std::fs::{File, TryLockError};
use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::cluster::{Cluster, ClusterLease};
use crate::database::Location;
use crate::{Error, ErrorKind, private};

/// Held until it is dropped.
#[derive(Default)]
pub struct Lease {
    locked_files: Vec<File>,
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
    /// None if another process has it.
    pub(crate) fn acquire(
        location: &Location,
        cluster: Option<&Cluster>,
        Subject { group, item, description }: Subject<'_>,
    ) -> Result<Option<Self>, Error> {
        let item = item.map(|item| format!("{group}\0{item}"));
        if let Location::File(file) = location {
            return match lock_files(&file.with_file_name("leases"), group, item.as_deref()) {
                Ok(files) => Ok(Some(Self { locked_files: files, _in_cluster: None })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(Error::at(location, ErrorKind::Io, error)),
            };
        }
        // The nodes of a cluster share a whole group, and nobody else sees temporary state.
        let (Some(item), Some(cluster)) = (item, cluster) else { return Ok(Some(Self::default())) };
        let lease = cluster.lease(xxh3_64(item.as_bytes()) as i64, description)?;
        Ok(lease.map(|lease| Self { locked_files: Vec::new(), _in_cluster: Some(lease) }))
    }
}

impl Drop for Lease {
    /// Closing would not do: a program that is being started shares the files for a moment.
    fn drop(&mut self) {
        for file in &self.locked_files {
            let _ = file.unlock();
        }
    }
}

/// The holder of an item shares the lock of its group, which keeps out anyone who wants the whole group.
fn lock_files(folder: &Path, group: &str, item: Option<&str>) -> Result<Vec<File>, TryLockError> {
    private::create_folder(folder).map_err(TryLockError::Error)?;
    let open = |name: &str| {
        let path = folder.join(format!("{:032x}", xxh3_128(name.as_bytes())));
        private::open_lock_file(&path).map_err(TryLockError::Error)
    };
    let group_file = open(group)?;
    let Some(item) = item else {
        group_file.try_lock()?;
        return Ok(vec![group_file]);
    };
    let item_file = open(item)?;
    group_file.try_lock_shared()?;
    item_file.try_lock()?;
    Ok(vec![group_file, item_file])
}
