use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use flyball_engine::{JobError, Message, Origin, WriteError, Writer};

use super::file::OutputFile;
use super::{PathPattern, Writing};
use crate::formats::unwritable;

/// Well below the usual limit of 1024 for a process.
const MAX_OPEN: usize = 64;
/// A compressor takes up to a few megabytes.
const MAX_OPEN_COMPRESSED: usize = 4;
/// Staged files are written only when this much has gathered, because each may have to be opened again.
const MAX_PENDING_BYTES: usize = 8 << 20;

/// Writes each message to the file that it names.
pub(super) struct ManyFiles {
    pattern: PathPattern,
    writing: Writing,
    files: Vec<Tracked>,
    positions: HashMap<PathBuf, usize>,
    /// The files that have been written to since the last flush.
    dirty: Vec<usize>,
    /// The files that may hold a handle, oldest first.
    open: VecDeque<usize>,
    pending_bytes: usize,
}

struct Tracked {
    file: OutputFile,
    is_dirty: bool,
}

impl ManyFiles {
    pub fn new(pattern: PathPattern, writing: Writing) -> Self {
        Self {
            pattern,
            writing,
            files: Vec::new(),
            positions: HashMap::new(),
            dirty: Vec::new(),
            open: VecDeque::new(),
            pending_bytes: 0,
        }
    }

    fn position(&mut self, path: PathBuf) -> Result<usize, String> {
        if let Some(&position) = self.positions.get(&path) {
            return Ok(position);
        }
        self.files.push(Tracked { file: OutputFile::new(path.clone(), &self.writing)?, is_dirty: false });
        Ok(*self.positions.entry(path).or_insert(self.files.len() - 1))
    }

    fn note_open(&mut self, position: usize) -> Result<(), JobError> {
        if !self.open.contains(&position) {
            self.open.push_back(position);
        }
        let most = if self.files[position].file.is_compressed() { MAX_OPEN_COMPRESSED } else { MAX_OPEN };
        let oldest = (self.open.len() > most).then(|| self.open.pop_front()).flatten();
        oldest.map_or(Ok(()), |oldest| self.files[oldest].file.rest())
    }
}

impl Writer for ManyFiles {
    fn write_encoded(&mut self, _bytes: &[u8]) -> Result<(), JobError> {
        unreachable!("a step with many files has no encoder")
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        let path = self.pattern.path(message, origin)?;
        let position = self.position(path).map_err(unwritable)?;
        let tracked = &mut self.files[position];
        let before = tracked.file.pending_bytes();
        tracked.file.write(message, origin)?;
        self.pending_bytes += tracked.file.pending_bytes().saturating_sub(before);
        if !std::mem::replace(&mut tracked.is_dirty, true) {
            self.dirty.push(position);
        }
        if tracked.file.is_open() { Ok(self.note_open(position)?) } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if !self.writing.outputs.is_endless() && self.pending_bytes < MAX_PENDING_BYTES {
            return Ok(());
        }
        self.pending_bytes = 0;
        while let Some(position) = self.dirty.pop() {
            self.files[position].is_dirty = false;
            self.files[position].file.flush()?;
            self.note_open(position)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        self.files.iter_mut().try_for_each(|tracked| tracked.file.checkpoint())
    }

    fn finish(&mut self) -> Result<(), JobError> {
        // These have to appear even if this run has added nothing to them.
        for path in self
            .writing
            .marks
            .clone()
            .paths()
            .filter(|_| !self.writing.outputs.is_endless())
            .collect::<Vec<_>>()
        {
            let position = self.position(path).map_err(JobError::Fatal)?;
            self.files[position].file.resume()?;
        }
        self.files.iter_mut().try_for_each(|tracked| tracked.file.finish())
    }

    fn prepare(&mut self) -> Result<(), JobError> {
        self.files.iter_mut().try_for_each(|tracked| tracked.file.prepare())
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.files.iter_mut().try_for_each(|tracked| tracked.file.commit())
    }
}
