//! A file of dead letters, which a replay replaces with those that still fail.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_codec::{Compression, Jsonl, NumberedRecord, ReadOptions, Records, decompress, ignore_warnings};
use flyball_component::paths::{hidden_sibling, open_locked, resolved};
use flyball_component::{FlowResource, Logger};
use flyball_json::Value;
use parking_lot::Mutex;
use tempfile::TempPath;

const MAX_SHOWN_BYTES: u64 = 2 << 20;

/// The letters that a file had when it was opened. A running flow may add more meanwhile.
pub struct DeadLetters {
    pub(crate) path: PathBuf,
    /// The steps that they have failed in, and the location of each one's first letter.
    pub(crate) steps: BTreeMap<String, String>,
    /// Gathers those that fail again.
    pub(crate) remainder: PathBuf,
    pub(super) count: usize,
    length: u64,
    pub(crate) log: Logger,
    pub(crate) temporary_files: Arc<TemporaryFiles>,
}

/// The remainder, and the lock that keeps other replays out, whose name goes before the lock does. They are removed
/// when the flow ends, since a thread may keep its source until the process has gone.
pub(crate) struct TemporaryFiles(Mutex<Option<(TempPath, TempPath, File)>>);

impl FlowResource for TemporaryFiles {
    fn acquire(&self) -> Result<(), flyball_store::Error> {
        Ok(())
    }

    fn release(&self) {
        self.0.lock().take();
    }
}

/// Why a file of dead letters cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ReplayError {
    #[error("{0}: another replay has this file; wait for it")]
    InUse(PathBuf),
    #[error("{0}: cannot be replayed: {1}")]
    CannotReplay(PathBuf, io::Error),
    #[error("{0}: cannot be read: {1}")]
    CannotRead(PathBuf, io::Error),
    #[error("{0}: this is not a file; name the flow's `dead_letter`")]
    NotAFile(PathBuf),
    #[error("{0}: this is not a file, so it cannot be shown")]
    CannotShow(PathBuf),
    #[error("{0}: letters were removed while it was replayed")]
    Shrunk(PathBuf),
    #[error("{location}: {reason}")]
    Malformed { location: String, reason: String },
}

impl DeadLetters {
    /// Checks all letters in the file at `path`, and keeps other replays from it.
    pub fn open(path: &Path, log: Logger) -> Result<Self, ReplayError> {
        let explain = |error: io::Error| match error.kind() {
            ErrorKind::WouldBlock => ReplayError::InUse(path.into()),
            _ => ReplayError::CannotReplay(path.into(), error),
        };
        if !path.metadata().map_err(explain)?.is_file() {
            return Err(ReplayError::NotAFile(path.into()));
        }
        let lock_path = hidden_sibling(path, "turn");
        let lock = open_locked(&lock_path, |file| Ok(file.try_lock()?)).map_err(explain)?;
        let lock_path = TempPath::try_from_path(lock_path).map_err(explain)?;

        // Writers wait while the letters are counted.
        let locked_file = open_locked(path, File::lock).map_err(explain)?;
        let metadata = locked_file.metadata().map_err(explain)?;
        let remainder = hidden_sibling(path, "rest");
        File::create(&remainder)
            .and_then(|file| file.set_permissions(metadata.permissions()))
            .map_err(explain)?;
        let files = (TempPath::try_from_path(&remainder).map_err(explain)?, lock_path, lock);
        let temporary_files = Arc::new(TemporaryFiles(Mutex::new(Some(files))));
        let mut steps = BTreeMap::new();
        let mut count = 0;
        for letter in read(path)? {
            let (letter, location) = letter?;
            steps.entry(step_of(&letter).into()).or_insert(location);
            count += 1;
        }
        Ok(Self { path: path.into(), steps, remainder, count, length: metadata.len(), log, temporary_files })
    }

    /// The last `limit` letters in the file at `path`, latest first. A file that is missing has none.
    pub fn latest(path: &Path, limit: usize) -> Result<Vec<Value>, ReplayError> {
        let mut letters = VecDeque::new();
        let mut keep = |letter| {
            letters.push_front(letter);
            letters.truncate(limit);
        };
        match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            _ if !path.is_file() => return Err(ReplayError::CannotShow(path.into())),
            _ if Compression::of_path(path).is_some() => {
                for letter in read(path)? {
                    keep(letter?.0);
                }
            }
            file => {
                let tail =
                    file.and_then(tail_of).map_err(|error| ReplayError::CannotRead(path.into(), error))?;
                let lines = String::from_utf8_lossy(&tail);
                let values = lines.lines().filter_map(|line| line.parse().ok());
                values.filter(|letter| !step_of(letter).is_empty()).for_each(keep);
            }
        }
        Ok(letters.into())
    }

    /// Replaces the file with the remainder, and with what has been added to it meanwhile.
    pub(super) fn replace_with_remainder(&self) -> io::Result<()> {
        let _writers_wait = open_locked(&self.path, File::lock)?;
        let mut added = File::open(&self.path)?;
        let mut remainder = File::options().append(true).open(&self.remainder)?;
        added.seek(SeekFrom::Start(self.length))?;
        io::copy(&mut added, &mut remainder)?;
        remainder.sync_all()?;
        fs::rename(&self.remainder, resolved(&self.path))
    }
}

fn tail_of(mut file: File) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_SHOWN_BYTES)))?;
    file.take(MAX_SHOWN_BYTES).read_to_end(&mut tail)?;
    Ok(tail)
}

pub(super) fn step_of(letter: &Value) -> &str {
    letter.field("step").and_then(Value::as_str).unwrap_or_default()
}

/// Each letter in the file at `path`, and its `file:line`.
pub(super) fn read(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(Value, String), ReplayError>>, ReplayError> {
    let cannot_read = |error| ReplayError::CannotRead(path.into(), error);
    let file = File::open(path).map_err(cannot_read)?;
    // No compressed stream is empty, but the remainder of one can be.
    let is_empty = file.metadata().map_err(cannot_read)?.len() == 0;
    let bytes = if is_empty { Box::new(io::empty()) } else { decompress(file, path).map_err(cannot_read)? };
    let records = Records::new(&Jsonl, &ReadOptions::default(), bytes, ignore_warnings());
    let records = records.map_err(|error| malformed(path, error.line(), error))?;
    Ok(records.map(|record| {
        let NumberedRecord { line, value } = record.map_err(|error| malformed(path, error.line(), error))?;
        let letter = value.map_err(|error| malformed(path, Some(line), error))?;
        let has_meta = matches!(letter.field("meta"), Some(Value::Object(_)));
        if step_of(&letter).is_empty() || letter.field("message").is_none() || !has_meta {
            let reason = "this is not a dead letter, which has `message`, `meta` and `step`; correct or remove the line";
            return Err(malformed(path, Some(line), reason));
        }
        Ok((letter, format!("{}:{line}", path.display())))
    }))
}

fn malformed(path: &Path, line: Option<u64>, reason: impl ToString) -> ReplayError {
    let location =
        line.map_or_else(|| path.display().to_string(), |line| format!("{}:{line}", path.display()));
    ReplayError::Malformed { location, reason: reason.to_string() }
}
