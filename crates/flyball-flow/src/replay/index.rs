//! How many letters each owner has in a file, and where the latest are.
//!
//! A file that has only grown is read from where the last look ended, so looking often is cheap.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use flyball_codec::Compression;
use flyball_json::Value;

use super::letters::{ReplayError, step_of};
use super::owner::{LetterOwner, OwnLetters};

const MAX_LATEST: usize = 100;
const MAX_LATEST_BYTES: u64 = 2 << 20;
/// This much of the end of what has been read must be unchanged, or the file is another one.
const TAIL_BYTES: u64 = 4096;
/// A compressed file is read whole after each change. If that takes longer than this, it is done less often.
const SLOW_READ: Duration = Duration::from_millis(200);

/// What is known of one file of dead letters.
pub struct LetterIndex {
    path: PathBuf,
    by_owner: BTreeMap<Option<LetterOwner>, Letters>,
    /// How far the file has been read, in bytes after decompression.
    end: u64,
    tail: Vec<u8>,
    /// The file's length and time at the last look.
    version: Option<(u64, SystemTime)>,
    rests_until: Option<Instant>,
}

#[derive(Default)]
struct Letters {
    count: u64,
    latest: VecDeque<Line>,
}

#[derive(Clone, Copy)]
struct Line {
    start: u64,
    length: u64,
}

impl LetterIndex {
    /// Nothing is read until it is asked.
    pub fn new(path: PathBuf) -> Self {
        Self { path, by_owner: BTreeMap::new(), end: 0, tail: Vec::new(), version: None, rests_until: None }
    }

    /// How many of `own` the file has now. A file that is missing has none.
    pub fn count(&mut self, own: &OwnLetters) -> Result<u64, ReplayError> {
        self.update()?;
        Ok(self.letters(own).map(|letters| letters.count).sum())
    }

    /// The last 100 of `own`, or fewer if they are large, latest first.
    pub fn latest(&mut self, own: &OwnLetters) -> Result<Vec<Value>, ReplayError> {
        self.update()?;
        let mut lines: Vec<Line> = self.letters(own).flat_map(|letters| &letters.latest).copied().collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.start));
        let mut chosen = Vec::new();
        let mut bytes = 0;
        for line in lines.into_iter().take(MAX_LATEST) {
            chosen.push(line);
            bytes += line.length;
            if bytes > MAX_LATEST_BYTES {
                break;
            }
        }
        chosen.reverse();
        let mut letters =
            self.read_lines(&chosen).map_err(|error| ReplayError::CannotRead(self.path.clone(), error))?;
        // A replay may have replaced the file since the update.
        letters.retain(|letter| own.include(LetterOwner::of(letter).as_ref()));
        letters.reverse();
        Ok(letters)
    }

    fn letters(&self, own: &OwnLetters) -> impl Iterator<Item = &Letters> {
        self.by_owner.iter().filter(|(owner, _)| own.include(owner.as_ref())).map(|(_, letters)| letters)
    }

    fn update(&mut self) -> Result<(), ReplayError> {
        let updated = match self.path.metadata() {
            Ok(metadata) if !metadata.is_file() => return Err(ReplayError::CannotShow(self.path.clone())),
            Ok(metadata) => metadata.modified().and_then(|time| self.catch_up((metadata.len(), time))),
            Err(error) => Err(error),
        };
        let Err(error) = updated else { return Ok(()) };
        self.forget();
        match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(ReplayError::CannotRead(self.path.clone(), error)),
        }
    }

    fn forget(&mut self) {
        *self = Self::new(std::mem::take(&mut self.path));
    }

    fn catch_up(&mut self, version: (u64, SystemTime)) -> io::Result<()> {
        let began = Instant::now();
        if self.version == Some(version) || self.rests_until.is_some_and(|until| began < until) {
            return Ok(());
        }
        let mut file = File::open(&self.path)?;
        if let Some(compression) = Compression::of_path(&self.path) {
            self.forget();
            // The end of a stream that is being written is not there yet.
            let _ = self.add_lines(compression.reader(file)?);
            let took = began.elapsed();
            self.rests_until = (took > SLOW_READ).then(|| began + 5 * took);
        } else {
            let has_grown = self.version.is_some_and(|(length, _)| version.0 > length);
            if !has_grown || tail_before(&mut file, self.end)? != self.tail {
                self.forget();
            }
            file.seek(SeekFrom::Start(self.end))?;
            self.add_lines(&file)?;
            self.tail = tail_before(&mut file, self.end)?;
        }
        self.version = Some(version);
        Ok(())
    }

    fn add_lines(&mut self, bytes: impl Read) -> io::Result<()> {
        let mut reader = BufReader::new(bytes);
        let mut text = Vec::new();
        while reader.read_until(b'\n', &mut text)? > 0 {
            let line = Line { start: self.end, length: text.len() as u64 };
            match parse(&text) {
                Some(letter) => {
                    let letters = self.by_owner.entry(LetterOwner::of(&letter)).or_default();
                    letters.count += 1;
                    letters.latest.truncate(MAX_LATEST - 1);
                    letters.latest.push_front(line);
                }
                // The rest of it may be on its way.
                None if !text.ends_with(b"\n") => break,
                None => {}
            }
            self.end += line.length;
            text.clear();
        }
        Ok(())
    }

    /// `lines` are in the order of the file.
    fn read_lines(&self, lines: &[Line]) -> io::Result<Vec<Value>> {
        let mut letters = Vec::new();
        if lines.is_empty() {
            return Ok(letters);
        }
        let mut file = File::open(&self.path)?;
        let Some(compression) = Compression::of_path(&self.path) else {
            for line in lines {
                file.seek(SeekFrom::Start(line.start))?;
                letters.extend(parse(&read_up_to(&mut file, line.length)?));
            }
            return Ok(letters);
        };
        let mut bytes = compression.reader(file)?;
        let mut position = 0;
        for line in lines {
            io::copy(&mut bytes.by_ref().take(line.start - position), &mut io::sink())?;
            letters.extend(parse(&read_up_to(&mut bytes, line.length)?));
            position = line.start + line.length;
        }
        Ok(letters)
    }
}

fn parse(line: &[u8]) -> Option<Value> {
    let letter: Value = str::from_utf8(line).ok()?.trim().parse().ok()?;
    (!step_of(&letter).is_empty()).then_some(letter)
}

fn tail_before(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let length = end.min(TAIL_BYTES);
    file.seek(SeekFrom::Start(end - length))?;
    read_up_to(file, length)
}

fn read_up_to(bytes: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut read = Vec::new();
    bytes.take(length).read_to_end(&mut read)?;
    Ok(read)
}
