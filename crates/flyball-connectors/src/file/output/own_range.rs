//! The part of a file that one run alone has appended.
//!
//! A run that goes back to a checkpoint may cut the file only if all after the checkpoint is its own. So before each write,
//! it says in a hidden file beside the output where its unbroken range of bytes begins and ends.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flyball_component::paths::hidden_sibling;

/// Where one run keeps its range of one file.
pub(super) struct RangeFile(PathBuf);

#[derive(Clone, Copy)]
pub(super) struct OwnRange {
    pub inode: u64,
    pub start: u64,
    /// Where it ends if the last write has not happened.
    pub end_before: u64,
    /// Where it ends if it has.
    pub end_after: u64,
}

impl RangeFile {
    /// `seed` tells the run from others.
    pub fn of(path: &Path, seed: u64) -> Self {
        Self(hidden_sibling(path, &format!("{seed:016x}")))
    }

    /// A folder that takes no new file must not stop the write.
    pub fn save(&self, range: OwnRange) {
        let OwnRange { inode, start, end_before, end_after } = range;
        // It has a fixed length and is written over the last, so a kill cannot leave it empty.
        let text = format!("{inode:20} {start:20} {end_before:20} {end_after:20}\n");
        let file = File::options().create(true).write(true).truncate(false).open(&self.0);
        let _ = file.and_then(|file| file.write_all_at(text.as_bytes(), 0));
    }

    /// None if the run has saved none for the file that is at `path` now.
    pub fn load(&self, path: &Path) -> Option<OwnRange> {
        let text = fs::read_to_string(&self.0).ok()?;
        let mut numbers = text.split_whitespace().map(|number| number.parse().ok());
        let range = OwnRange {
            inode: numbers.next()??,
            start: numbers.next()??,
            end_before: numbers.next()??,
            end_after: numbers.next()??,
        };
        (range.inode == path.metadata().ok()?.ino()).then_some(range)
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl OwnRange {
    /// The range of a run that has yet to write.
    pub fn empty(inode: u64, end: u64) -> Self {
        Self { inode, start: end, end_before: end, end_after: end }
    }

    /// The range with a write from `from` to `to`. It begins anew if anything else has been written in between.
    pub fn with_write(self, from: u64, to: u64) -> Self {
        let start = if from == self.end_after { self.start } else { from };
        Self { inode: self.inode, start, end_before: from, end_after: to }
    }

    /// Whether it has all the bytes from `offset` on, in a file of this `length`.
    pub fn covers(&self, offset: u64, length: u64) -> bool {
        self.start <= offset && (length == self.end_before || length == self.end_after)
    }
}
