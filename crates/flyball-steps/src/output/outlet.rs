//! Where bytes go, and when they become visible.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::hold;
use super::stream::Stream;
use crate::checkpoint::{Publication, StateHandle};
use crate::formats::Compression;
use crate::input::decompressed;

/// Enough of a file to hold its header and some rows.
const PREVIEW_BYTES: u64 = 1 << 20;

pub(super) enum Outlet {
    StandardOutput,
    /// Standard output, once nobody reads it.
    Nowhere,
    File(FileOutlet),
}

pub(super) struct FileOutlet {
    path: PathBuf,
    /// Holds the output until it is published, and is deleted if it never is.
    staging: Option<TempPath>,
    /// Whether the checkpoint sees to that instead.
    is_kept: bool,
    append: bool,
    compression: Option<Compression>,
    stream: Option<Box<Stream>>,
}

/// Where output waits for the end of the run.
pub(super) enum Staging<'a> {
    None,
    Temporary,
    /// In a file that outlasts a crash, of which this many bytes are good.
    Kept(&'a StateHandle, u64),
}

/// Whether `path` is a pipe or device, which several steps can write to and none can replace.
pub(crate) fn is_shared(path: &Path) -> bool {
    is_standard_output(path)
        || path == "/dev/stderr"
        || path.starts_with("/dev/fd")
        || path.metadata().is_ok_and(|facts| !facts.is_file())
}

/// One spelling for all the ways to name a file, which need not exist. A link gives the file that it points to.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolved(folder).join(name),
        (Some(folder), None) => resolved(folder).parent().unwrap_or(folder).into(),
        _ => path.clone(),
    })
}

/// A hidden file that belongs to the one at `path`, and has its extension.
pub(crate) fn beside(path: &Path, purpose: &str) -> PathBuf {
    let path = resolved(path);
    path.with_file_name(format!(".flyball-{purpose}-{}", path.file_name().unwrap_or_default().display()))
}

pub(super) fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == "/dev/stdout"
}

/// The start of the text in the file at `path`, and whether its last line has no end.
pub(super) fn preview(path: &Path) -> io::Result<(Vec<u8>, bool)> {
    let (mut start, mut last) = (Vec::new(), [b'\n']);
    if !is_shared(path) && path.metadata().is_ok_and(|facts| facts.len() > 0) {
        let mut file = File::open(path)?;
        decompressed(file.try_clone()?, path)?.take(PREVIEW_BYTES).read_to_end(&mut start)?;
        if Compression::of(path).is_none() {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        } else if let Some(&byte) = start.last().filter(|_| (start.len() as u64) < PREVIEW_BYTES) {
            last = [byte];
        }
    }
    Ok((start, last != *b"\n"))
}

impl Outlet {
    pub fn create(path: &Path, append: bool, staging: Staging<'_>) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self::StandardOutput);
        }
        let compression = Compression::of(path);
        if is_shared(path) {
            return Ok(Self::File(FileOutlet {
                path: path.into(),
                staging: None,
                is_kept: false,
                append,
                compression,
                stream: None,
            }));
        }
        let path = resolved(path);
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let is_kept = matches!(staging, Staging::Kept(..));
        let staging = match staging {
            Staging::None => {
                File::options().create(true).append(append).write(true).truncate(!append).open(&path)?;
                None
            }
            Staging::Temporary => Some(stage(&path, || temporary(folder))?),
            Staging::Kept(locker, length) => {
                let hidden = folder.join(format!(
                    ".flyball-{:016x}.part",
                    xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), locker.seed())
                ));
                locker.checkpoints.publish_at_end(Publication {
                    from: hidden.clone(),
                    to: path.clone(),
                    after: append.then_some(0),
                });
                Some(stage(&path, || kept(hidden, length))?)
            }
        };
        Ok(Self::File(FileOutlet { path, staging, is_kept, append, compression, stream: None }))
    }

    /// The file that the bytes are in for now.
    pub fn written_path(&self) -> Option<&Path> {
        let Self::File(file) = self else { return None };
        Some(file.staging.as_deref().unwrap_or(&file.path))
    }

    /// Writes whole records. Unless they are staged, others can read them at once.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (writer, visible): (&mut dyn Write, _) = match self {
            Self::StandardOutput => (&mut io::stdout().lock(), true),
            Self::Nowhere => return Ok(()),
            Self::File(file) => {
                let visible = file.staging.is_none();
                (file.stream()?.writer(), visible)
            }
        };
        writer.write_all(bytes)?;
        if visible { writer.flush() } else { Ok(()) }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::File(FileOutlet { stream: Some(_), .. }))
    }

    /// Gives up the file handle. The next write opens the file again.
    pub fn close(&mut self) -> io::Result<()> {
        let Self::File(file) = self else { return Ok(()) };
        file.stream.take().map_or(Ok(()), |stream| stream.close())
    }

    /// Puts staged output in its place.
    pub fn publish(self) -> io::Result<()> {
        let Self::File(FileOutlet { path, staging: Some(staging), is_kept: false, .. }) = self else {
            return Ok(());
        };
        Ok(staging.persist(&path)?)
    }

    /// Publishes staged output that is added to a file. Unlike a rename, this needs room on the disk.
    pub fn publish_addition(&mut self) -> io::Result<()> {
        let Self::File(FileOutlet { path, staging, append: true, is_kept: false, .. }) = self else {
            return Ok(());
        };
        let Some(staging) = staging.take_if(|_| path.exists()) else { return Ok(()) };
        // The lock keeps runs that append to one file from mixing their output.
        let mut file = hold(path, File::lock)?;
        let length = file.metadata()?.len();
        io::copy(&mut File::open(&staging)?, &mut file).map(drop).inspect_err(|_| drop(file.set_len(length)))
    }
}

impl FileOutlet {
    fn stream(&mut self) -> io::Result<&mut Stream> {
        let stream = match self.stream.take() {
            Some(stream) => stream,
            None => {
                let file =
                    File::options().append(true).open(self.staging.as_deref().unwrap_or(&self.path))?;
                Box::new(Stream::new(file, self.compression)?)
            }
        };
        Ok(self.stream.insert(stream))
    }
}

/// Makes a hidden file beside `path`, with the permissions that `path` has or would get.
fn stage(path: &Path, make: impl FnOnce() -> io::Result<TempPath>) -> io::Result<TempPath> {
    // Renaming would get past a file's own write protection.
    let existing = path.exists().then(|| File::options().append(true).open(path)).transpose()?;
    let staging = make()?;
    if let Some(existing) = existing {
        fs::set_permissions(&staging, existing.metadata()?.permissions())?;
    }
    Ok(staging)
}

fn temporary(folder: &Path) -> io::Result<TempPath> {
    let made = tempfile::Builder::new()
        .prefix(".flyball-")
        .suffix(".part")
        .make_in(folder, |path| File::create_new(path));
    Ok(made?.into_temp_path())
}

fn kept(path: PathBuf, length: u64) -> io::Result<TempPath> {
    let file = File::options().create(true).append(true).open(&path)?;
    if file.metadata()?.len() < length {
        let advice = "give the run another `--id` to start afresh";
        return Err(io::Error::other(format!(
            "its unfinished output {} has been removed or cut since the checkpoint; {advice}",
            path.display()
        )));
    }
    file.set_len(length)?;
    let mut kept = TempPath::try_from_path(path)?;
    kept.disable_cleanup(true);
    Ok(kept)
}
