//! Undoes a write in place that was cut short.
//!
//! During a write that a kill could tear, a hidden file beside the output says what the output was before. So a torn
//! row is never mistaken for a last line that only lacks its line end.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flyball_component::paths::hidden_sibling;
use tempfile::TempPath;

const PURPOSE: &str = "undo";

/// A file before a write.
pub(super) struct Undo<'a> {
    pub inode: u64,
    /// Where the write begins.
    pub end: u64,
    /// What it overwrites.
    pub closing: &'a [u8],
    /// The file's length once the write is complete.
    pub new_length: u64,
}

impl<'a> Undo<'a> {
    /// Keeps it until the result is dropped. None if the folder takes no new file, which must not stop the write.
    pub fn save(&self, path: &Path) -> Option<TempPath> {
        let mut bytes = format!("{} {} {}\n", self.inode, self.end, self.new_length).into_bytes();
        bytes.extend_from_slice(self.closing);
        let saved = TempPath::try_from_path(hidden_sibling(path, PURPOSE)).ok()?;
        File::create(&saved).ok()?.write_all(&bytes).ok()?;
        Some(saved)
    }

    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let line_end = bytes.iter().position(|&byte| byte == b'\n')?;
        let mut numbers = str::from_utf8(&bytes[..line_end]).ok()?.split(' ').map(|text| text.parse().ok());
        Some(Self {
            inode: numbers.next()??,
            end: numbers.next()??,
            new_length: numbers.next()??,
            closing: &bytes[line_end + 1..],
        })
    }

    /// It needs no more room than the file had.
    pub fn apply(&self, file: &File) -> io::Result<()> {
        file.set_len(self.end + self.closing.len() as u64)?;
        file.write_all_at(self.closing, self.end)
    }
}

/// Undoes the write to `path` that a killed run was in the middle of, if any.
pub(super) fn recover(path: &Path) -> io::Result<()> {
    if !hidden_sibling(path, PURPOSE).exists() {
        return Ok(());
    }
    // A run that is alive has the lock while it writes.
    let _lock = File::open(path).inspect(|file| _ = file.lock());
    recover_locked(path)
}

/// Like [`recover`], for a caller that has locked the file.
pub(super) fn recover_locked(path: &Path) -> io::Result<()> {
    let saved = hidden_sibling(path, PURPOSE);
    let Ok(bytes) = fs::read(&saved) else { return Ok(()) };
    if let Some(undo) = Undo::parse(&bytes)
        && let Ok(metadata) = path.metadata()
        && metadata.ino() == undo.inode
        && (undo.end..undo.new_length).contains(&metadata.len())
    {
        undo.apply(&File::options().write(true).open(path)?)?;
    }
    fs::remove_file(saved)
}

/// The files in `folder` that have a write to recover from.
pub(super) fn interrupted_files(folder: &Path) -> Vec<PathBuf> {
    let prefix = format!(".flyball-{PURPOSE}-");
    let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some(folder.join(entry.file_name().to_str()?.strip_prefix(&prefix)?)))
        .collect()
}
