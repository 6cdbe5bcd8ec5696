//! One file in one format. It is begun for its first record, or at the end if it has none.

mod begin;
mod rewind;

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_codec::{Compression, EncodeError, Format, Printer};
use flyball_component::paths::{is_pipe_or_device, is_standard_output};
use flyball_component::unwritable;
use flyball_engine::{JobError, Message, Origin, WriteError, Writer};
use flyball_json::Value;

use super::marks::Mark;
use super::outlet::Outlet;
use super::printing::print;
use super::written_letters::WrittenLetters;
use super::{Mode, OutputConfig, floor};

const MAX_PENDING_BYTES: usize = 128 << 10;
/// A run that takes checkpoints ends with a sync of its files, which has only about this much left to do.
const EARLY_SYNC_BYTES: usize = 4 << 20;
/// How long a flow with no end waits for written letters to come again. Some never do, as when a call now succeeds.
const LETTER_PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct OutputFile {
    path: PathBuf,
    format: Arc<dyn Format>,
    printer: Arc<dyn Printer>,
    config: Arc<OutputConfig>,
    /// That of the step, unless the file has a floor or has been exchanged for another, and so must be appended to.
    mode: Mode,
    /// None until the file is begun.
    outlet: Option<Outlet>,
    is_claimed: bool,
    /// What is still to be written before `pending`. It is there until the first write, even if it is empty.
    opening: Option<Vec<u8>>,
    /// For a file that is written in place, the opening of a new one that takes the same records.
    new_opening: Vec<u8>,
    /// Whole records only, each after its separator, so that steps that share an outlet never cut each other's.
    pending: Vec<u8>,
    /// The size of those that [`Writer::write`] has printed.
    record_bytes: usize,
    /// How much has been staged since that was last sent to the disk.
    unsynced_bytes: usize,
    /// Whether any have been written.
    has_records: bool,
    /// The fields that its header was made from. None if checkpoints keep no mark for it.
    header_fields: Option<Value>,
    has_changed_since_checkpoint: bool,
    written_letters: WrittenLetters,
    created: Instant,
}

/// Where a file's bytes go, and what a later run does with them.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Into the file itself, for good.
    InPlace,
    /// Into the file itself, which a later run cuts back to its checkpoint.
    InPlaceWithMarks,
    /// Into a temporary file, which replaces the file if the run succeeds.
    Staged,
    /// Into a hidden file, which a later run goes on with from its checkpoint.
    StagedWithMarks,
}

