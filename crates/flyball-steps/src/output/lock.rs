//! Lets processes take turns with a file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Opens the file at `path` for appending, and has it to itself until that is dropped. `lock` waits for it or gives up.
pub(crate) fn hold(path: &Path, lock: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        lock(&file)
            .or_else(|error| if error.kind() == ErrorKind::Unsupported { Ok(()) } else { Err(error) })?;
        // The last holder may have replaced it.
        let held = file.metadata()?.ino();
        if path.metadata().is_ok_and(|facts| facts.ino() == held) {
            return Ok(file);
        }
    }
}
