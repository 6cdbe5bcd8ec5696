//! Which files a path names, and whether one is still the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use xxhash_rust::xxh3::xxh3_64;

const SAMPLE_BYTES: u64 = 64 << 10;

/// Its size, its time of change and a hash of its start. None if it is no file.
pub(super) fn identity(path: &Path) -> Option<String> {
    let (facts, mut start) = (path.metadata().ok().filter(|facts| facts.is_file())?, Vec::new());
    File::open(path).ok()?.take(SAMPLE_BYTES).read_to_end(&mut start).ok()?;
    Some(format!("{} {}.{} {:016x}", facts.len(), facts.mtime(), facts.mtime_nsec(), xxh3_64(&start)))
}

/// Those of all files that `patterns` name.
pub(crate) fn identities(patterns: &[String]) -> BTreeMap<String, String> {
    let paths = patterns.iter().flat_map(|pattern| list(pattern).unwrap_or_default());
    paths.filter_map(|path| Some((path.to_string_lossy().into(), identity(&path)?))).collect()
}

/// A name in `folder` for the file at `path`, which is its own unless that is taken.
pub(super) fn free_name(path: &Path, folder: &Path, is_planned: impl Fn(&Path) -> bool) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let mut names =
        std::iter::once(name.to_string()).chain((2..).map(|count| format!("{stem}-{count}{extension}")));
    names
        .find_map(|name| Some(folder.join(name)).filter(|path| !path.exists() && !is_planned(path)))
        .expect("there is no end of names")
}

pub(super) fn list(pattern: &str) -> Result<Vec<PathBuf>, String> {
    if Path::new(pattern).is_dir() {
        return Err(format!(
            "is a folder; to read its files, use a glob such as `{}/*.csv`",
            pattern.trim_end_matches('/')
        ));
    }
    if !pattern.contains(['*', '?', '[']) || Path::new(pattern).exists() {
        return Ok(vec![pattern.into()]);
    }
    // As in a shell, hidden files are left out. Unfinished output is among them.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches =
        glob::glob_with(pattern, options).map_err(|error| format!("is not a valid glob: {}", error.msg))?;
    let mut paths: Vec<_> = matches.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    paths.dedup();
    Ok(paths)
}
