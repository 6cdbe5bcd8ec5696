//! Which files a path names, and whether one is still the same.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flyball_engine::JobError;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use xxhash_rust::xxh3::xxh3_64;

use super::skipped::is_litter;
use super::walk::{Matches, is_glob, walk};

const SAMPLE_BYTES: u64 = 64 << 10;
const MAX_NAME_BYTES: usize = 255;
/// Starts the key of a path that is not UTF-8.
const ESCAPED: char = '\u{FFFD}';
const ESCAPED_BYTES: &AsciiSet = &CONTROLS.add(b'%');

/// Whether what `pattern` names can be read a second time.
pub(in crate::file) fn can_be_reread(pattern: &str) -> bool {
    // A glob names nothing that exists, and a pipe exists without being a file.
    let path = Path::new(pattern);
    path != "-" && (path.is_file() || !path.exists())
}

/// Whether `pattern` stands for whichever files match it, and not for one.
pub(super) fn names_many(pattern: &str) -> bool {
    is_glob(pattern) && !Path::new(pattern).exists()
}

/// The paths that `pattern` names, in order.
pub(super) fn list(pattern: &str) -> Result<Matches, JobError> {
    let fatal = |reason: String| JobError::Fatal(format!("{pattern}: {reason}"));
    if Path::new(pattern).is_dir() {
        let folder = pattern.trim_end_matches('/');
        return Err(fatal(format!("is a folder; to read its files, use a glob such as `{folder}/*.csv`")));
    }
    if !names_many(pattern) {
        return Ok(Matches { paths: vec![pattern.into()], ..Matches::default() });
    }
    let mut matches = walk(pattern).map_err(|error| fatal(format!("is not a valid glob: {}", error.msg)))?;
    matches.paths.retain(|path| !is_litter(path, pattern) && !path.is_dir());
    matches.paths.sort();
    matches.paths.dedup();
    Ok(matches)
}

/// What checkpoints call a path. No two paths have the same.
pub(super) fn key_of(path: &Path) -> String {
    match path.to_str() {
        Some(text) if !text.starts_with(ESCAPED) => text.into(),
        _ => format!("{ESCAPED}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_BYTES)),
    }
}

pub(super) fn path_of(key: &str) -> PathBuf {
    match key.strip_prefix(ESCAPED) {
        Some(escaped) => OsString::from_vec(percent_decode_str(escaped).collect()).into(),
        None => key.into(),
    }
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
    Some(format!("{}{:016x}", fingerprint_start(&metadata), xxh3_64(&start)))
}

fn fingerprint_start(metadata: &Metadata) -> String {
    format!("{} {}.{} ", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// Like [`has_fingerprint`], as far as can be told without reading the file.
pub(super) fn may_have_fingerprint(path: &Path, expected: &str) -> bool {
    path.metadata().is_ok_and(|metadata| expected.starts_with(&fingerprint_start(&metadata)))
}

/// Whether two fingerprints prove that the bytes are the same. They can only for a file that is hashed whole.
pub(super) fn is_same_content(one: &str, other: &str) -> bool {
    let size_and_hash = |fingerprint: &str| {
        let size: u64 = fingerprint.split_once(' ')?.0.parse().ok()?;
        let hash = u64::from_str_radix(fingerprint.rsplit_once(' ')?.1, 16).ok()?;
        (size <= SAMPLE_BYTES).then_some((size, hash))
    };
    size_and_hash(one).is_some_and(|known| size_and_hash(other) == Some(known))
}

pub(super) fn has_fingerprint(path: &Path, expected: &str) -> bool {
    fingerprint(path).is_some_and(|found| found == expected)
}

/// The path and fingerprint of each file that `pattern` names.
pub(in crate::file) fn fingerprints(pattern: &str) -> BTreeMap<String, String> {
    let paths = list(pattern).unwrap_or_default().paths;
    paths.iter().filter_map(|path| Some((key_of(path), fingerprint(path)?))).collect()
}

/// A name in `folder` for the file at `path`, which is its own unless that is taken.
pub(super) fn free_name(path: &Path, folder: &Path, is_planned: impl Fn(&Path) -> bool) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    let bytes = name.as_encoded_bytes();
    let (stem, extension) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'.').unwrap_or(bytes.len()));
    let mut candidate = folder.join(name);
    let mut number = 1;
    while candidate.symlink_metadata().is_ok() || is_planned(&candidate) {
        number += 1;
        let ending = [format!("-{number}").as_bytes(), extension].concat();
        let room = MAX_NAME_BYTES.saturating_sub(ending.len()).min(stem.len());
        let room = str::from_utf8(stem).map_or(room, |text| text.floor_char_boundary(room));
        let mut numbered = [&stem[..room], &ending].concat();
        numbered.truncate(MAX_NAME_BYTES);
        candidate = folder.join(OsString::from_vec(numbered));
    }
    candidate
}
