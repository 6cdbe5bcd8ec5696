//! How far each file has been read, by this run or an earlier one. A position holds only while its file is unchanged,
//! and in a drop folder it follows a file that is renamed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flyball_component::Logger;
use flyball_component::state::{Publication, StateHandle};
use flyball_engine::JobError;
use parking_lot::Mutex;

use super::listing::{
    fingerprint, free_name, has_fingerprint, is_same_content, key_of, may_have_fingerprint, path_of,
};
use crate::file::stored::StoredPosition;

pub(super) struct Positions {
    state: StateHandle,
    /// Whether the step has a `done_dir`, and so reads each file once.
    moves_files: bool,
    /// Held while a file is moved, so that a scan sees the file with its position or neither.
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    by_key: BTreeMap<String, Position>,
    /// Those that the last scan did not find. A listing can miss a file that is renamed just then.
    missing: Vec<(PathBuf, Position)>,
}

#[derive(Clone)]
struct Position {
    fingerprint: String,
    inode: Option<u64>,
    reached: Reached,
    /// Whether all its records are done, but it was not at its path to be moved.
    is_due_to_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reached {
    /// The record with this index is the next.
    Record(u64),
    End,
    /// Something that cannot be read. The file is not moved.
    Error,
}

/// A file as it was when it was opened.
#[derive(Clone)]
pub(super) struct Version {
    pub fingerprint: String,
    pub inode: Option<u64>,
}

impl From<StoredPosition> for Position {
    fn from(stored: StoredPosition) -> Self {
        let reached = match stored.records {
            Some(index) => Reached::Record(index),
            None if stored.has_failed => Reached::Error,
            None => Reached::End,
        };
        Self { fingerprint: stored.fingerprint, inode: stored.inode, reached, is_due_to_move: false }
    }
}

impl From<Position> for StoredPosition {
    fn from(Position { fingerprint, inode, reached, .. }: Position) -> Self {
        let records = if let Reached::Record(index) = reached { Some(index) } else { None };
        Self { fingerprint, inode, records, has_failed: reached == Reached::Error }
    }
}

impl Position {
    fn is_of(&self, version: &Version) -> bool {
        self.fingerprint == version.fingerprint && self.inode == version.inode
    }
}

impl Positions {
    pub fn new(state: StateHandle, moves_files: bool) -> Self {
        Self { state, moves_files, files: Mutex::default() }
    }

    /// Takes up the positions of earlier runs, and gives their files. It is an error if a half-read one has changed.
    pub fn restore(&self) -> Result<Vec<PathBuf>, JobError> {
        let changed = self.load(&mut self.files.lock());
        for (path, position) in changed {
            if matches!(position.reached, Reached::Record(_)) {
                let advice = "put it back as it was, or give the run another `--id` to start afresh";
                return Err(JobError::Fatal(format!(
                    "the input {} has changed since the checkpoint; {advice}",
                    path.display()
                )));
            }
            self.state.remove(key_of(&path));
        }
        Ok(self.paths())
    }

    /// Like [`Self::restore`], for a drop folder with the files `present`. One that has changed holds up no other.
    pub fn restore_folder(&self, present: &[PathBuf], log: &Logger) -> Vec<PathBuf> {
        let mut files = self.files.lock();
        let changed = self.load(&mut files);
        for (path, _) in &changed {
            self.state.remove(key_of(path));
        }
        for (path, position) in self.follow_renames(&mut files, changed, present) {
            if let Reached::Record(count) = position.reached {
                warn_of_lost_rest(&path, count, log);
            } else if self.moves_files && position.reached == Reached::End {
                warn_if_changed_in_place(&path, position.inode, log);
            }
        }
        drop(files);
        self.paths()
    }

    /// Keeps the saved positions whose files are unchanged, and gives the others.
    fn load(&self, files: &mut Files) -> Vec<(PathBuf, Position)> {
        let mut changed = Vec::new();
        for (key, row) in self.state.take_saved() {
            let path = path_of(&key);
            let mut position = Position::from(StoredPosition::from_row(&row));
            self.follow_touch(&key, &mut position);
            if !has_fingerprint(&path, &position.fingerprint) {
                changed.push((path, position));
                continue;
            }
            // The folder may have been copied, or the row may be older than the field.
            let inode = inode_of(&path);
            if position.inode != inode {
                position.inode = inode;
                self.save(&key, &position);
            }
            files.by_key.insert(key, position);
        }
        changed
    }

    /// Keeps the position of a file that is yet to be moved, and has a new time of change but the same bytes.
    fn follow_touch(&self, key: &str, position: &mut Position) {
        if !self.moves_files || position.reached == Reached::Error {
            return;
        }
        let path = path_of(key);
        if !may_have_fingerprint(&path, &position.fingerprint)
            && let Some(touched) = fingerprint_if_touched(&path, &position.fingerprint, position.inode)
        {
            position.fingerprint = touched;
            self.save(key, position);
        }
    }

    fn paths(&self) -> Vec<PathBuf> {
        self.files.lock().by_key.keys().map(|key| path_of(key)).collect()
    }

    /// Gives each of the `displaced` positions to the file among `present` that it belongs to, and returns the rest.
    fn follow_renames(
        &self,
        files: &mut Files,
        mut displaced: Vec<(PathBuf, Position)>,
        present: &[PathBuf],
    ) -> Vec<(PathBuf, Position)> {
        if displaced.is_empty() {
            return displaced;
        }
        let unknown = present.iter().filter(|path| !files.by_key.contains_key(&key_of(path)));
        let mut by_inode: HashMap<_, _> = unknown.filter_map(|path| Some((inode_of(path)?, path))).collect();
        displaced.retain(|(old_path, position)| {
            let Some(inode) = position.inode else { return true };
            let Some(&path) = by_inode.get(&inode) else { return true };
            // Another extension may be just what a file that could not be read needs.
            let may_be_mended =
                position.reached == Reached::Error && path.extension() != old_path.extension();
            if may_be_mended || !has_fingerprint(path, &position.fingerprint) {
                return true;
            }
            by_inode.remove(&inode);
            let key = key_of(path);
            self.save(&key, position);
            files.by_key.insert(key, position.clone());
            false
        });
        displaced
    }

