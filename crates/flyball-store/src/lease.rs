//! Leases, which keep two processes from running the same thing.
//!
//! The operating system or the database server frees them however a process ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::database::{Database, Location, params};
use crate::{Error, ErrorKind, private};

/// Held until it is dropped.
#[derive(Default)]
pub struct Lease {
    _locked_files: Vec<File>,
    _session: Option<Mutex<Database>>,
}

impl Lease {
    /// The lease on one item of `group`, or on the whole group. None if another process has it.
    pub(crate) fn acquire(
        location: &Location,
        group: &str,
        item: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let item = item.map(|item| format!("{group}\0{item}"));
        if let Location::File(file) = location {
            return match lock_files(&file.with_file_name("leases"), group, item.as_deref()) {
                Ok(files) => Ok(Some(Self { _locked_files: files, _session: None })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(Error::at(location, ErrorKind::Io, error)),
            };
        }
        match item {
            Some(item) if location.is_shared() => Self::acquire_advisory_lock(location, &item),
            // The nodes of a cluster share a whole group, and nobody else sees temporary state.
            _ => Ok(Some(Self::default())),
        }
    }

    fn acquire_advisory_lock(location: &Location, name: &str) -> Result<Option<Self>, Error> {
        let session = Database::open(location)?;
        let sql = "SELECT pg_try_advisory_lock(?1 # hashtext(current_schema()))::int::bigint";
        if session.number(sql, params![xxh3_64(name.as_bytes()) as i64])? != Some(1) {
            return Ok(None);
        }
        Ok(Some(Self { _locked_files: Vec::new(), _session: Some(session.into()) }))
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
