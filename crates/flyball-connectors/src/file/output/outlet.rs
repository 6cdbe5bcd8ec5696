//! Where an output's bytes go, and when they become visible. Staged bytes are invisible until they are published.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flyball_codec::{Compression, decompress};
use flyball_component::paths::{
    is_pipe_or_device, is_standard_output, open_locked, resolved, sync, sync_name,
};
use flyball_component::state::{Publication, StateHandle};
use tempfile::TempPath;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::frame::Frame;
use super::in_place::InPlaceFile;
use super::stream::Stream;

/// Enough of a file to hold its header and some rows.
const MAX_EXISTING_BYTES: u64 = 1 << 20;

pub(super) enum Outlet {
    StandardOutput,
    /// Standard output, once nobody reads it.
    Discard,
    /// A staged file, a pipe or a device.
    File(FileOutlet),
    InPlace(InPlaceFile),
}

pub(super) struct FileOutlet {
    path: PathBuf,
    target: Target,
    appends: bool,
    compression: Option<Compression>,
    stream: Option<Box<Stream>>,
}

/// The file that is written to.
enum Target {
    /// The output itself.
    InPlace,
    /// One that this outlet publishes, and that is deleted if it never does.
    Temporary(TempPath),
    /// One that outlasts a crash, and is published with the last checkpoint.
    Durable(PathBuf),
}

/// Where output waits for the end of the run.
pub(super) enum Staging<'a> {
    Temporary,
    /// In a file that outlasts a crash, of which `length` bytes are good.
    Durable {
        state: &'a StateHandle,
        length: u64,
    },
}

/// What a file holds that is about to be added to.
#[derive(Default)]
pub(super) struct Existing {
    /// The start of its text.
    pub start: Vec<u8>,
    pub lacks_line_end: bool,
}

impl Existing {
    pub fn read(path: &Path) -> io::Result<Self> {
        if is_pipe_or_device(path) || !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(Self::default());
        }
        let mut file = File::open(path)?;
        let mut start = Vec::new();
        decompress(file.try_clone()?, path)?.take(MAX_EXISTING_BYTES).read_to_end(&mut start)?;
        let last_byte = if Compression::of_path(path).is_none() {
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            Some(last[0])
        } else if (start.len() as u64) < MAX_EXISTING_BYTES {
            start.last().copied()
        } else {
            None
        };
        Ok(Self { start, lacks_line_end: last_byte.is_some_and(|byte| byte != b'\n') })
    }

    /// Whether the file has more than `frame`.
    pub fn has_records(path: &Path, frame: &Frame) -> bool {
        !Self::read(path).is_ok_and(|existing| frame.is_all_of(&existing.start))
    }

    /// `start` may end in the middle of a character.
    pub fn is_utf8(&self) -> bool {
        match str::from_utf8(&self.start) {
            Ok(_) => true,
            Err(error) => error.error_len().is_none(),
        }
    }
}

