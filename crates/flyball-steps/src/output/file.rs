use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flyball_engine::{JobError, Message, Origin, WriteError, Writer};
use flyball_json::Value;

use super::mark::{Mark, Marks, Repeats, outline};
use super::outlet::{Outlet, Staging, is_shared, is_standard_output, preview};
use super::{Mode, Outputs, Writing, floor, hold};
use crate::formats::{Compression, Printer, Start};

const MAX_PENDING_BYTES: usize = 128 << 10;

/// One file in one format.
pub(super) struct OutputFile {
    pub printer: Arc<dyn Printer>,
    path: PathBuf,
    mode: Mode,
    outputs: Arc<Outputs>,
    /// Made for the first record.
    outlet: Option<Outlet>,
    /// Whole records only, so that steps that share an outlet never cut each other's.
    pending: Vec<u8>,
    has_records: bool,
    marks: Arc<Marks>,
    /// What its header was made from, while it has something to tell a checkpoint.
    first: Option<Value>,
    has_news: bool,
    repeats: Repeats,
}

impl OutputFile {
    pub fn new(path: PathBuf, writing: &Writing) -> Result<Self, String> {
        let printer = writing.format_of(&path)?.printer(&writing.printing);
        let (mode, outputs) = (writing.mode, writing.outputs.clone());
        Ok(Self {
            printer,
            path,
            mode,
            outputs,
            outlet: None,
            pending: Vec::new(),
            has_records: false,
            marks: writing.marks.clone(),
            first: None,
            has_news: false,
            repeats: Repeats::default(),
        })
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub fn is_compressed(&self) -> bool {
        Compression::of(&self.path).is_some()
    }

    pub fn is_open(&self) -> bool {
        self.outlet.as_ref().is_some_and(Outlet::is_open)
    }

    /// Writes out what is pending, and gives up the buffer and the file handle.
    pub fn rest(&mut self) -> Result<(), JobError> {
        self.flush()?;
        self.pending = Vec::new();
        self.outlet.as_mut().map_or(Ok(()), Outlet::close).map_err(|error| self.halt(error))
    }

    fn begin(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        let checkpoints = self.marks.locker.checkpoints.clone();
        let (rewinds, is_staged) = (
            checkpoints.rewinds() && !is_shared(&self.path),
            self.mode != Mode::Journal && !self.outputs.is_endless(),
        );
        // What has been acknowledged to a broker or a client would not come again.
        let is_kept =
            checkpoints.has_store() && self.outputs.is_endless() && !rewinds && !is_shared(&self.path);
        let mark = if rewinds { self.rewind(is_staged)? } else { None };
        let append = self.mode != Mode::Replace || is_kept;
        let begun = mark.as_ref().and_then(|mark| mark.begun.clone());
        let first = begun.as_ref().map_or(first, |(first, _)| Some(first));
        let (existing, is_line_open) =
            if append { preview(&self.path).map_err(|error| self.halt(error))? } else { Default::default() };
        if str::from_utf8(&existing).is_err_and(|error| error.error_len().is_some()) {
            return Err(self.halt("it is not UTF-8, and only that can be appended to").into());
        }
        begun.iter().for_each(|(memento, _)| self.printer.restore(memento));
        let opening = self.printer.opening(Start {
            existing: &existing,
            first,
            is_in_place: self.outputs.is_endless(),
        });
        let opening = opening.map_err(|error| match error {
            WriteError::Halt(reason) => self.halt(reason).into(),
            failure => failure,
        })?;
        if !self.outputs.is_first_to_begin(&self.path) {
            return Err(self
                .halt("another step writes it too; give one step a list of inputs, or use two paths")
                .into());
        }
        let staging = match (is_staged, rewinds) {
            (false, _) => Staging::None,
            (true, false) => Staging::Temporary,
            (true, true) => Staging::Kept(&self.marks.locker, mark.map_or(0, |mark| mark.length)),
        };
        let keeps_content = append || (begun.is_some() && !is_staged);
        self.outlet =
            Some(Outlet::create(&self.path, keeps_content, staging).map_err(|error| self.halt(error))?);
        (self.first, self.has_news) = (rewinds.then(|| outline(first)), true);
        match begun {
            Some((_, has_records)) => self.has_records = has_records,
            None => self.pending.extend(is_line_open.then_some(b'\n').into_iter().chain(opening)),
        }
        Ok(())
    }

    /// Undoes what was written in place after the checkpoint, and gives the mark to go on from.
    fn rewind(&mut self, is_staged: bool) -> Result<Option<Mark>, JobError> {
        let (mut mark, length) =
            (self.marks.get(&self.path), self.path.metadata().map_or(0, |facts| facts.len()));
        if is_staged {
            return Ok(mark);
        }
        if let Some(floor) = floor::of(&self.path) {
            self.mode = Mode::Append;
            mark = mark.filter(|mark| mark.length > floor).or(Some(Mark { length: floor, begun: None }));
        }
        match mark {
            Some(mark) if mark.length <= length && self.mode == Mode::Journal && !self.is_compressed() => {
                self.repeats = Repeats::after(&self.path, mark.length).map_err(|error| self.halt(error))?;
            }
            Some(mark) if mark.length <= length && length > 0 => {
                File::options()
                    .write(true)
                    .open(&self.path)
                    .and_then(|file| file.set_len(mark.length))
                    .map_err(|error| self.halt(error))?;
                return Ok(Some(mark));
            }
            // It is new, or has been rotated.
            _ if self.mode != Mode::Replace => self
                .marks
                .put_now(&self.path, Mark { length, begun: None })
                .map_err(|error| self.halt(error))?,
            _ => {}
        }
        Ok(None)
    }

    /// Goes on with a file that an earlier run has begun.
    pub fn resume(&mut self) -> Result<(), JobError> {
        self.begin_without_message()
    }

    fn begin_without_message(&mut self) -> Result<(), JobError> {
        match self.outlet.is_none().then(|| self.begin(None)) {
            Some(Err(WriteError::Halt(halt))) => Err(halt),
            Some(Err(WriteError::Message(failure))) => Err(self.halt(failure)),
            _ => Ok(()),
        }
    }

    /// Takes note of the records that were added to `pending` at `start`.
    fn added(&mut self, start: usize) -> Result<(), JobError> {
        self.has_news = true;
        if !std::mem::replace(&mut self.has_records, true) {
            self.pending.drain(start..start + self.printer.separator().len());
        }
        if self.pending.len() >= MAX_PENDING_BYTES { self.flush() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), JobError> {
        if matches!(self.mode, Mode::Journal | Mode::Amend) && self.outlet.is_none() {
            return Ok(());
        }
        self.begin_without_message()?;
        self.checkpoint()?;
        self.pending.append(&mut self.printer.closing().map_err(|reason| self.halt(reason))?);
        // Even an empty file has to be valid gzip or zstd.
        self.send()?;
        self.rest()
    }

    fn send(&mut self) -> Result<(), JobError> {
        if self.mode != Mode::Journal || self.outlet.is_none() || is_shared(&self.path) {
            return self.write_pending();
        }
        // A replay may replace the file at any other time.
        let _held = hold(&self.path, File::lock).map_err(|error| self.halt(error))?;
        self.write_pending()?;
        self.outlet.as_mut().map_or(Ok(()), Outlet::close).map_err(|error| self.halt(error))
    }

    fn write_pending(&mut self) -> Result<(), JobError> {
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        self.repeats.remove_from(&mut self.pending);
        match outlet.write(&self.pending) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe || !is_standard_output(&self.path) => {
                return Err(self.halt(error));
            }
            Err(_) if self.outputs.has_files.load(Relaxed) => *outlet = Outlet::Nowhere,
            Err(_) => return Err(JobError::OutputClosed),
            Ok(()) => {}
        }
        self.pending.clear();
        self.pending.shrink_to(4 * MAX_PENDING_BYTES);
        Ok(())
    }

    fn halt(&self, reason: impl Display) -> JobError {
        let name = if self.path == *"-" { "standard output".into() } else { self.path.to_string_lossy() };
        JobError::Fatal(format!("{name}: cannot be written: {reason}"))
    }
}

impl Writer for OutputFile {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        self.begin_without_message()?;
        let start = self.pending.len();
        self.pending.extend_from_slice(bytes);
        self.added(start)
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        if self.outlet.is_none() {
            self.begin(Some(message.value()))?;
        }
        let start = self.pending.len();
        self.printer
            .print(message, origin, &mut self.pending)
            .inspect_err(|_| self.pending.truncate(start))?;
        Ok(self.added(start)?)
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if self.pending.is_empty() { Ok(()) } else { self.send() }
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        // The mark must stay before the letters that are yet to come again.
        let Some(first) = self.first.clone().filter(|_| self.has_news && self.repeats.is_empty()) else {
            return Ok(());
        };
        self.rest()?;
        let Some(path) = self.outlet.as_ref().and_then(Outlet::written_path) else { return Ok(()) };
        let length = path.metadata().map_or(0, |facts| facts.len());
        self.marks.locker.rely_on(path);
        self.marks.put(
            &self.path,
            Mark { length, begun: Some((self.printer.memento().unwrap_or(first), self.has_records)) },
        );
        self.has_news = false;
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
        self.outlet.as_mut().map_or(Ok(()), Outlet::publish_addition).map_err(|error| self.halt(error))
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let Some(outlet) = self.outlet.take() else { return Ok(()) };
        outlet.publish().map_err(|error| self.halt(error))?;
        if self.outputs.needs_floors.load(Relaxed) && self.mode != Mode::Journal && !is_shared(&self.path) {
            floor::raise(&self.path).map_err(|error| self.halt(error))?;
        }
        Ok(())
    }
}
