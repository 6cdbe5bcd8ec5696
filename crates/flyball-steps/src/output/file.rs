use std::fmt::Display;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flyball_engine::{Halt, Message, Origin, WriteError, Writer};
use flyball_json::Value;

use super::outlet::{Outlet, is_standard_output, preview};
use super::{Mode, Outputs, Writing};
use crate::formats::{Compression, Printer};

const MOST_PENDING_BYTES: usize = 128 << 10;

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
}

impl OutputFile {
    pub fn new(path: PathBuf, writing: &Writing) -> Result<Self, String> {
        let printer = writing.format_of(&path)?.printer(&writing.table);
        let (mode, outputs) = (writing.mode, writing.outputs.clone());
        Ok(Self { printer, path, mode, outputs, outlet: None, pending: Vec::new(), has_records: false })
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
    pub fn rest(&mut self) -> Result<(), Halt> {
        self.flush()?;
        self.pending = Vec::new();
        self.outlet.as_mut().map_or(Ok(()), Outlet::close).map_err(|error| self.halt(error))
    }

    fn begin(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        let append = self.mode != Mode::Replace;
        let (existing, is_line_open) =
            if append { preview(&self.path).map_err(|error| self.halt(error))? } else { Default::default() };
        if str::from_utf8(&existing).is_err_and(|error| error.error_len().is_some()) {
            return Err(self.halt("it is not UTF-8, and only that can be appended to").into());
        }
        let opening = self.printer.opening(&existing, first).map_err(|error| match error {
            WriteError::Halt(reason) => self.halt(reason).into(),
            failure => failure,
        })?;
        if !self.outputs.is_first_to_begin(&self.path) {
            return Err(self
                .halt("another step writes it too; give one step a list of inputs, or use two paths")
                .into());
        }
        let staged = self.mode != Mode::Journal && !self.outputs.is_endless();
        self.outlet = Some(Outlet::create(&self.path, append, staged).map_err(|error| self.halt(error))?);
        self.pending.extend(is_line_open.then_some(b'\n').into_iter().chain(opening));
        Ok(())
    }

    fn begin_without_message(&mut self) -> Result<(), Halt> {
        match self.outlet.is_none().then(|| self.begin(None)) {
            Some(Err(WriteError::Halt(halt))) => Err(halt),
            Some(Err(WriteError::Message(failure))) => Err(self.halt(failure)),
            _ => Ok(()),
        }
    }

    /// Takes note of the records that were added to `pending` at `start`.
    fn added(&mut self, start: usize) -> Result<(), Halt> {
        if !std::mem::replace(&mut self.has_records, true) {
            self.pending.drain(start..start + self.printer.separator().len());
        }
        if self.pending.len() >= MOST_PENDING_BYTES { self.flush() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), Halt> {
        if self.mode == Mode::Journal && self.outlet.is_none() {
            return Ok(());
        }
        self.begin_without_message()?;
        self.pending.extend_from_slice(self.printer.closing());
        // Even an empty file has to be valid gzip or zstd.
        self.send()?;
        self.rest()
    }

    fn send(&mut self) -> Result<(), Halt> {
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        match outlet.write(&self.pending) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe || !is_standard_output(&self.path) => {
                return Err(self.halt(error));
            }
            Err(_) if self.outputs.has_files.load(Relaxed) => *outlet = Outlet::Nowhere,
            Err(_) => return Err(Halt::OutputClosed),
            Ok(()) => {}
        }
        self.pending.clear();
        self.pending.shrink_to(4 * MOST_PENDING_BYTES);
        Ok(())
    }

    fn halt(&self, reason: impl Display) -> Halt {
        let name = if self.path == *"-" { "standard output".into() } else { self.path.to_string_lossy() };
        Halt::Broken(format!("{name}: cannot be written: {reason}"))
    }
}

impl Writer for OutputFile {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), Halt> {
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

    fn flush(&mut self) -> Result<(), Halt> {
        if self.pending.is_empty() { Ok(()) } else { self.send() }
    }

    /// Standard output ends only in `prepare`, so that a failed run does not print a list that looks complete.
    fn finish(&mut self) -> Result<(), Halt> {
        if is_standard_output(&self.path) { Ok(()) } else { self.end() }
    }

    fn prepare(&mut self) -> Result<(), Halt> {
        if is_standard_output(&self.path) {
            self.end()?;
        }
        self.outlet.as_mut().map_or(Ok(()), Outlet::publish_addition).map_err(|error| self.halt(error))
    }

    fn commit(&mut self) -> Result<(), Halt> {
        self.outlet.take().map_or(Ok(()), Outlet::publish).map_err(|error| self.halt(error))
    }
}
