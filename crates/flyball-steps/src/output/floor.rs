//! Keeps what a replay has added to a file from being undone when its flow goes back to a checkpoint.
//!
//! A hidden file beside it has its inode and the length that it must keep. The replay may not have the flow's state.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::outlet::beside;

fn note(path: &Path) -> PathBuf {
    beside(path, "floor")
}

pub(super) fn raise(path: &Path) -> io::Result<()> {
    let (facts, mut file) = (path.metadata()?, File::create(note(path))?);
    file.write_all(format!("{} {}", facts.ino(), facts.len()).as_bytes())?;
    file.sync_all()
}

/// The length that the file must keep, unless it has been rotated since.
pub(super) fn of(path: &Path) -> Option<u64> {
    let (text, facts) = (fs::read_to_string(note(path)).ok()?, path.metadata().ok()?);
    let length = text.strip_prefix(&format!("{} ", facts.ino()))?.parse().ok()?;
    (length <= facts.len()).then_some(length)
}
