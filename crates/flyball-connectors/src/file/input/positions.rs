//! How far each file has been read, by this run or an earlier one. A position holds only while its file is unchanged.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use flyball_component::state::{Publication, StateHandle};
use flyball_engine::JobError;
use parking_lot::Mutex;

use super::listing::{free_name, has_fingerprint};
use crate::file::stored::StoredPosition;

pub(super) struct Positions {
    state: StateHandle,
    /// Held while a file is moved, so that a scan sees the file with its position or neither.
    by_path: Mutex<BTreeMap<String, Position>>,
}

#[derive(Clone)]
struct Position {
    fingerprint: String,
    reached: Reached,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reached {
    /// The record with this index is the next.
    Record(u64),
    End,
    /// Something that cannot be read. The file is not moved.
    Error,
}

impl From<StoredPosition> for Position {
    fn from(stored: StoredPosition) -> Self {
        let reached = match stored.records {
            Some(index) => Reached::Record(index),
            None if stored.has_failed => Reached::Error,
            None => Reached::End,
        };
        Self { fingerprint: stored.fingerprint, reached }
    }
}

impl From<Position> for StoredPosition {
    fn from(Position { fingerprint, reached }: Position) -> Self {
        let records = if let Reached::Record(index) = reached { Some(index) } else { None };
        Self { fingerprint, records, has_failed: reached == Reached::Error }
    }
}

impl Positions {
    pub fn new(state: StateHandle) -> Self {
        Self { state, by_path: Mutex::default() }
    }

    /// Takes up the positions of earlier runs, and gives their files. It is an error if a half-read one has changed.
    pub fn restore(&self) -> Result<Vec<PathBuf>, JobError> {
        let mut paths = Vec::new();
        for (path, row) in self.state.take_saved() {
            let position = Position::from(StoredPosition::from_row(&row));
            if has_fingerprint(path.as_ref(), &position.fingerprint) {
                paths.push(PathBuf::from(&path));
                self.by_path.lock().insert(path, position);
            } else if matches!(position.reached, Reached::Record(_)) {
                let advice = "put it back as it was, or give the run another `--id` to start afresh";
                return Err(JobError::Fatal(format!(
                    "the input {path} has changed since the checkpoint; {advice}"
                )));
            } else {
                self.state.remove(path);
            }
        }
        Ok(paths)
    }

    pub fn get(&self, path: &Path) -> Option<Reached> {
        self.by_path.lock().get(&*path.to_string_lossy()).map(|position| position.reached)
    }

    pub fn set(&self, path: &Path, fingerprint: &str, reached: Reached) {
        let key = path.to_string_lossy().into_owned();
        let position = Position { fingerprint: fingerprint.into(), reached };
        if self.state.run().is_periodic() {
            self.state.put(key.clone(), &StoredPosition::from(position.clone()).into_row());
        }
        self.by_path.lock().insert(key, position);
    }

    /// Forgets the files that are not `present`. Then `choose` picks those to read from their start, given a test for
    /// files that are new or have changed.
    pub fn rescan(
        &self,
        present: Vec<PathBuf>,
        choose: impl FnOnce(Vec<PathBuf>, &dyn Fn(&Path) -> bool) -> Vec<PathBuf>,
    ) -> Vec<PathBuf> {
        let mut by_path = self.by_path.lock();
        let keys: HashSet<_> = present.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        for (gone, _) in by_path.extract_if(.., |path, _| !keys.contains(path)) {
            self.state.remove(gone);
        }
        let is_new = |path: &Path| match by_path.get(&*path.to_string_lossy()) {
            Some(position) => !has_fingerprint(path, &position.fingerprint),
            None => true,
        };
        let chosen = choose(present, &is_new);
        for path in &chosen {
            by_path.remove(&*path.to_string_lossy());
        }
        chosen
    }

    /// Moves a file into `folder` and forgets it, unless it has changed.
    pub fn move_file(&self, path: &Path, fingerprint: &str, folder: &Path) -> io::Result<()> {
        let mut by_path = self.by_path.lock();
        if !has_fingerprint(path, fingerprint) {
            return Ok(());
        }
        Publication { from: path.into(), to: free_name(path, folder, |_| false), append_at: None }
            .perform()?;
        let key = path.to_string_lossy().into_owned();
        by_path.remove(&key);
        self.state.remove(key);
        Ok(())
    }

    /// The files that have been read to their end and have not changed since.
    pub fn finished_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (path, position) in self.by_path.lock().iter() {
            if position.reached == Reached::End && has_fingerprint(path.as_ref(), &position.fingerprint) {
                paths.push(path.into());
            }
        }
        paths
    }
}
