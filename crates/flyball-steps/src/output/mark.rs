//! How far each file had been written at the last checkpoint.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flyball_json::{Object, Value};

use crate::checkpoint::StateHandle;

/// Those of one step.
pub(super) struct Marks {
    pub locker: StateHandle,
    saved: OnceLock<BTreeMap<String, Value>>,
}

#[derive(Clone)]
pub(super) struct Mark {
    pub length: u64,
    /// Once the file has its opening: the fields of the message that this was made from, and whether records follow.
    pub begun: Option<(Value, bool)>,
}

impl Marks {
    pub fn new(locker: StateHandle) -> Arc<Self> {
        Arc::new(Self { locker, saved: OnceLock::new() })
    }

    fn saved(&self) -> &BTreeMap<String, Value> {
        self.saved.get_or_init(|| self.locker.take_saved())
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.saved().keys().map(PathBuf::from)
    }

    pub fn get(&self, path: &Path) -> Option<Mark> {
        let saved = self.saved().get(&*path.to_string_lossy())?;
        let first = saved.field("first").cloned().unwrap_or_default();
        let begun = saved.field("has_records").map(|has_records| (first, has_records.is_truthy()));
        Some(Mark { length: saved.field("length")?.to_text().parse().ok()?, begun })
    }

    pub fn put(&self, path: &Path, mark: Mark) {
        self.locker.put(path.to_string_lossy().into(), &mark.into());
    }

    /// For a file that is about to be added to in place.
    pub fn put_now(&self, path: &Path, mark: Mark) -> Result<(), flyball_store::Error> {
        self.locker.put_now(path.to_string_lossy().into(), &mark.into())
    }
}

impl From<Mark> for Value {
    fn from(Mark { length, begun }: Mark) -> Self {
        let begun = begun
            .into_iter()
            .flat_map(|(first, has_records)| [("first", first), ("has_records", has_records.into())]);
        Object::from_iter([("length", length.into())].into_iter().chain(begun)).into()
    }
}

/// All that a header is made from.
pub(super) fn outline(first: Option<&Value>) -> Value {
    let Some(Value::Object(fields)) = first else { return Value::Null };
    Value::Object(fields.keys().map(|key| (key.clone(), Value::Null)).collect())
}

/// The dead letters that were added after a checkpoint. Other runs may share the file, so they are not cut off like
/// other output, but left out when they come again.
#[derive(Default)]
pub(super) struct Repeats(HashSet<String>);

fn identity(line: &[u8]) -> Option<String> {
    let letter: Value = str::from_utf8(line).ok()?.parse().ok()?;
    Some(format!("{} {}", letter.field("meta")?.field("id")?, letter.field("step")?))
}

impl Repeats {
    /// Also removes a last line that was cut short.
    pub fn after(path: &Path, mut length: u64) -> io::Result<Self> {
        let Ok(file) = File::options().read(true).write(true).open(path) else { return Ok(Self::default()) };
        let (mut reader, mut line, mut found) = (BufReader::new(&file), Vec::new(), HashSet::new());
        reader.seek(SeekFrom::Start(length))?;
        while reader.read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                file.set_len(length)?;
                break;
            }
            found.extend(identity(&line));
            length += line.len() as u64;
            line.clear();
        }
        Ok(Self(found))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove_from(&mut self, lines: &mut Vec<u8>) {
        if !self.is_empty() {
            let is_new = |line: &&[u8]| !identity(line).is_some_and(|letter| self.0.remove(&letter));
            *lines = lines.split_inclusive(|&byte| byte == b'\n').filter(is_new).flatten().copied().collect();
        }
    }
}