impl OutputFile {
    pub fn new(
        path: PathBuf,
        format: Arc<dyn Format>,
        printer: Arc<dyn Printer>,
        config: Arc<OutputConfig>,
    ) -> Self {
        Self {
            path,
            format,
            is_claimed: false,
            opening: None,
            new_opening: Vec::new(),
            printer,
            mode: config.mode,
            config,
            outlet: None,
            pending: Vec::new(),
            record_bytes: 0,
            unsynced_bytes: 0,
            has_records: false,
            header_fields: None,
            has_changed_since_checkpoint: false,
            written_letters: WrittenLetters::default(),
            created: Instant::now(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record_bytes(&self) -> usize {
        self.record_bytes
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub fn is_compressed(&self) -> bool {
        Compression::of_path(&self.path).is_some()
    }

    pub fn is_begun(&self) -> bool {
        self.outlet.is_some()
    }

    pub fn is_open(&self) -> bool {
        self.outlet.as_ref().is_some_and(Outlet::is_open)
    }

    /// Writes out what is pending, and gives up the buffer and the file handle until the next write.
    pub fn close(&mut self) -> Result<(), JobError> {
        self.flush()?;
        self.pending = Vec::new();
        self.with_outlet(Outlet::close)
    }

    /// Begins the file without a first record, unless it has been begun.
    pub fn ensure_begun(&mut self) -> Result<(), JobError> {
        if self.outlet.is_some() {
            return Ok(());
        }
        self.begin(None).map_err(|error| self.to_fatal(error))
    }

    fn strategy(&self) -> Strategy {
        let is_staged = self.mode != Mode::DeadLetters && !self.config.is_unbounded();
        let has_marks = self.config.state.run().rewinds() && !is_pipe_or_device(&self.path);
        match (is_staged, has_marks) {
            (false, false) => Strategy::InPlace,
            (false, true) => Strategy::InPlaceWithMarks,
            (true, false) => Strategy::Staged,
            (true, true) => Strategy::StagedWithMarks,
        }
    }

    fn records_added(&mut self) -> Result<(), JobError> {
        self.has_changed_since_checkpoint = true;
        if self.pending.len() >= MAX_PENDING_BYTES { self.flush() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), JobError> {
        if self.outlet.is_none() && (self.is_claimed || matches!(self.mode, Mode::DeadLetters | Mode::Amend))
        {
            return Ok(());
        }
        self.ensure_begun()?;
        self.checkpoint()?;
        if !matches!(self.outlet, Some(Outlet::InPlace(_))) {
            self.complete_pending();
            let closing = self.printer.closing().map_err(|error| self.fatal(error))?;
            self.pending.extend(closing);
            // Even an empty file has to be valid gzip or zstd.
            self.write_to_stream()?;
        }
        self.close()
    }

    /// Makes `pending` what the file gets next: with the opening that it lacks, and no separator before its first record.
    fn complete_pending(&mut self) {
        self.written_letters.remove_from(&mut self.pending);
        if !self.has_records && !self.pending.is_empty() {
            self.has_records = true;
            self.pending.drain(..self.printer.separator().len());
        }
        if let Some(opening) = self.opening.take() {
            self.pending.splice(..0, opening);
        }
    }

    fn clear_pending(&mut self) {
        self.pending.clear();
        self.pending.shrink_to(4 * MAX_PENDING_BYTES);
    }

    fn write_in_place(&mut self) -> Result<(), JobError> {
        let closing = self.printer.closing().map_err(|error| self.fatal(error))?;
        while let Some(Outlet::InPlace(file)) = &mut self.outlet {
            match file.lock() {
                Ok(true) => break,
                Ok(false) => self.follow_path().map_err(|error| self.to_fatal(error))?,
                Err(error) => return Err(self.fatal(error)),
            }
        }
        self.complete_pending();
        let Some(Outlet::InPlace(file)) = &mut self.outlet else { return Ok(()) };
        let written = file.append(&self.pending, &closing);
        self.clear_pending();
        self.config.state.run().note_written(&self.path);
        written.map_err(|error| self.fatal(error))
    }

    fn write_to_stream(&mut self) -> Result<(), JobError> {
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        if let Err(error) = outlet.write(&self.pending) {
            if error.kind() != ErrorKind::BrokenPipe || !is_standard_output(&self.path) {
                return Err(self.fatal(error));
            }
            // The run goes on only if it has files to complete.
            if !self.config.flow.facts().writes_files {
                return Err(JobError::OutputClosed);
            }
            *outlet = Outlet::Discard;
        }
        self.unsynced_bytes += self.pending.len();
        if self.unsynced_bytes >= EARLY_SYNC_BYTES
            && self.header_fields.is_some()
            && let Some(staged) = outlet.written_path()
        {
            self.unsynced_bytes = 0;
            self.config.state.run().sync_early(staged);
        }
        self.clear_pending();
        Ok(())
    }

    /// Does nothing if the file has not been begun.
    fn with_outlet(&mut self, action: impl FnOnce(&mut Outlet) -> io::Result<()>) -> Result<(), JobError> {
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        action(outlet).map_err(|error| self.fatal(error))
    }

    fn write_error(&self, error: EncodeError) -> WriteError {
        match error {
            EncodeError::Record(reason) => unwritable(reason).into(),
            EncodeError::Output(reason) => self.fatal(reason).into(),
        }
    }

    fn to_fatal(&self, error: WriteError) -> JobError {
        match error {
            WriteError::Job(error) => error,
            WriteError::Message(error) if self.config.options.is_one_of_many => {
                JobError::Fatal(error.to_string())
            }
            WriteError::Message(error) => self.fatal(error),
        }
    }

    fn fatal(&self, reason: impl Display) -> JobError {
        let name = if self.path == *"-" { "standard output".into() } else { self.path.to_string_lossy() };
        JobError::Fatal(format!("{name}: cannot be written: {reason}"))
    }
}

impl Writer for OutputFile {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        self.ensure_begun()?;
        self.pending.extend_from_slice(bytes);
        self.records_added()
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        self.restart_if_taken();
        if self.outlet.is_none() {
            self.begin(Some(message.value()))?;
        }
        let start = self.pending.len();
        if let Err(error) = print(&*self.printer, message, origin, &mut self.pending) {
            self.pending.truncate(start);
            return Err(self.write_error(error));
        }
        self.record_bytes += self.pending.len() - start;
        Ok(self.records_added()?)
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if self.pending.is_empty() && self.opening.is_none() {
            return Ok(());
        }
        if matches!(self.outlet, Some(Outlet::InPlace(_))) {
            return self.write_in_place();
        }
        self.complete_pending();
        if self.pending.is_empty() { Ok(()) } else { self.write_to_stream() }
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        if self.config.is_unbounded() && self.created.elapsed() > LETTER_PATIENCE {
            self.written_letters = WrittenLetters::default();
        }
        // The mark must stay before the letters that are yet to come again.
        if !self.has_changed_since_checkpoint || !self.written_letters.is_empty() {
            return Ok(());
        }
        if self.header_fields.is_none() {
            return Ok(());
        }
        self.close()?;
        let (written_path, mark) = match &self.outlet {
            // Nothing that is at the path now is this run's to cut back.
            Some(Outlet::InPlace(file)) if file.is_taken() => {
                (&*self.path, Mark { is_appended: true, ..self.mark(length_of(&self.path), false) })
            }
            Some(Outlet::InPlace(file)) => (&*self.path, self.mark(file.end(), true)),
            outlet => match outlet.as_ref().and_then(Outlet::written_path) {
                Some(staged) => (staged, self.mark(length_of(staged), true)),
                None => return Ok(()),
            },
        };
        self.config.state.run().note_written(written_path);
        self.config.marks.put(&self.path, mark);
        self.has_changed_since_checkpoint = false;
        Ok(())
    }

    /// Standard output ends only in `prepare`, so that a failed run does not print a list that looks complete.
    fn finish(&mut self) -> Result<(), JobError> {
        if is_standard_output(&self.path) { Ok(()) } else { self.end() }
    }

    fn prepare(&mut self) -> Result<(), JobError> {
        if is_standard_output(&self.path) {
            self.end()?;
        }
        self.with_outlet(Outlet::publish_addition)
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let Some(outlet) = self.outlet.take() else { return Ok(()) };
        outlet.publish(self.config.state.run().has_store()).map_err(|error| self.fatal(error))?;
        if let Some(range_file) = self.range_file() {
            // Nothing is left to undo.
            self.config.marks.remove(&self.path);
            self.config.state.after_commit(move || range_file.remove());
        }
        if self.config.flow.facts().may_be_rewound
            && !self.config.is_rolled
            && self.mode != Mode::DeadLetters
            && !is_pipe_or_device(&self.path)
        {
            floor::raise(&self.path).map_err(|error| self.fatal(error))?;
        }
        Ok(())
    }
}

/// Zero if there is no file.
fn length_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
