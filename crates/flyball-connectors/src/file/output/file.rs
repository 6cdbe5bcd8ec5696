//! One file in one format. It is begun for its first record, or at the end if it has none.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_codec::{Compression, EncodeError, Printer, Start};
use flyball_component::paths::{is_pipe_or_device, is_standard_output, open_locked};
use flyball_component::unwritable;
use flyball_engine::{JobError, Message, Origin, WriteError, Writer};
use flyball_json::Value;

use super::marks::{Mark, Opening};
use super::outlet::{Existing, Outlet, Staging};
use super::printing::print;
use super::written_letters::WrittenLetters;
use super::{Mode, OutputConfig, floor};

const MAX_PENDING_BYTES: usize = 128 << 10;

pub(super) struct OutputFile {
    path: PathBuf,
    printer: Arc<dyn Printer>,
    config: Arc<OutputConfig>,
    /// That of the step, unless the file has a floor and so must be appended to.
    mode: Mode,
    /// None until the file is begun.
    outlet: Option<Outlet>,
    /// Whole records only, so that steps that share an outlet never cut each other's.
    pending: Vec<u8>,
    has_records: bool,
    /// The fields that its header was made from. None if checkpoints keep no mark for it.
    header_fields: Option<Value>,
    has_changed_since_checkpoint: bool,
    written_letters: WrittenLetters,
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
    pub fn new(path: PathBuf, printer: Arc<dyn Printer>, config: Arc<OutputConfig>) -> Self {
        Self {
            path,
            printer,
            mode: config.mode,
            config,
            outlet: None,
            pending: Vec::new(),
            has_records: false,
            header_fields: None,
            has_changed_since_checkpoint: false,
            written_letters: WrittenLetters::default(),
        }
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub fn is_compressed(&self) -> bool {
        Compression::of_path(&self.path).is_some()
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
        self.begin(None).map_err(|error| match error {
            WriteError::Job(error) => error,
            WriteError::Message(error) => self.fatal(error),
        })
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

    /// Whether what the file holds stays in front of this run's records.
    fn appends(&self, strategy: Strategy) -> bool {
        // What has been acknowledged to a broker or a client would not come again.
        let holds_acknowledged = strategy == Strategy::InPlace
            && self.config.state.run().has_store()
            && !is_pipe_or_device(&self.path);
        self.mode != Mode::Replace || holds_acknowledged
    }

    fn begin(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        let strategy = self.strategy();
        let mark = match strategy {
            Strategy::InPlace | Strategy::Staged => None,
            Strategy::InPlaceWithMarks => self.rewind()?,
            Strategy::StagedWithMarks => self.config.marks.get(&self.path),
        };
        let Mark { length, opening: resumed } = mark.unwrap_or(Mark::unopened(0));
        let appends = self.appends(strategy);

        // The printer learns from its opening, so it makes one even for a file that has it.
        let mut first = first;
        if let Some(resumed) = &resumed {
            self.printer.restore(&resumed.printer_state);
            first = Some(&resumed.printer_state);
        }
        let opening = self.print_opening(first, appends)?;

        if !self.config.claim(&self.path) {
            let reason = "another step writes it too; give one step a list of inputs, or use two paths";
            return Err(self.fatal(reason).into());
        }
        let (staging, keeps_content) = match strategy {
            Strategy::InPlace => (Staging::None, appends),
            Strategy::InPlaceWithMarks => (Staging::None, appends || resumed.is_some()),
            Strategy::Staged => (Staging::Temporary, appends),
            Strategy::StagedWithMarks => (Staging::Durable { state: &self.config.state, length }, appends),
        };
        let outlet = Outlet::create(&self.path, keeps_content, staging).map_err(|error| self.fatal(error))?;
        self.outlet = Some(outlet);
        if matches!(strategy, Strategy::InPlaceWithMarks | Strategy::StagedWithMarks) {
            self.header_fields = Some(field_names(first));
        }
        self.has_changed_since_checkpoint = true;
        match resumed {
            Some(resumed) => self.has_records = resumed.has_records,
            None => self.pending.extend(opening),
        }
        Ok(())
    }

    /// What has to come before the first record, given what the file holds if this run `appends`.
    fn print_opening(&self, first: Option<&Value>, appends: bool) -> Result<Vec<u8>, WriteError> {
        let existing = if appends {
            Existing::read(&self.path).map_err(|error| self.fatal(error))?
        } else {
            Existing::default()
        };
        let writes_utf8 = self.config.options.encoding.as_ref().is_none_or(|encoding| encoding.is_utf8());
        if writes_utf8 && !existing.is_utf8() {
            return Err(self.fatal("it is not UTF-8; set `encoding` to the one that it is in").into());
        }
        let start = Start { existing: &existing.start, first, is_in_place: self.config.is_unbounded() };
        let mut opening = self.printer.opening(start).map_err(|error| self.write_error(error))?;
        if existing.lacks_line_end {
            opening.insert(0, b'\n');
        }
        Ok(opening)
    }

    /// Undoes what was written in place after the checkpoint, and gives the mark to go on from.
    fn rewind(&mut self) -> Result<Option<Mark>, JobError> {
        let length = length_of(&self.path);
        let mut mark = self.config.marks.get(&self.path);
        if let Some(floor) = floor::of(&self.path) {
            self.mode = Mode::Append;
            if mark.as_ref().is_none_or(|mark| mark.length <= floor) {
                mark = Some(Mark::unopened(floor));
            }
        }
        // A file that is shorter than its mark has been rotated.
        if let Some(mark) = mark.filter(|mark| mark.length <= length) {
            if self.mode == Mode::DeadLetters && !self.is_compressed() {
                self.written_letters =
                    WrittenLetters::after(&self.path, mark.length).map_err(|error| self.fatal(error))?;
                return Ok(None);
            }
            if length > 0 {
                truncate(&self.path, mark.length).map_err(|error| self.fatal(error))?;
                return Ok(Some(mark));
            }
        }
        if self.mode != Mode::Replace {
            self.config
                .marks
                .put_now(&self.path, Mark::unopened(length))
                .map_err(|error| self.fatal(error))?;
        }
        Ok(None)
    }

    /// Takes note of the records that were added to `pending` at `start`.
    fn records_added(&mut self, start: usize) -> Result<(), JobError> {
        self.has_changed_since_checkpoint = true;
        if !self.has_records {
            self.has_records = true;
            self.pending.drain(start..start + self.printer.separator().len());
        }
        if self.pending.len() >= MAX_PENDING_BYTES { self.flush() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), JobError> {
        if matches!(self.mode, Mode::DeadLetters | Mode::Amend) && self.outlet.is_none() {
            return Ok(());
        }
        self.ensure_begun()?;
        self.checkpoint()?;
        let closing = self.printer.closing().map_err(|error| self.fatal(error))?;
        self.pending.extend(closing);
        // Even an empty file has to be valid gzip or zstd.
        self.write_pending()?;
        self.close()
    }

    fn write_pending(&mut self) -> Result<(), JobError> {
        if self.mode != Mode::DeadLetters || self.outlet.is_none() || is_pipe_or_device(&self.path) {
            return self.write_to_outlet();
        }
        // A replay may replace the file at any other time.
        let _lock = open_locked(&self.path, File::lock).map_err(|error| self.fatal(error))?;
        self.write_to_outlet()?;
        self.with_outlet(Outlet::close)
    }

    fn write_to_outlet(&mut self) -> Result<(), JobError> {
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        self.written_letters.remove_from(&mut self.pending);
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
        self.pending.clear();
        self.pending.shrink_to(4 * MAX_PENDING_BYTES);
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

    fn fatal(&self, reason: impl Display) -> JobError {
        let name = if self.path == *"-" { "standard output".into() } else { self.path.to_string_lossy() };
        JobError::Fatal(format!("{name}: cannot be written: {reason}"))
    }
}

impl Writer for OutputFile {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        self.ensure_begun()?;
        let start = self.pending.len();
        self.pending.extend_from_slice(bytes);
        self.records_added(start)
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        if self.outlet.is_none() {
            self.begin(Some(message.value()))?;
        }
        let start = self.pending.len();
        if let Err(error) = print(&*self.printer, message, origin, &mut self.pending) {
            self.pending.truncate(start);
            return Err(self.write_error(error));
        }
        Ok(self.records_added(start)?)
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if self.pending.is_empty() { Ok(()) } else { self.write_pending() }
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        // The mark must stay before the letters that are yet to come again.
        if !self.has_changed_since_checkpoint || !self.written_letters.is_empty() {
            return Ok(());
        }
        let Some(header_fields) = self.header_fields.clone() else { return Ok(()) };
        self.close()?;
        let Some(written_path) = self.outlet.as_ref().and_then(Outlet::written_path) else { return Ok(()) };
        self.config.state.sync_before_commit(written_path);
        let printer_state = self.printer.snapshot().unwrap_or(header_fields);
        let opening = Opening { printer_state, has_records: self.has_records };
        self.config.marks.put(&self.path, Mark { length: length_of(written_path), opening: Some(opening) });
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
        outlet.publish().map_err(|error| self.fatal(error))?;
        if self.config.flow.facts().may_be_rewound
            && self.mode != Mode::DeadLetters
            && !is_pipe_or_device(&self.path)
        {
            floor::raise(&self.path).map_err(|error| self.fatal(error))?;
        }
        Ok(())
    }
}

/// The fields of a record without their values, which is all that a header is made from.
fn field_names(record: Option<&Value>) -> Value {
    let Some(Value::Object(fields)) = record else { return Value::Null };
    Value::Object(fields.keys().map(|key| (key.clone(), Value::Null)).collect())
}

/// Zero if there is no file.
fn length_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn truncate(path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
}
