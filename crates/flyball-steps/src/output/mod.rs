//! Writes files and standard output.

mod file;
mod floor;
mod lock;
mod many;
mod mark;
mod outlet;
mod path;
mod stream;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::{Encoder, Message, Origin, Work};
use parking_lot::Mutex;

use crate::checkpoint::StateHandle;
use crate::formats::{Format, Printer, Printing};
use file::OutputFile;
pub(crate) use lock::hold;
use mark::Marks;
pub(crate) use outlet::{beside, is_shared, resolved};
pub(crate) use path::PathPattern;

pub(crate) const WORKBOOK_NEEDS_END: &str = "a workbook is written at the end of a run, so it needs a flow that ends and a `path` that ends in `.xlsx`; or use `csv`";

/// What each writer has to know about the rest of its flow. It is complete before the flow starts.
#[derive(Default)]
pub(crate) struct Outputs {
    endless: AtomicBool,
    /// Whether this is a replay, and another run may cut its files back to a checkpoint.
    needs_floors: AtomicBool,
    has_files: AtomicBool,
    has_standard_output: AtomicBool,
    /// The files that have been begun. Paths that messages choose can only be found to clash while running.
    begun: Mutex<HashSet<PathBuf>>,
}

/// How a step writes its files.
#[derive(Clone)]
pub(crate) struct Writing {
    pub format: Option<Format>,
    pub mode: Mode,
    pub printing: Printing,
    pub outputs: Arc<Outputs>,
    marks: Arc<Marks>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Replace,
    Append,
    /// Appends to what an earlier run has written, and leaves the file alone if there is nothing to write.
    Amend,
    /// Appends at once, whatever becomes of the run, and makes no file until there is something to write.
    Journal,
}

struct Encoding(Arc<dyn Printer>);

impl Outputs {
    /// Files are then written in place, because there is no end at which they could appear.
    pub fn expect_no_end(&self) {
        self.endless.store(true, Relaxed);
    }

    /// A replay ends, even if its flow has no end.
    pub fn expect_replay(&self, can_rewind: bool) {
        self.needs_floors.store(self.endless.swap(false, Relaxed) && can_rewind, Relaxed);
    }

    fn is_first_to_begin(&self, path: &Path) -> bool {
        is_shared(path) || self.begun.lock().insert(resolved(path))
    }

    pub fn is_endless(&self) -> bool {
        self.endless.load(Relaxed)
    }

    /// Whether any output appears only when the run has succeeded.
    pub fn holds_files_back(&self) -> bool {
        self.has_files.load(Relaxed) && !self.is_endless()
    }

    pub fn has_standard_output(&self) -> bool {
        self.has_standard_output.load(Relaxed)
    }

    /// The run then goes on when standard output is closed, so that the files are completed.
    pub fn expect_files(&self) {
        self.has_files.store(true, Relaxed);
    }
}

impl Writing {
    pub fn new(
        format: Option<Format>,
        mode: Mode,
        printing: Printing,
        outputs: Arc<Outputs>,
        locker: StateHandle,
    ) -> Self {
        Self { format, mode, printing, outputs, marks: Marks::new(locker) }
    }

    pub fn format_of(&self, path: &Path) -> Result<Format, String> {
        match self.format.map_or_else(|| Format::of(path), Ok)? {
            Format::Json if matches!(self.mode, Mode::Append | Mode::Journal) => {
                Err("a JSON list cannot be appended to; use `jsonl`".into())
            }
            Format::Xml | Format::Xlsx if self.mode == Mode::Append => {
                Err("a document or a workbook cannot be appended to; use `jsonl` or `csv`".into())
            }
            // Where its name is fixed, the flow knows this in advance and takes no checkpoints.
            Format::Xlsx if self.outputs.is_endless() || self.marks.locker.checkpoints.rewinds() => {
                Err(WORKBOOK_NEEDS_END.into())
            }
            format => Ok(format),
        }
    }
}

pub(crate) fn to_one_file(path: PathBuf, writing: Writing) -> Result<Work, String> {
    writing.outputs.has_standard_output.fetch_or(outlet::is_standard_output(&path), Relaxed);
    let file = OutputFile::new(path, &writing)?;
    Ok(Work::Sink(Some(Box::new(Encoding(file.printer.clone()))), Box::new(file)))
}

pub(crate) fn to_many_files(pattern: PathPattern, writing: Writing) -> Work {
    Work::Sink(None, Box::new(many::ManyFiles::new(pattern, writing)))
}

impl Encoder for Encoding {
    #[inline]
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        self.0.is_stateless() && self.0.print(message, origin, out).is_ok()
    }

    fn copies_json(&self) -> bool {
        self.0.copies_json()
    }
}
