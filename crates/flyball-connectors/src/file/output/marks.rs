//! How far each file of a step had been written at the last checkpoint.

use std::path::{Path, PathBuf};

use flyball_component::state::{Rows, StateHandle};
use flyball_json::Value;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use xxhash_rust::xxh3::xxh3_64;

use super::repair::bytes_before;
use crate::file::stored::{StoredMark, StoredOpening};

const TAIL_BYTES: u64 = 256;

/// The key of the row with the number of the file that `roll` writes. No file has such a path.
const ROLL_NUMBER: &str = "roll/";

pub(super) struct Marks {
    state: StateHandle,
    /// Those of earlier runs, unless they have been [reloaded](Self::reload).
    saved: Mutex<Option<Rows>>,
}

pub(super) struct Mark {
    pub length: u64,
    /// None until the file has its opening.
    pub opening: Option<Opening>,
    /// For a file that is written in place, its [`tail_hash`], which tells it from another at the same path.
    pub tail: Option<String>,
    /// Whether the step found records in the file, and added to them.
    pub is_appended: bool,
}

/// What it takes to go on with a file that has its opening.
pub(super) struct Opening {
    /// The printer's snapshot, or else the fields that the header was made from.
    pub printer_state: Value,
    pub has_records: bool,
}

impl Mark {
    /// The mark of a file that this step has written nothing to.
    pub fn unopened(length: u64) -> Self {
        Self { length, opening: None, tail: None, is_appended: false }
    }

    /// Whether the file at `path` is the one that was marked.
    pub fn fits(&self, path: &Path) -> bool {
        self.tail.is_none() || self.tail == tail_hash(path, self.length)
    }
}

/// A hash of the last bytes before `length`.
pub(super) fn tail_hash(path: &Path, length: u64) -> Option<String> {
    Some(format!("{:016x}", xxh3_64(&bytes_before(path, length, TAIL_BYTES).ok()?)))
}

impl Marks {
    pub fn new(state: StateHandle) -> Self {
        Self { state, saved: Mutex::default() }
    }

    fn saved(&self) -> MappedMutexGuard<'_, Rows> {
        MutexGuard::map(self.saved.lock(), |saved| saved.get_or_insert_with(|| self.state.take_saved()))
    }

    /// Takes those of the last checkpoint for the saved ones.
    pub fn reload(&self) -> Result<(), flyball_store::Error> {
        *self.saved.lock() = Some(self.state.read_committed()?);
        Ok(())
    }

    /// The files that earlier runs have begun.
    pub fn saved_paths(&self) -> Vec<PathBuf> {
        self.saved().keys().map(PathBuf::from).collect()
    }

    /// The mark that an earlier run has left.
    pub fn get(&self, path: &Path) -> Option<Mark> {
        let stored = StoredMark::from_row(self.saved().get(&*path.to_string_lossy())?)?;
        let opening = stored
            .opening
            .map(|StoredOpening { printer_state, has_records }| Opening { printer_state, has_records });
        Some(Mark { length: stored.length, opening, tail: stored.tail, is_appended: stored.is_appended })
    }

    pub fn put(&self, path: &Path, mark: Mark) {
        self.state.put(path.to_string_lossy().into(), &into_row(mark));
    }

    pub fn remove(&self, path: &Path) {
        self.state.remove(path.to_string_lossy().into());
    }

    /// The number of the rolled file that an earlier run was writing.
    pub fn roll_number(&self) -> Option<u64> {
        self.saved().get(ROLL_NUMBER)?.to_text().parse().ok()
    }

    pub fn put_roll_number(&self, number: u64) {
        self.state.put(ROLL_NUMBER.into(), &number.into());
    }

    pub fn put_roll_number_now(&self, number: u64) -> Result<(), flyball_store::Error> {
        self.state.put_now(ROLL_NUMBER.into(), &number.into())
    }

    /// For a file that is about to be added to in place.
    pub fn put_now(&self, path: &Path, mark: Mark) -> Result<(), flyball_store::Error> {
        self.state.put_now(path.to_string_lossy().into(), &into_row(mark))
    }
}

fn into_row(mark: Mark) -> Value {
    let opening = mark
        .opening
        .map(|Opening { printer_state, has_records }| StoredOpening { printer_state, has_records });
    StoredMark { length: mark.length, opening, tail: mark.tail, is_appended: mark.is_appended }.into_row()
}
