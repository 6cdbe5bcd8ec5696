//! Says which files in a drop folder are complete.
//!
//! Nothing can be sure of that, unless they are renamed into place. Scanning, unlike notifications, works on network shares.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_codec::Compression;
use flyball_engine::Pull;

use super::directory_watcher::{DirectoryWatcher, Stamp};
use super::skipped::{Skipped, is_empty, is_unfinished};
use super::walk::is_glob;

/// A file that ends in the middle of a line has to stay the same for this many times `settle`.
const OPEN_LINE_FACTOR: u32 = 3;
const SCAN_INTERVAL: Duration = Duration::from_millis(200);
/// Two changes within a file system's tick leave the same time of change.
const COARSEST_TICK: Duration = Duration::from_secs(2);
/// A folder with more files is not left to the [`DirectoryWatcher`].
const MAX_WATCHED_FILES: usize = 100;

pub(in crate::file) struct DropFolder {
    settle: Duration,
    seen: HashMap<PathBuf, SeenFile>,
    /// Whether the last scan has found files that are to be read, now or once they are complete.
    has_candidates: bool,
    /// The only folder that the pattern reaches.
    folder: Option<(PathBuf, Option<Stamp>)>,
    watcher: Arc<DirectoryWatcher>,
}

struct SeenFile {
    stamp: Stamp,
    unchanged_since: Instant,
}

impl DropFolder {
    pub fn new(settle: Duration, watcher: Arc<DirectoryWatcher>) -> Self {
        Self { settle, seen: HashMap::new(), has_candidates: false, folder: None, watcher }
    }

    /// Called before the folder is listed, so that a change in between is not missed.
    pub(super) fn stamp_folder(&mut self, pattern: &str) {
        let pattern = Path::new(".").join(pattern);
        let folder = pattern.parent().filter(|folder| !is_glob(&folder.to_string_lossy()));
        self.folder = folder.map(|folder| (folder.to_owned(), Stamp::of(folder)));
    }

    /// What a source does that has found nothing.
    pub(super) fn pause(&self, now: Instant) -> Pull {
        let Some(stamps) = self.stamps_if_idle() else { return Pull::Later(now + SCAN_INTERVAL) };
        let watcher = self.watcher.clone();
        Pull::Asleep(Box::new(move |wake| watcher.wake_on_change(stamps, wake)))
    }

    /// The stamps of the folder and its files, if nothing can happen without changing one.
    fn stamps_if_idle(&self) -> Option<Vec<(PathBuf, Option<Stamp>)>> {
        let (folder, stamp) = self.folder.as_ref()?;
        let modified = stamp.and_then(|stamp| stamp.modified);
        let is_old = modified.is_none_or(|time| time.elapsed().is_ok_and(|age| age > COARSEST_TICK));
        if self.has_candidates || self.seen.len() > MAX_WATCHED_FILES || !is_old {
            return None;
        }
        let mut stamps: Vec<_> =
            self.seen.iter().map(|(path, file)| (path.clone(), Some(file.stamp))).collect();
        stamps.push((folder.clone(), *stamp));
        Some(stamps)
    }

    /// Whether a file is as it was when it was found complete. It may have waited for its turn since.
    pub(super) fn is_still_complete(&self, path: &Path) -> bool {
        self.seen.get(path).is_some_and(|seen| Some(seen.stamp) == Stamp::of(path))
    }

    /// Those of `paths` that are complete and `is_wanted`.
    pub(super) fn complete_files(
        &mut self,
        paths: Vec<PathBuf>,
        now: Instant,
        skipped: &mut Skipped,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let seen_before = std::mem::take(&mut self.seen);
        self.has_candidates = false;
        let mut complete = Vec::new();
        for path in paths {
            let Ok(metadata) = path.metadata() else {
                if path.is_symlink() {
                    skipped.add(&path, "it is a link to nothing, so it is not read");
                }
                continue;
            };
            if !metadata.is_file() || is_unfinished(&path) {
                continue;
            }
            let stamp = Stamp::new(&metadata);
            let unchanged_since = match seen_before.get(&path) {
                Some(seen) if seen.stamp == stamp => seen.unchanged_since,
                _ => now,
            };
            self.seen.insert(path.clone(), SeenFile { stamp, unchanged_since });
            let quiet = now - unchanged_since;
            if quiet < self.settle {
                self.has_candidates = true;
            } else if is_empty(&path) {
                if quiet >= OPEN_LINE_FACTOR * self.settle {
                    skipped.add(&path, "it is empty, so it stays, and is read once it has content");
                } else {
                    self.has_candidates = true;
                }
            } else if is_wanted(&path) {
                self.has_candidates = true;
                if let Err(error) = File::open(&path) {
                    if error.kind() != ErrorKind::NotFound {
                        skipped.add(&path, format_args!("it stays until it can be read: {error}"));
                    }
                } else if quiet >= OPEN_LINE_FACTOR * self.settle || looks_whole(&path, metadata.len()) {
                    complete.push(path);
                }
            }
        }
        if !complete.is_empty() {
            let open = open_for_writing();
            complete.retain(|path| {
                path.metadata().is_ok_and(|metadata| !open.contains(&(metadata.dev(), metadata.ino())))
            });
        }
        complete
    }
}

fn looks_whole(path: &Path, length: u64) -> bool {
    let mut last = [0];
    let is_read =
        length > 0 && File::open(path).is_ok_and(|file| file.read_exact_at(&mut last, length - 1).is_ok());
    is_read && Compression::of_path(path).is_none() && b"\n\r]}>".contains(&last[0])
}

/// The device and inode of each file that a process on this machine is writing, as far as this user may know.
fn open_for_writing() -> HashSet<(u64, u64)> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let descriptors =
        processes.flat_map(|process| fs::read_dir(process.path().join("fd"))).flatten().flatten();
    // The link's own permissions say how the file was opened.
    let writing =
        descriptors.filter(|link| link.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0));
    writing
        .filter_map(|link| link.path().metadata().ok())
        .map(|metadata| (metadata.dev(), metadata.ino()))
        .collect()
}