impl Outlet {
    pub fn create(path: &Path, appends: bool, staging: Staging<'_>) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self::StandardOutput);
        }
        let compression = Compression::of_path(path);
        let mut outlet =
            FileOutlet { path: path.into(), target: Target::InPlace, appends, compression, stream: None };
        if !is_pipe_or_device(path) {
            outlet.path = resolved(path);
            outlet.target = Target::create(&outlet.path, appends, staging)?;
        }
        Ok(Self::File(outlet))
    }

    /// The file that staged bytes are in for now.
    pub fn written_path(&self) -> Option<&Path> {
        let Self::File(file) = self else { return None };
        Some(file.written_path())
    }

    /// Writes whole records. Unless they are staged, others can read them at once.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::StandardOutput => {
                let mut stdout = io::stdout().lock();
                stdout.write_all(bytes)?;
                stdout.flush()
            }
            Self::Discard => Ok(()),
            Self::File(file) => file.write(bytes),
            Self::InPlace(_) => unreachable!("it is written under its lock, with its closing"),
        }
    }

    pub fn is_open(&self) -> bool {
        match self {
            Self::File(file) => file.stream.is_some(),
            Self::InPlace(file) => file.is_open(),
            Self::StandardOutput | Self::Discard => false,
        }
    }

    /// Gives up the file handle. The next write opens the file again.
    pub fn close(&mut self) -> io::Result<()> {
        if let Self::InPlace(file) = self {
            file.close();
        }
        if let Self::File(file) = self
            && let Some(stream) = file.stream.take()
        {
            stream.finish()?;
        }
        Ok(())
    }

    /// Puts a temporary file in its place. If it `must_last`, it is on the disk when this returns.
    pub fn publish(self, must_last: bool) -> io::Result<()> {
        let Self::File(outlet) = self else { return Ok(()) };
        let must_sync =
            must_last && !matches!(outlet.target, Target::Durable(_)) && !is_pipe_or_device(&outlet.path);
        if must_sync {
            sync(outlet.written_path())?;
        }
        if let Target::Temporary(temporary) = outlet.target {
            temporary.persist(&outlet.path)?;
        }
        if must_sync { sync_name(&outlet.path) } else { Ok(()) }
    }

    /// Publishes a temporary file that is added to an existing one. Unlike a rename, this needs room on the disk.
    pub fn publish_addition(&mut self) -> io::Result<()> {
        let Self::File(outlet) = self else { return Ok(()) };
        let Target::Temporary(temporary) = &outlet.target else { return Ok(()) };
        if !outlet.appends || !outlet.path.exists() {
            return Ok(());
        }
        // The lock keeps runs that append to one file from mixing their output.
        let mut file = open_locked(&outlet.path, File::lock)?;
        let length = file.metadata()?.len();
        if let Err(error) = io::copy(&mut File::open(temporary)?, &mut file) {
            let _ = file.set_len(length);
            return Err(error);
        }
        outlet.target = Target::InPlace;
        Ok(())
    }
}

impl FileOutlet {
    fn written_path(&self) -> &Path {
        match &self.target {
            Target::InPlace => &self.path,
            Target::Temporary(path) => path,
            Target::Durable(path) => path,
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let file = File::options().append(true).open(self.written_path())?;
                self.stream.insert(Box::new(Stream::new(file, self.compression)?))
            }
        };
        stream.write_all(bytes)?;
        if matches!(self.target, Target::InPlace) { stream.flush() } else { Ok(()) }
    }
}

impl Target {
    fn create(path: &Path, appends: bool, staging: Staging<'_>) -> io::Result<Self> {
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        match staging {
            Staging::Temporary => stage(path, || create_temporary(folder)).map(Self::Temporary),
            Staging::Durable { state, length } => {
                let hash = xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), state.seed());
                let hidden = folder.join(format!(".flyball-{hash:016x}.part"));
                let append_at = appends.then_some(0);
                state.run().publish_at_end(Publication { from: hidden.clone(), to: path.into(), append_at });
                stage(path, || reopen_durable(hidden, length)).map(Self::Durable)
            }
        }
    }
}

/// Makes a hidden file for `path` with `create`, and gives it the permissions that `path` has or would get.
fn stage<P: AsRef<Path>>(path: &Path, create: impl FnOnce() -> io::Result<P>) -> io::Result<P> {
    if !path.exists() {
        return create();
    }
    // Renaming would get past a file's own write protection.
    let existing = File::options().append(true).open(path)?;
    let staged = create()?;
    fs::set_permissions(&staged, existing.metadata()?.permissions())?;
    Ok(staged)
}

fn create_temporary(folder: &Path) -> io::Result<TempPath> {
    let file = tempfile::Builder::new()
        .prefix(".flyball-")
        .suffix(".part")
        .make_in(folder, |path| File::create_new(path))?;
    Ok(file.into_temp_path())
}

/// Creates the file, or cuts it back to `length`.
fn reopen_durable(path: PathBuf, length: u64) -> io::Result<PathBuf> {
    let file = File::options().create(true).append(true).open(&path)?;
    if file.metadata()?.len() < length {
        let advice = "give the run another `--id` to start afresh";
        return Err(io::Error::other(format!(
            "its unfinished output {} has been removed or cut since the checkpoint; {advice}",
            path.display()
        )));
    }
    file.set_len(length)?;
    Ok(path)
}