    /// How far it has been read, and its fingerprint then.
    pub fn get(&self, path: &Path) -> Option<(Reached, String)> {
        let files = self.files.lock();
        files.by_key.get(&key_of(path)).map(|position| (position.reached, position.fingerprint.clone()))
    }

    pub fn set(&self, path: &Path, version: &Version, reached: Reached) {
        let key = key_of(path);
        let Version { fingerprint, inode } = version.clone();
        let position = Position { fingerprint, inode, reached, is_due_to_move: false };
        self.save(&key, &position);
        self.files.lock().by_key.insert(key, position);
    }

    fn save(&self, key: &str, position: &Position) {
        if self.state.run().is_periodic() {
            self.state.put(key.into(), &StoredPosition::from(position.clone()).into_row());
        }
    }

    /// Follows the files that have been renamed, and forgets those that are not `present`. Then `choose` picks those to
    /// read from their start, given a test for files that are new or have changed. They come after the renamed files
    /// that are still to be finished or moved.
    pub fn rescan(
        &self,
        present: Vec<PathBuf>,
        log: &Logger,
        choose: impl FnOnce(Vec<PathBuf>, &dyn Fn(&Path) -> bool) -> Vec<PathBuf>,
    ) -> Vec<PathBuf> {
        let mut files = self.files.lock();
        let keys: HashSet<_> = present.iter().map(|path| key_of(path)).collect();
        let is_displaced = |key: &String, position: &mut Position| {
            self.follow_touch(key, position);
            !keys.contains(key) || !may_have_fingerprint(&path_of(key), &position.fingerprint)
        };
        let mut displaced = Vec::new();
        for (key, position) in files.by_key.extract_if(.., is_displaced) {
            displaced.push((path_of(&key), position));
            self.state.remove(key);
        }
        let missing = std::mem::take(&mut files.missing);
        for (path, position) in self.follow_renames(&mut files, missing, &present) {
            if let Reached::Record(count) = position.reached {
                warn_of_lost_rest(&path, count, log);
            }
        }
        files.missing = self.follow_renames(&mut files, displaced, &present);

        let mut unfinished = Vec::new();
        for (key, position) in &mut files.by_key {
            if position.is_due_to_move || matches!(position.reached, Reached::Record(_)) {
                position.is_due_to_move = false;
                unfinished.push(path_of(key));
            }
        }
        let is_new = |path: &Path| match files.by_key.get(&key_of(path)) {
            Some(position) => !has_fingerprint(path, &position.fingerprint),
            None => true,
        };
        let chosen = choose(present, &is_new);
        for path in &chosen {
            files.by_key.remove(&key_of(path));
        }
        unfinished.retain(|path| {
            files.by_key.get(&key_of(path)).is_some_and(|it| has_fingerprint(path, &it.fingerprint))
        });
        unfinished.extend(chosen);
        unfinished
    }

    /// Moves a file into `folder` and forgets it, unless it has changed. One that has been renamed is moved all the same.
    pub fn move_file(&self, path: &Path, version: &Version, folder: &Path, log: &Logger) -> io::Result<()> {
        let mut files = self.files.lock();
        if !has_fingerprint(path, &version.fingerprint)
            && fingerprint_if_touched(path, &version.fingerprint, version.inode).is_none()
        {
            warn_if_changed_in_place(path, version.inode, log);
            let Files { by_key, missing } = &mut *files;
            let positions = by_key.values_mut().chain(missing.iter_mut().map(|(_, position)| position));
            for position in positions.filter(|position| position.is_of(version)) {
                position.is_due_to_move = true;
            }
            return Ok(());
        }
        Publication { from: path.into(), to: free_name(path, folder, |_| false), append_at: None }
            .perform()?;
        let key = key_of(path);
        files.by_key.remove(&key);
        self.state.remove(key);
        Ok(())
    }

    /// The files that have been read to their end and have not changed since.
    pub fn finished_files(&self, log: &Logger) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (key, position) in &mut self.files.lock().by_key {
            if position.reached != Reached::End {
                continue;
            }
            self.follow_touch(key, position);
            let path = path_of(key);
            if has_fingerprint(&path, &position.fingerprint) {
                paths.push(path);
            } else {
                warn_if_changed_in_place(&path, position.inode, log);
            }
        }
        paths
    }
}

pub(super) fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.ino())
}

/// The fingerprint of the file at `path`, if it is sure to be the `known` one with the same bytes.
fn fingerprint_if_touched(path: &Path, known: &str, inode: Option<u64>) -> Option<String> {
    fingerprint(path).filter(|found| is_same_content(found, known) && inode_of(path) == inode)
}

/// For a file that has been read, and is no longer as it was. Another file that has taken its name is just new.
fn warn_if_changed_in_place(path: &Path, inode: Option<u64>, log: &Logger) {
    if inode.is_some() && inode_of(path) == inode {
        log.warn(format_args!(
            "{}: it has changed while it was processed, so it stays and will be read again from its start, and its records come twice; have the sender write under a temporary name and then rename it",
            path.display()
        ));
    }
}

fn warn_of_lost_rest(path: &Path, count: u64, log: &Logger) {
    log.warn(format_args!(
        "{}: it was replaced or removed when only {count} of its records had been read; to have the rest, drop it into the folder again",
        path.display()
    ));
}
