//! Writes each message to the file that it names, with a bounded number of files open.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use flyball_component::unwritable;
use flyball_engine::{JobError, Message, Origin, WriteError, Writer};

use super::config::UnusableFormat;
use super::file::OutputFile;
use super::{OutputConfig, PathPattern};

/// Well below the usual limit of 1024 for a process.
const MAX_OPEN: usize = 64;
/// A compressor takes up to a few megabytes.
const MAX_OPEN_COMPRESSED: usize = 4;
/// Staged files are written only when this much has gathered, because each may have to be opened again.
const MAX_PENDING_BYTES: usize = 8 << 20;

pub(super) struct ManyFiles {
    pattern: PathPattern,
    config: Arc<OutputConfig>,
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
    pub fn new(pattern: PathPattern, config: Arc<OutputConfig>) -> Self {
        Self {
            pattern,
            config,
            files: Vec::new(),
            positions: HashMap::new(),
            dirty: Vec::new(),
            open: VecDeque::new(),
            pending_bytes: 0,
        }
    }

    /// The position in `files` of the file at `path`, which is added if it is new.
    fn position(&mut self, path: PathBuf) -> Result<usize, UnusableFormat> {
        if let Some(&position) = self.positions.get(&path) {
            return Ok(position);
        }
        let format = self.config.format_of(&path)?;
        // Where the flow gives the extension, it has known this in advance and takes no checkpoints.
        if let Some(reason) = format.capabilities().needs_end
            && (self.config.is_unbounded() || self.config.state.run().rewinds())
        {
            return Err(UnusableFormat::Restricted(reason));
        }
        let file = OutputFile::new(
            path.clone(),
            flyball_codec::printer_for(&*format, &self.config.options),
            self.config.clone(),
        );
        let position = self.files.len();
        self.files.push(Tracked { file, is_dirty: false });
        self.positions.insert(path, position);
        Ok(position)
    }

    /// Closes the oldest file if too many are open.
    fn note_open(&mut self, position: usize) -> Result<(), JobError> {
        if !self.open.contains(&position) {
            self.open.push_back(position);
        }
        let limit = if self.files[position].file.is_compressed() { MAX_OPEN_COMPRESSED } else { MAX_OPEN };
        if self.open.len() > limit
            && let Some(oldest) = self.open.pop_front()
        {
            self.files[oldest].file.close()?;
        }
        Ok(())
    }
}

impl Writer for ManyFiles {
    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        let path = self.pattern.path(message, origin)?;
        let position = self.position(path).map_err(unwritable)?;
        let tracked = &mut self.files[position];
        let before = tracked.file.pending_bytes();
        tracked.file.write(message, origin)?;
        self.pending_bytes += tracked.file.pending_bytes().saturating_sub(before);
        if !tracked.is_dirty {
            tracked.is_dirty = true;
            self.dirty.push(position);
        }
        if tracked.file.is_open() {
            self.note_open(position)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if !self.config.is_unbounded() && self.pending_bytes < MAX_PENDING_BYTES {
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
        if !self.config.is_unbounded() {
            // The files of earlier runs have to appear even if this run has added nothing to them.
            for path in self.config.marks.saved_paths() {
                let position = self.position(path).map_err(|error| JobError::Fatal(error.to_string()))?;
                self.files[position].file.ensure_begun()?;
            }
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
