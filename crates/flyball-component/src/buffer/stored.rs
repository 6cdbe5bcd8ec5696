//! The rows of a buffer in a checkpoint, and the folders of its files. These are a stored format.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use flyball_store::Store;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::segment::Segment;
use crate::state::{Rows, from_row};

pub(super) const LOG_ROW: &str = "log";
pub(super) const END_ROW: &str = "end";
pub(super) const CONSUMED_ROW: &str = "consumed";
/// For a sink that writes exactly once: the generation and the end at the start of the first of the latest runs in a row
/// that have written nothing. It is null once a run may have written.
pub(super) const UNWRITTEN_ROW: &str = "unwritten";

/// In the working directory, for state that is on a server.
const LOCAL_FOLDER: &str = ".flyball-buffers";

#[derive(Serialize, Deserialize)]
pub(super) struct StoredLog {
    /// The name of its folder.
    pub id: String,
    /// Whether the sources of the run that wrote it go back to the checkpoint, and so send all after `end` again.
    pub rewinds: bool,
}

/// What a checkpoint has of a buffer.
pub(super) struct Saved {
    pub log: StoredLog,
    pub end: u64,
    pub consumed: RangeSet<u64>,
}

/// The folder with the buffers of one flow and id.
#[derive(Clone)]
pub struct RunFolder(PathBuf);

impl Saved {
    /// None if they are damaged.
    pub fn from_rows(rows: &Rows) -> Option<Self> {
        Some(Self {
            log: from_row(rows.get(LOG_ROW)?)?,
            end: rows.get(END_ROW).map_or(Some(0), from_row)?,
            consumed: rows.get(CONSUMED_ROW).map_or_else(|| Some(RangeSet::new()), from_row)?,
        })
    }

    /// Where the log ends, given its `segments`. What has been acknowledged since the checkpoint would not come again.
    pub fn actual_end(&self, segments: &[Segment]) -> io::Result<u64> {
        match segments.last() {
            Some(last) if !self.log.rewinds => Ok(last.scan()?.max(self.end)),
            _ => Ok(self.end),
        }
    }

    /// How many messages before `end` have not been consumed.
    pub fn count_before(&self, end: u64) -> u64 {
        self.consumed.gaps(&(0..end)).map(|gap| gap.end - gap.start).sum()
    }
}

/// The number of messages in the buffer with these `rows`. If that cannot be told, it counts as having one.
pub fn count_messages(rows: &Rows, folder: &RunFolder) -> u64 {
    let Some(saved) = Saved::from_rows(rows) else { return 1 };
    let end =
        Segment::list(&folder.of_log(&saved.log.id)).and_then(|(segments, _)| saved.actual_end(&segments));
    saved.count_before(end.unwrap_or(saved.end))
}

impl RunFolder {
    /// It need not exist.
    pub fn new(store: &Store, flow: &str, id: &str) -> Self {
        let base = store.folder().map_or_else(|| LOCAL_FOLDER.into(), |folder| folder.join("buffers"));
        let run = format!("{flow}\0{id}");
        Self(base.join(format!("{:016x}", xxh3_64(run.as_bytes()))))
    }

    pub(super) fn of_log(&self, id: &str) -> PathBuf {
        self.0.join(id)
    }

    /// Removes the files of the buffer with these `rows`. A failure only leaves them for later.
    pub fn remove_log(&self, rows: &Rows) {
        if let Some(saved) = Saved::from_rows(rows) {
            let _ = fs::remove_dir_all(self.of_log(&saved.log.id));
            let _ = fs::remove_dir(&self.0);
        }
    }
}

/// Makes `folder` and those around it, for this user alone.
pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Like [`Segment::list`], with none if there is no such folder.
pub(super) fn list_if_present(folder: &Path) -> io::Result<(Vec<Segment>, Vec<PathBuf>)> {
    match Segment::list(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Default::default()),
        listed => listed,
    }
}
