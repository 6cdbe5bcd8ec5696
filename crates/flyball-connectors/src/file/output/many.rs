//! Writes each message to the file that it names, with a bounded number of files open.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_component::unwritable;
use flyball_engine::{JobError, Message, Origin, WriteError, Writer};

use super::config::UnusableFormat;
use super::file::OutputFile;
use super::{OutputConfig, PathPattern, undo};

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
    /// The files that have been flushed since the last checkpoint.
    changed: HashSet<usize>,
    /// The folders that have been searched for writes that a kill cut short.
    recovered_folders: HashSet<PathBuf>,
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
            changed: HashSet::new(),
            recovered_folders: HashSet::new(),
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
        let printer = self.config.printer(&*format);
        let file = OutputFile::new(path.clone(), format, printer, self.config.clone());
        let position = self.files.len();
        self.files.push(Tracked { file, is_dirty: false });
        self.positions.insert(path, position);
        Ok(position)
    }

    /// Gets ready for a file that this run has not written yet.
    fn prepare_path(&mut self, path: &Path) -> Result<(), WriteError> {
        if !self.config.is_unbounded() {
            // A staged file is not yet where the file system could object.
            return match path.ancestors().find(|folder| self.positions.contains_key(*folder)) {
                Some(file) => {
                    let reason =
                        format!("{}: cannot be written: {} is a file", path.display(), file.display());
                    Err(unwritable(reason).into())
                }
                None => Ok(()),
            };
        }
        if self.recovered_folders.is_empty() {
            // The marks of files that have been picked up would pile up.
            for gone in self.config.marks.saved_paths().iter().filter(|saved| !saved.exists()) {
                self.config.marks.remove(gone);
            }
        }
        if let Some(folder) = path.parent()
            && self.recovered_folders.insert(folder.into())
        {
            for file in undo::interrupted_files(folder) {
                if let Err(error) = undo::recover(&file) {
                    self.config
                        .log
                        .warn(format_args!("{}: its last record may be torn: {error}", file.display()));
                }
            }
        }
        Ok(())
    }

    /// Adds a file for its first message. One that cannot be begun is forgotten, so that it fails no other message.
    fn write_first(
        &mut self,
        path: PathBuf,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(), WriteError> {
        self.config.refuse_loop(&path, message, origin)?;
        self.prepare_path(&path)?;
        let position = self.position(path.clone()).map_err(unwritable)?;
        let written = self.write_at(position, message, origin);
        let file = &mut self.files[position].file;
        if !file.is_begun() {
            self.files.pop();
            self.positions.remove(&path);
        } else if self.config.is_unbounded() {
            // Others can already see the file.
            file.flush()?;
        }
        written
    }

    fn write_at(
        &mut self,
        position: usize,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(), WriteError> {
        let tracked = &mut self.files[position];
        let before = tracked.file.pending_bytes();
        let written = tracked.file.write(message, origin);
        if !tracked.file.is_begun() {
            return written;
        }
        self.pending_bytes += tracked.file.pending_bytes().saturating_sub(before);
        if !tracked.is_dirty {
            tracked.is_dirty = true;
            self.dirty.push(position);
        }
        if tracked.file.is_open() {
            self.note_open(position)?;
        }
        written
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
        match self.positions.get(&path) {
            Some(&position) => self.write_at(position, message, origin),
            None => self.write_first(path, message, origin),
        }
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if !self.config.is_unbounded() && self.pending_bytes < MAX_PENDING_BYTES {
            return Ok(());
        }
        self.pending_bytes = 0;
        while let Some(position) = self.dirty.pop() {
            self.files[position].is_dirty = false;
            self.files[position].file.flush()?;
            self.changed.insert(position);
            self.note_open(position)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        for position in self.changed.drain().chain(self.dirty.iter().copied()) {
            self.files[position].file.checkpoint()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), JobError> {
        if !self.config.is_unbounded() {
            // The files of earlier runs have to appear even if this run has added nothing to them.
            for path in self.config.marks.saved_paths() {
                let position = self.position(path).map_err(|error| JobError::Fatal(error.to_string()))?;
                self.files[position].file.ensure_begun()?;
            }
        }
        for tracked in self.files.iter_mut().filter(|tracked| tracked.file.is_begun()) {
            tracked.file.finish()?;
        }
        Ok(())
    }

    fn prepare(&mut self) -> Result<(), JobError> {
        self.files.iter_mut().try_for_each(|tracked| tracked.file.prepare())
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.files.iter_mut().try_for_each(|tracked| tracked.file.commit())
    }
}
