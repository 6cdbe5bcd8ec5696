//! The files that a step passes over. They stay where they are, and the log names each once.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flyball_codec::{ByteStream, Compression, decompress};
use flyball_component::Logger;

/// What programs call a file while they write it.
const UNFINISHED_SUFFIXES: [&str; 5] = [".tmp", ".part", ".partial", ".filepart", ".crdownload"];
/// What editors and file managers leave beside the files that they show.
const LITTER_SUFFIXES: [&str; 5] = ["~", ".swp", ".lock", ".lck", ".laccdb"];
const LITTER_NAMES: [&str; 2] = ["thumbs.db", "desktop.ini"];
/// A gzip stream of nothing may still hold a file's name.
const MAX_EMPTY_BYTES: u64 = 512;

pub(super) struct Skipped {
    log: Logger,
    /// Those of this scan of the folder.
    current: HashSet<PathBuf>,
    previous: HashSet<PathBuf>,
}

impl Skipped {
    pub fn new(log: Logger) -> Self {
        Self { log, current: HashSet::new(), previous: HashSet::new() }
    }

    pub fn next_scan(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    pub fn add(&mut self, path: &Path, reason: impl Display) {
        if self.current.insert(path.into()) && !self.previous.contains(path) {
            self.log.warn(format_args!("{}: {reason}", path.display()));
        }
    }
}

/// A failed transfer looks like this: no text, or only a byte order mark. The length does not tell, since files under
/// `/proc` have none.
pub(super) fn is_empty(path: &Path) -> bool {
    let start_of = |bytes: ByteStream| {
        let mut start = Vec::new();
        bytes.take(4).read_to_end(&mut start).ok().map(|_| start)
    };
    let text = || {
        let raw = start_of(Box::new(File::open(path).ok()?))?;
        if raw.is_empty() || Compression::of_path(path).is_none() {
            return Some(raw);
        }
        start_of(decompress(File::open(path).ok()?, path).ok()?)
    };
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_EMPTY_BYTES)
        && matches!(text().as_deref(), Some(b"" | b"\xEF\xBB\xBF" | b"\xFF\xFE" | b"\xFE\xFF"))
}

pub(super) fn is_unfinished(path: &Path) -> bool {
    let name = lowercase_name(path);
    UNFINISHED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether it is an editor's lock file, backup or the like, which `glob` does not ask for by name.
pub(super) fn is_litter(path: &Path, glob: &str) -> bool {
    let name = lowercase_name(path);
    let wanted = lowercase_name(glob.as_ref());
    let is_unwanted = |suffix: &str| name.ends_with(suffix) && !wanted.ends_with(suffix);
    (name.starts_with("~$") && !wanted.starts_with('~'))
        || (name.starts_with('#') && is_unwanted("#"))
        || (LITTER_NAMES.contains(&&*name) && name != wanted)
        || LITTER_SUFFIXES.into_iter().any(is_unwanted)
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
