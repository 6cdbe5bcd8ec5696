//! A file of dead letters, which a replay replaces with those that still fail.
//!
//! A replay takes only its own letters. Those of other runs stay in the file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_codec::{
    Compression, Compressor, Jsonl, NumberedRecord, ReadOptions, Records, decompress, ignore_warnings,
};
use flyball_component::paths::{hidden_sibling, open_locked, resolved};
use flyball_component::{FlowResource, Logger};
use flyball_json::Value;
use parking_lot::Mutex;
use tempfile::TempPath;

use super::owner::{DEFAULT_ID, LetterOwner, OwnLetters};

/// The most owners that a message names.
const MAX_NAMED: usize = 5;

/// The letters that a file had when it was opened. A running flow may add more meanwhile.
pub struct DeadLetters {
    pub(crate) path: PathBuf,
    by_owner: BTreeMap<Option<LetterOwner>, Summary>,
    /// None until they are [chosen](Self::choose).
    own: Option<OwnLetters>,
    /// Gathers those that fail again.
    pub(crate) remainder: PathBuf,
    length: u64,
    pub(crate) log: Logger,
    pub(crate) temporary_files: Arc<TemporaryFiles>,
}

/// The letters of one owner.
#[derive(Default)]
struct Summary {
    count: usize,
    /// The steps that they have failed in, and the location of each one's first letter.
    steps: BTreeMap<String, String>,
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
    #[error("{path}: it has letters of several runs of `{flow}`; choose one with `--id`: {ids}")]
    SeveralRuns { path: PathBuf, flow: String, ids: String },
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
        let mut by_owner = BTreeMap::<_, Summary>::new();
        for letter in read(path)? {
            let (letter, location) = letter?;
            let summary = by_owner.entry(LetterOwner::of(&letter)).or_default();
            summary.steps.entry(step_of(&letter).into()).or_insert(location);
            summary.count += 1;
        }
        let length = metadata.len();
        Ok(Self { path: path.into(), by_owner, own: None, remainder, length, log, temporary_files })
    }

    /// The letters that a replay by `owner` on the command line takes. Without an id, and without letters of a run
    /// that had none, those are the letters of the flow's only run.
    pub(crate) fn of_run(&self, mut owner: LetterOwner) -> Result<OwnLetters, ReplayError> {
        let runs = Vec::from_iter(self.by_owner.keys().flatten().filter(|run| run.flow == owner.flow));
        if owner.id == DEFAULT_ID && !runs.contains(&&owner) {
            match runs[..] {
                [] => {}
                [only] => owner = only.clone(),
                _ => {
                    let ids = list(runs.iter().map(|run| format!("`{}`", run.id)).collect());
                    return Err(ReplayError::SeveralRuns { path: self.path.clone(), flow: owner.flow, ids });
                }
            }
        }
        Ok(OwnLetters::of_run(owner))
    }

    /// Leaves all but `own` out of the replay.
    pub(crate) fn choose(&mut self, own: OwnLetters) {
        let mut others = Vec::new();
        for (owner, Summary { count, .. }) in &self.by_owner {
            if let Some(owner) = owner.as_ref().filter(|owner| !own.include(Some(owner))) {
                others.push(format!("{count} of the flow `{}` with the id `{}`", owner.flow, owner.id));
            }
        }
        self.own = Some(own);
        if others.is_empty() {
            return;
        }
        let log = self.log.named("replay");
        let others = format!("{}: the letters of other runs stay: {}", self.path.display(), list(others));
        if self.own_count() == 0 {
            log.warn(format_args!("{others}. This run has none; to take those, use their `flow` and `--id`"));
        } else {
            log.info(others);
        }
    }

    /// The steps that its own letters have failed in, and the location of a letter of each.
    pub(crate) fn steps(&self) -> BTreeMap<String, String> {
        self.own_summaries().flat_map(|summary| summary.steps.clone()).collect()
    }

    pub(super) fn own_count(&self) -> usize {
        self.own_summaries().map(|summary| summary.count).sum()
    }

    pub(super) fn is_own(&self, letter: &Value) -> bool {
        self.includes(LetterOwner::of(letter).as_ref())
    }

    fn includes(&self, owner: Option<&LetterOwner>) -> bool {
        self.own.as_ref().is_none_or(|own| own.include(owner))
    }

    fn own_summaries(&self) -> impl Iterator<Item = &Summary> {
        self.by_owner.iter().filter(|(owner, _)| self.includes(owner.as_ref())).map(|(_, summary)| summary)
    }

    /// Replaces the file with the remainder, the letters of other runs, and what has been added to it meanwhile.
    pub(super) fn replace_with_remainder(&self) -> io::Result<()> {
        if self.own_count() == 0 {
            return Ok(());
        }
        let _writers_wait = open_locked(&self.path, File::lock)?;
        let mut remainder = File::options().append(true).open(&self.remainder)?;
        self.copy_others(&mut remainder)?;
        let mut added = File::open(&self.path)?;
        added.seek(SeekFrom::Start(self.length))?;
        io::copy(&mut added, &mut remainder)?;
        remainder.sync_all()?;
        fs::rename(&self.remainder, resolved(&self.path))
    }

    fn copy_others(&self, remainder: &mut File) -> io::Result<()> {
        let total: usize = self.by_owner.values().map(|summary| summary.count).sum();
        if total == self.own_count() {
            return Ok(());
        }
        let mut output = Compressor::new(BufWriter::new(remainder), Compression::of_path(&self.path))?;
        for letter in read(&self.path).map_err(io::Error::other)?.take(total) {
            let (letter, _) = letter.map_err(io::Error::other)?;
            if !self.is_own(&letter) {
                output.write_all(format!("{letter}\n").as_bytes())?;
            }
        }
        output.finish()?.flush()
    }
}

fn list(mut items: Vec<String>) -> String {
    if items.len() > MAX_NAMED {
        let more = items.len() - MAX_NAMED;
        items.truncate(MAX_NAMED);
        items.push(format!("and {more} more"));
    }
    items.join(", ")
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
