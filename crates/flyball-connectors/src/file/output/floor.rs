//! A file's floor: the length below which it is never cut back.
//!
//! It keeps what a replay has added from being undone when the flow goes back to a checkpoint. The replay may not have
//! the flow's state, so a hidden file beside the output has its inode and that length.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flyball_component::paths::hidden_sibling;

fn floor_file(path: &Path) -> PathBuf {
    hidden_sibling(path, "floor")
}

/// Sets the floor to the file's present length.
pub(super) fn raise(path: &Path) -> io::Result<()> {
    let metadata = path.metadata()?;
    let mut file = File::create(floor_file(path))?;
    file.write_all(format!("{} {}", metadata.ino(), metadata.len()).as_bytes())?;
    file.sync_all()
}

/// None if the file has none, or has been rotated since.
pub(super) fn of(path: &Path) -> Option<u64> {
    let text = fs::read_to_string(floor_file(path)).ok()?;
    let metadata = path.metadata().ok()?;
    let length = text.strip_prefix(&format!("{} ", metadata.ino()))?.parse().ok()?;
    (length <= metadata.len()).then_some(length)
}
