//! Paths and file locks, for all code that has to agree on which file is meant.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Whether `path` is a pipe or device, which several steps can write to and none can replace.
pub fn is_pipe_or_device(path: &Path) -> bool {
    is_standard_output(path)
        || path == "/dev/stderr"
        || path.starts_with("/dev/fd")
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// One spelling for all the ways to name a file, which need not exist. A link gives the file that it points to.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolved(folder).join(name),
        (Some(folder), None) => resolved(folder).parent().unwrap_or(folder).into(),
        _ => path.clone(),
    })
}

/// A hidden file that belongs to the one at `path`, and has its extension.
pub fn hidden_sibling(path: &Path, purpose: &str) -> PathBuf {
    let path = resolved(path);
    path.with_file_name(format!(".flyball-{purpose}-{}", path.file_name().unwrap_or_default().display()))
}

/// Whether `path` names standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == "/dev/stdout"
}

/// Opens the file at `path` for appending, and has it to itself until that is dropped. `lock` waits for it or gives up.
pub fn open_locked(path: &Path, lock: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        lock(&file)
            .or_else(|error| if error.kind() == ErrorKind::Unsupported { Ok(()) } else { Err(error) })?;
        // The last holder may have replaced it.
        let held = file.metadata()?.ino();
        if path.metadata().is_ok_and(|metadata| metadata.ino() == held) {
            return Ok(file);
        }
    }
}

/// Gets a file's bytes, or a folder's names, onto the disk. One that has been moved away is no longer the caller's concern.
pub fn sync(path: &Path) -> io::Result<()> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        // A folder further up may be one that this user can only pass through.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && path.is_dir() => return Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            File::options().append(true).open(path)?
        }
        opened => opened?,
    };
    match file.sync_data() {
        // Not every file system can sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Gets the name of the file at `path` onto the disk, with those of the folders that may have been made for it.
pub fn sync_name(path: &Path) -> io::Result<()> {
    resolved(path).ancestors().skip(1).try_for_each(sync)
}
