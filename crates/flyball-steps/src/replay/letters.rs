//! A file of dead letters, which a replay replaces with those that still fail.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_json::Value;
use tempfile::TempPath;

use crate::formats::{Compression, Format};
use crate::output::{beside, hold, resolved};
use crate::{Log, Records};

const MAX_SHOWN_BYTES: u64 = 2 << 20;

/// The letters that a file had when it was opened. A running flow may add more meanwhile.
pub struct Letters {
    pub(crate) path: PathBuf,
    /// The steps that they have failed in, and the place of each one's first letter.
    pub(crate) steps: BTreeMap<String, String>,
    /// Gathers those that fail again.
    pub(crate) remainder: TempPath,
    pub(super) count: usize,
    length: u64,
    pub(crate) log: Arc<dyn Log>,
    /// Keeps other replays out. The name goes before the lock does.
    _turn: (TempPath, File),
}

impl Letters {
    /// Checks all letters in the file at `path`, and keeps other replays from it.
    pub fn open(path: &Path, log: Arc<dyn Log>) -> Result<Self, String> {
        let explain = |error: io::Error| match error.kind() {
            ErrorKind::WouldBlock => format!("{}: another replay has this file; wait for it", path.display()),
            _ => format!("{}: cannot be replayed: {error}", path.display()),
        };
        if !path.metadata().map_err(explain)?.is_file() {
            return Err(format!("{}: this is not a file; name the flow's `dead_letter`", path.display()));
        }
        let (turn, remainder) = (beside(path, "turn"), beside(path, "rest"));
        let lock = hold(&turn, |file| Ok(file.try_lock()?)).map_err(explain)?;
        let _turn = (TempPath::try_from_path(turn).map_err(explain)?, lock);

        let facts = hold(path, File::lock).and_then(|file| Ok((file.metadata()?, file)));
        let (facts, _writers_wait) = facts.map_err(explain)?;
        File::create(&remainder)
            .and_then(|file| file.set_permissions(facts.permissions()))
            .map_err(explain)?;
        let remainder = TempPath::try_from_path(remainder).map_err(explain)?;
        let (mut steps, mut count) = (BTreeMap::new(), 0);
        read(path, &log, |letter, place| {
            steps.entry(step_of(&letter).into()).or_insert_with(place);
            count += 1;
            Ok(())
        })?;
        Ok(Self { path: path.into(), steps, remainder, count, length: facts.len(), log, _turn })
    }

    /// The last `most` letters in the file at `path`, latest first. A file that is missing has none.
    pub fn latest(path: &Path, most: usize) -> Result<Vec<Value>, String> {
        let mut letters = VecDeque::new();
        let mut keep = |letter| {
            letters.truncate(most - 1);
            letters.push_front(letter);
        };
        match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            _ if !path.is_file() => {
                return Err(format!("{}: this is not a file, so it cannot be shown", path.display()));
            }
            _ if Compression::of(path).is_some() => read(path, &(Arc::new(()) as _), |letter, _| {
                keep(letter);
                Ok(())
            })?,
            file => {
                let end = file
                    .and_then(end_of)
                    .map_err(|error| format!("{}: cannot be read: {error}", path.display()))?;
                let lines = String::from_utf8_lossy(&end);
                lines
                    .lines()
                    .filter_map(|line| line.parse().ok())
                    .filter(|letter| !step_of(letter).is_empty())
                    .for_each(keep);
            }
        }
        Ok(letters.into())
    }

    /// Replaces the file with the remainder, and with what has been added to it meanwhile.
    pub(super) fn settle(&self) -> io::Result<()> {
        let _writers_wait = hold(&self.path, File::lock)?;
        let (mut added, mut remainder) =
            (File::open(&self.path)?, File::options().append(true).open(&self.remainder)?);
        added.seek(SeekFrom::Start(self.length))?;
        io::copy(&mut added, &mut remainder)?;
        remainder.sync_all()?;
        fs::rename(&self.remainder, resolved(&self.path))
    }
}

fn end_of(mut file: File) -> io::Result<Vec<u8>> {
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_SHOWN_BYTES)))?;
    file.take(MAX_SHOWN_BYTES).read_to_end(&mut end).map(|_| end)
}

pub(super) fn step_of(letter: &Value) -> &str {
    letter.field("step").and_then(Value::as_str).unwrap_or_default()
}

/// Gives `visit` each letter, and a way to name its `file:line`.
pub(super) fn read(
    path: &Path,
    log: &Arc<dyn Log>,
    mut visit: impl FnMut(Value, &dyn Fn() -> String) -> Result<(), String>,
) -> Result<(), String> {
    // No compressed stream is empty, but the remainder of one can be.
    if path.metadata().is_ok_and(|facts| facts.len() == 0) {
        return Ok(());
    }
    let records =
        Records { path, is_json: true, delimiter: None, encoding: None, skip_rows: None, log: log.clone() };
    records.each_in(Format::Jsonl, |record, place| {
        let letter = record.map_err(|reason| format!("{}: {reason}", place()))?;
        let has_meta = matches!(letter.field("meta"), Some(Value::Object(_)));
        if step_of(&letter).is_empty() || letter.field("message").is_none() || !has_meta {
            let advice = "this is not a dead letter, which has `message`, `meta` and `step`; correct or remove the line";
            return Err(format!("{}: {advice}", place()));
        }
        visit(letter, place)
    })
}
