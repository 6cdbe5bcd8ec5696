//! The leases of state in a folder, which are locks on files.
//!
//! Files are locked and removed only under one more lock, so nobody locks a file that has just lost its name.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use crate::private;

/// Its files are removed when it is dropped, unless others use them too.
pub(crate) struct LeaseFiles {
    database: PathBuf,
    files: Vec<(PathBuf, Locked)>,
}

/// A file that may be locked. Closing would not free it: a program that is being started shares it for a moment.
struct Locked(File);

impl LeaseFiles {
    /// None if it is taken. The holder of an item shares the lock of its group, which keeps out anyone who wants all that.
    pub fn lock(database: &Path, group: &str, item: Option<&str>) -> io::Result<Option<Self>> {
        let folder = folder_of(database);
        private::create_folder(&folder)?;
        // Declared first, so that it is dropped when the folder is free again.
        let mut lease = Self { database: database.into(), files: Vec::new() };
        let _folder_lock = lock_folder(database)?;
        let names = [(group, item.is_some())].into_iter().chain(item.map(|item| (item, false)));
        for (name, is_shared) in names {
            let path = folder.join(format!("{:032x}", xxh3_128(name.as_bytes())));
            let file = Locked(private::open_lock_file(&path)?);
            match if is_shared { file.0.try_lock_shared() } else { file.0.try_lock() } {
                Ok(()) => lease.files.push((path, file)),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(Some(lease))
    }

    /// Removes the files that crashes and earlier releases have left.
    pub fn remove_unused(database: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder_of(database))? {
            let _folder_lock = lock_folder(database)?;
            remove_if_unused(&entry?.path());
        }
        Ok(())
    }
}

impl Drop for LeaseFiles {
    fn drop(&mut self) {
        let Ok(_folder_lock) = lock_folder(&self.database) else { return };
        for (path, file) in self.files.drain(..) {
            drop(file);
            remove_if_unused(&path);
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn folder_of(database: &Path) -> PathBuf {
    database.with_file_name("leases")
}

fn lock_folder(database: &Path) -> io::Result<Locked> {
    let file = Locked(private::open_lock_file(&database.with_file_name("leases.lock"))?);
    file.0.lock()?;
    Ok(file)
}

/// A file that stays does no harm.
fn remove_if_unused(path: &Path) {
    let Ok(file) = File::options().write(true).open(path).map(Locked) else { return };
    if file.0.try_lock().is_ok() {
        let _ = fs::remove_file(path);
    }
}
