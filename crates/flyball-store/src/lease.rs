//! Keeps two processes from running one instance. The system frees these locks however a process ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use crate::Error;

/// Held until it is dropped.
pub struct Lease {
    _locks: Vec<File>,
}

impl Lease {
    pub(crate) fn take(folder: &Path, workflow: &str, id: Option<&str>) -> Result<Option<Self>, Error> {
        let take = || {
            std::fs::create_dir_all(folder).map_err(TryLockError::Error)?;
            let open = |name: &str| {
                File::create(folder.join(format!("{:032x}", xxh3_128(name.as_bytes()))))
                    .map_err(TryLockError::Error)
            };
            let all = open(workflow)?;
            let Some(id) = id else { return all.try_lock().map(|()| vec![all]) };
            let one = open(&format!("{workflow}\0{id}"))?;
            all.try_lock_shared().and_then(|()| one.try_lock()).map(|()| vec![all, one])
        };
        match take() {
            Ok(locks) => Ok(Some(Self { _locks: locks })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::about(folder, error)),
        }
    }
}
