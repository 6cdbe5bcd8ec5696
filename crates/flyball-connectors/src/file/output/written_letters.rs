//! The dead letters that were added after the last checkpoint.
//!
//! Other runs may share the file, so they are not cut off like other output, but left out when they come again.
//! A letter that comes twice is better than one that is lost, so in doubt it is written again.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flyball_codec::Compression;
use flyball_json::Value;
use jiff::Timestamp;

use super::undo;

#[derive(Default)]
pub(super) struct WrittenLetters(HashSet<LetterKey>);

#[derive(PartialEq, Eq, Hash)]
struct LetterKey {
    id_and_step: String,
    /// Runs over the same input give their messages the same ids. The first release wrote no owner.
    owner: Option<String>,
    /// When the file that the message was read from last changed. The next file of that name may give the same ids.
    file_changed: Option<Timestamp>,
}

impl WrittenLetters {
    /// Reads those after `offset`. It also removes a last line that was cut short.
    pub fn after(path: &Path, mut offset: u64) -> io::Result<Self> {
        let Ok(mut file) = File::options().read(true).write(true).open(path) else {
            return Ok(Self::default());
        };
        // Another run may be in the middle of a write. Not every file system has locks.
        let _ = file.lock();
        undo::recover_locked(path)?;
        file.seek(SeekFrom::Start(offset))?;
        let compression = Compression::of_path(path);
        let bytes: Box<dyn Read> = match compression {
            Some(compression) => compression.reader(file.try_clone()?)?,
            None => Box::new(&file),
        };
        let mut reader = BufReader::new(bytes);
        let mut keys = HashSet::new();
        let mut line = Vec::new();
        loop {
            line.clear();
            match reader.read_until(b'\n', &mut line) {
                Ok(0) => return Ok(Self(keys)),
                Ok(_) => {}
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                // There is no stream, or a damaged one whose repair may drop letters, so all are written again.
                Err(_) => return Ok(Self::default()),
            }
            if compression.is_none() && !line.ends_with(b"\n") {
                file.set_len(offset)?;
                return Ok(Self(keys));
            }
            keys.extend(letter_key(&line));
            offset += line.len() as u64;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the letters that the file has out of `lines`, each once.
    pub fn remove_from(&mut self, lines: &mut Vec<u8>) {
        if self.is_empty() {
            return;
        }
        let mut new_lines = Vec::new();
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let is_written = letter_key(line).is_some_and(|key| self.remove(key));
            if !is_written {
                new_lines.extend_from_slice(line);
            }
        }
        *lines = new_lines;
    }

    fn remove(&mut self, key: LetterKey) -> bool {
        self.0.remove(&key) || self.0.remove(&LetterKey { owner: None, ..key })
    }
}

/// None for a letter that cannot come again.
fn letter_key(line: &[u8]) -> Option<LetterKey> {
    let letter: Value = str::from_utf8(line).ok()?.parse().ok()?;
    let meta = letter.field("meta")?;
    let file_changed = match meta.field("file").and_then(Value::as_str) {
        Some(file) => Some(changed_before(file.as_ref(), meta.field("time")?.as_str()?.parse().ok()?)?),
        None => None,
    };
    Some(LetterKey {
        id_and_step: format!("{} {}", meta.field("id")?, letter.field("step")?),
        owner: letter.field("owner").map(Value::to_string),
        file_changed,
    })
}

/// When a file last changed or got its name, unless that was after it was `read`, which has only milliseconds.
fn changed_before(path: &Path, read: Timestamp) -> Option<Timestamp> {
    let metadata = path.metadata().ok()?;
    let changed = Timestamp::new(metadata.ctime(), metadata.ctime_nsec().try_into().ok()?).ok()?;
    (changed.as_millisecond() <= read.as_millisecond()).then_some(changed)
}
