//! Files and folders that only their user can read. State holds messages, and the parameters of jobs.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use parking_lot::Mutex;

/// Makes a folder if it is missing. One that is there stays as it is, and the folders above it are ordinary ones.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent() {
        fs::create_dir_all(parent)?;
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Opens a file that is only ever locked, and makes it if it is missing.
pub(crate) fn open_lock_file(path: &Path) -> io::Result<File> {
    let file = options().create(true).truncate(false).open(path)?;
    restrict(path);
    Ok(file)
}

/// Makes an empty database if there is none. SQLite gives the files beside it the same permissions.
pub(crate) fn create_database(path: &Path) {
    // Closing a file frees all of a process's SQLite locks on it, so no thread may go on while this one has it open.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    // If it cannot be made, opening it says why.
    let _ = options().create_new(true).open(path);
}

/// Takes the permissions of others from a database that an earlier release has made, and from all that is beside it.
pub(crate) fn restrict_state(database: &Path) {
    for extension in ["db", "db-wal", "db-shm", "db-journal"] {
        restrict(&database.with_extension(extension));
    }
    restrict(&database.with_file_name("leases.lock"));
    let leases = database.with_file_name("leases");
    if is_open_to_others(&leases) {
        for entry in fs::read_dir(&leases).into_iter().flatten().flatten() {
            restrict(&entry.path());
        }
        restrict(&leases);
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn is_open_to_others(path: &Path) -> bool {
    restricted_permissions(path).is_some()
}

/// State that belongs to another user, or is on a disk without permissions, is still used.
fn restrict(path: &Path) {
    if let Some(permissions) = restricted_permissions(path) {
        let _ = fs::set_permissions(path, permissions);
    }
}

/// None if there is nothing to change.
#[cfg(unix)]
fn restricted_permissions(path: &Path) -> Option<fs::Permissions> {
    use std::os::unix::fs::PermissionsExt;

    let mode = fs::metadata(path).ok()?.permissions().mode();
    (mode & 0o077 != 0).then(|| fs::Permissions::from_mode(mode & 0o7700))
}

#[cfg(not(unix))]
fn restricted_permissions(_path: &Path) -> Option<fs::Permissions> {
    None
}
