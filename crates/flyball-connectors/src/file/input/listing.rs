//! Which files a path names, and whether one is still the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flyball_engine::JobError;
use glob::MatchOptions;
use xxhash_rust::xxh3::xxh3_64;

const SAMPLE_BYTES: u64 = 64 << 10;

pub(in crate::file) fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Whether what `pattern` names can be read a second time.
pub(in crate::file) fn can_be_reread(pattern: &str) -> bool {
    // A glob names nothing that exists, and a pipe exists without being a file.
    let path = Path::new(pattern);
    path != "-" && (path.is_file() || !path.exists())
}

/// The paths that `pattern` names, in order.
pub(super) fn list(pattern: &str) -> Result<Vec<PathBuf>, JobError> {
    let fatal = |reason: String| JobError::Fatal(format!("{pattern}: {reason}"));
    if Path::new(pattern).is_dir() {
        let folder = pattern.trim_end_matches('/');
        return Err(fatal(format!("is a folder; to read its files, use a glob such as `{folder}/*.csv`")));
    }
    if !is_glob(pattern) || Path::new(pattern).exists() {
        return Ok(vec![pattern.into()]);
    }
    // As in a shell, hidden files are left out. Unfinished output is among them.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(pattern, options)
        .map_err(|error| fatal(format!("is not a valid glob: {}", error.msg)))?;
    let mut paths: Vec<_> = matches.collect::<Result<_, _>>().map_err(|error| fatal(error.to_string()))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// None if it is no file.
pub(super) fn file_size(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}

/// A file's size, its time of change and a hash of its start. None if it is no file. Checkpoints keep this text.
pub(super) fn fingerprint(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut start = Vec::new();
    File::open(path).ok()?.take(SAMPLE_BYTES).read_to_end(&mut start).ok()?;
    Some(format!(
        "{} {}.{} {:016x}",
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec(),
        xxh3_64(&start)
    ))
}

pub(super) fn has_fingerprint(path: &Path, expected: &str) -> bool {
    fingerprint(path).is_some_and(|found| found == expected)
}

/// The path and fingerprint of each file that `pattern` names.
pub(in crate::file) fn fingerprints(pattern: &str) -> BTreeMap<String, String> {
    let paths = list(pattern).unwrap_or_default();
    paths.iter().filter_map(|path| Some((path.to_string_lossy().into(), fingerprint(path)?))).collect()
}

/// A name in `folder` for the file at `path`, which is its own unless that is taken.
pub(super) fn free_name(path: &Path, folder: &Path, is_planned: impl Fn(&Path) -> bool) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let mut candidate = folder.join(&*name);
    let mut number = 1;
    while candidate.exists() || is_planned(&candidate) {
        number += 1;
        candidate = folder.join(format!("{stem}-{number}{extension}"));
    }
    candidate
}
