//! Says which files in a drop folder are complete.
//!
//! Nothing can be sure of that, unless they are renamed into place. Scanning, unlike notifications, works on network shares.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use flyball_engine::Pull;

use super::lookout::{DirectoryWatcher, Stamp, stamp};
use crate::formats::Compression;

/// What programs call a file while they write it.
const UNFINISHED: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];
/// A file that ends in the middle of a line has to be left alone for this many times as long.
const SUSPICION: u32 = 3;
const INTERVAL: Duration = Duration::from_millis(200);
const COARSEST_TICK: Duration = Duration::from_secs(2);
/// A folder with more files is not left to the lookout.
const MAX_STAMPS: usize = 100;

pub(crate) struct Watch {
    settle: Duration,
    /// The size and time of change of each file, and since when it has had them.
    seen: HashMap<PathBuf, ((u64, Option<SystemTime>), Instant)>,
    /// Whether the last look has found files that are to be read, now or once they are complete.
    has_candidates: bool,
    /// The only folder that the pattern reaches.
    folder: Option<(Stamp, PathBuf)>,
    lookout: Arc<DirectoryWatcher>,
}

impl Watch {
    pub fn new(settle: Duration, lookout: Arc<DirectoryWatcher>) -> Self {
        Self { settle, seen: HashMap::new(), has_candidates: false, folder: None, lookout }
    }

    /// Called before the folder is listed, so that a change in between is not missed.
    pub(super) fn look_at_folder(&mut self, pattern: &str) {
        let folder = Path::new(".").join(pattern).parent().map(Path::to_owned);
        let folder = folder.filter(|folder| !folder.to_string_lossy().contains(['*', '?', '[']));
        self.folder = folder.map(|folder| (stamp(&folder), folder));
    }

    /// What a source does that has found nothing.
    pub(super) fn pause(&self, now: Instant) -> Pull {
        // Two changes within a file system's tick leave the same time.
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > COARSEST_TICK);
        match &self.folder {
            Some((known, folder))
                if !self.has_candidates
                    && self.seen.len() <= MAX_STAMPS
                    && known.and_then(|(_, time)| time).is_none_or(is_old) =>
            {
                let files = self.seen.iter().map(|(path, &(stamp, _))| (path.clone(), Some(stamp)));
                let (stamps, lookout) =
                    (files.chain([(folder.clone(), *known)]).collect(), self.lookout.clone());
                Pull::Asleep(Box::new(move |wake| lookout.await_change(stamps, wake)))
            }
            _ => Pull::Later(now + INTERVAL),
        }
    }

    /// Those of `paths` that are complete and `is_wanted`.
    pub(super) fn complete(
        &mut self,
        mut paths: Vec<PathBuf>,
        now: Instant,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let before = std::mem::take(&mut self.seen);
        self.has_candidates = false;
        paths.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_unfinished = name.starts_with("~$") || UNFINISHED.iter().any(|end| name.ends_with(end));
            let Some(facts) = path.metadata().ok().filter(|facts| facts.is_file() && !is_unfinished) else {
                return false;
            };
            let stamp = (facts.len(), facts.modified().ok());
            let since =
                before.get(path).filter(|(known, _)| *known == stamp).map_or(now, |&(_, since)| since);
            self.seen.insert(path.clone(), (stamp, since));
            let quiet = now - since;
            let is_candidate = quiet < self.settle || is_wanted(path);
            self.has_candidates |= is_candidate;
            quiet >= self.settle
                && is_candidate
                && (quiet >= SUSPICION * self.settle || looks_whole(path, facts.len()))
        });
        let open = if paths.is_empty() { HashSet::new() } else { open_for_writing() };
        paths.retain(|path| path.metadata().is_ok_and(|facts| !open.contains(&(facts.dev(), facts.ino()))));
        paths
    }
}

fn looks_whole(path: &Path, length: u64) -> bool {
    let mut last = [0];
    let is_read =
        length > 0 && File::open(path).is_ok_and(|file| file.read_exact_at(&mut last, length - 1).is_ok());
    is_read && Compression::of(path).is_none() && b"\n\r]}>".contains(&last[0])
}

/// The device and inode of each file that a process on this machine is writing, as far as this user may know.
fn open_for_writing() -> HashSet<(u64, u64)> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let descriptors =
        processes.flat_map(|process| fs::read_dir(process.path().join("fd"))).flatten().flatten();
    // The link's own permissions say how the file was opened.
    let writing =
        descriptors.filter(|link| link.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0));
    writing.filter_map(|link| link.path().metadata().ok()).map(|facts| (facts.dev(), facts.ino())).collect()
}
