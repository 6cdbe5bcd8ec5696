//! Copies the state in a folder while it is in use.
//!
//! The copy is what a crash at one instant would have left: the database as of one commit, and the files of buffers that
//! this commit needs.

use std::fs::{self, File};
use std::io::{self, ErrorKind::NotFound};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::{Connection, OpenFlags};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::DriverError;
use crate::store::{FILE, is_address};
use crate::{Error, ErrorKind, private};

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// What a state folder has besides its database and its locks.
const OTHER_FILES: [&str; 2] = ["buffers", "token"];

/// Copies the state in the folder `state` to the new folder `target`, which appears only when it is complete.
pub fn back_up(state: &Path, target: &Path) -> Result<(), Error> {
    if is_address(state) {
        return Err(Error::new(ErrorKind::Other, "this state is in PostgreSQL; back it up with `pg_dump`"));
    }
    if fs::read_dir(target).map_or(target.exists(), |mut entries| entries.next().is_some()) {
        let message = format!("{}: exists already; name a new folder", target.display());
        return Err(Error::new(ErrorKind::Other, message));
    }
    copy(state, target)
        .map_err(|error| error.about(format_args!("{}: the backup has failed", target.display())))
}

/// A folder that is removed when this is dropped. It has a fixed name, so the next backup removes what a killed one leaves.
struct Scratch(PathBuf);

impl Scratch {
    fn new(path: PathBuf) -> io::Result<Self> {
        drop(Self(path.clone()));
        private::create_folder(&path)?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn copy(state: &Path, target: &Path) -> Result<(), DriverError> {
    let one_at_a_time = private::open_lock_file(&state.join("backup.lock"))?;
    one_at_a_time.lock()?;
    let target = std::path::absolute(target)?;
    let parent = target.parent().unwrap_or(&target);
    let state_hash = xxh3_64(state.canonicalize()?.as_os_str().as_encoded_bytes());
    let partial = Scratch::new(parent.join(format!(".flyball-backup-{state_hash:016x}")))?;
    let copy = &partial.0;
    let links = Scratch::new(state.join("backup-links"))?;

    let snapshot = take_snapshot(state, &links.0)?;
    private::create_database(&copy.join(FILE));
    let mut database = Connection::open(copy.join(FILE))?;
    Backup::new(&snapshot, &mut database)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
    database.close().map_err(|(_, error)| error)?;
    drop(snapshot);

    for name in OTHER_FILES {
        mirror(&links.0.join(name), &copy.join(name), |from, to| fs::copy(from, to).map(drop))?;
    }
    for entry in WalkDir::new(copy) {
        File::open(entry.map_err(io::Error::from)?.path())?.sync_all()?;
    }
    fs::rename(copy, &target)?;
    Ok(File::open(parent)?.sync_all()?)
}

/// Gives a connection that reads the database as it is now, and puts links to the other files into `links`.
fn take_snapshot(state: &Path, links: &Path) -> Result<Connection, DriverError> {
    let open = || {
        let connection = Connection::open_with_flags(state.join(FILE), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(BUSY_TIMEOUT).map(|()| connection)
    };
    let snapshot = open()?;
    let writer = open()?;
    // A buffer's file is removed only after a commit, and none is made while this is open.
    let fairness_lock = private::open_lock_file(&state.join(FILE).with_extension("turn"))?;
    fairness_lock.lock()?;
    writer.execute_batch("BEGIN IMMEDIATE")?;
    snapshot.execute_batch("BEGIN")?;
    snapshot.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    for name in OTHER_FILES {
        mirror(&state.join(name), &links.join(name), |from, to| fs::hard_link(from, to))?;
    }
    Ok(snapshot)
}

/// Makes `to` like the file or folder `from`. What is missing, or goes meanwhile, is left out.
fn mirror(from: &Path, to: &Path, add_file: fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let added = entry.map_err(io::Error::from).and_then(|entry| {
            let inner = entry.path().strip_prefix(from).map_err(io::Error::other)?;
            let target = to.iter().chain(inner).collect::<PathBuf>();
            if entry.file_type().is_dir() {
                private::create_folder(&target)
            } else {
                add_file(entry.path(), &target)
            }
        });
        added.or_else(|error| if error.kind() == NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}
