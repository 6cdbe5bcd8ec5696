//! Begins a file, given what is at its path. What the file holds is replaced only if no earlier run has to keep it.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use flyball_codec::{EncodeError, Start};
use flyball_component::paths::{is_pipe_or_device, is_standard_output, resolved};
use flyball_component::unwritable;
use flyball_engine::WriteError;
use flyball_json::Value;

use super::{OutputFile, Strategy, length_of};
use crate::file::output::frame::{Frame, header_of};
use crate::file::output::in_place::InPlaceFile;
use crate::file::output::marks::{Mark, Opening};
use crate::file::output::outlet::{Existing, Outlet, Staging};
use crate::file::output::{Mode, repair, undo};

impl OutputFile {
    /// Whether what the file holds stays in front of this run's records.
    fn appends(&self, strategy: Strategy) -> bool {
        // What has been acknowledged to a broker or a client would not come again.
        let holds_acknowledged = strategy == Strategy::InPlace
            && self.config.state.run().has_store()
            && !is_pipe_or_device(&self.path);
        self.mode != Mode::Replace || holds_acknowledged
    }

    /// Whether its records stand inside something that has to be closed.
    fn is_document(&self) -> bool {
        self.format.capabilities().cannot_append.is_some() || !self.frame(None).closing.is_empty()
    }

    fn frame(&self, first: Option<&Value>) -> Frame {
        Frame::new(&*self.config.printer(&*self.format), first)
    }

    pub(super) fn begin(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        check_path(&self.path).map_err(|error| self.open_error(error))?;
        if self.mode == Mode::Replace {
            self.mode = self.config.mode_in_run();
        }
        let is_first_try = !self.is_claimed;
        if is_first_try && !self.config.claim(&self.path) {
            let reason = "another step writes it too; give one step a list of inputs, or use two paths";
            return Err(self.fatal(reason).into());
        }
        let begun = match self.strategy() {
            Strategy::InPlace | Strategy::InPlaceWithMarks if !is_pipe_or_device(&self.path) => {
                self.begin_in_place(first)
            }
            _ => self.begin_stream(first),
        };
        if begun.is_ok() {
            self.is_claimed = true;
            self.has_changed_since_checkpoint = true;
        } else if is_first_try {
            self.config.release(&self.path);
        }
        begun
    }

    /// For staged files, pipes and devices.
    fn begin_stream(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        let strategy = self.strategy();
        let has_marks = strategy == Strategy::StagedWithMarks;
        let mark = if has_marks { self.config.marks.get(&self.path) } else { None };
        let Mark { length, opening: resumed, .. } = mark.unwrap_or(Mark::unopened(0));
        let appends = self.appends(strategy);
        let first = self.restore_printer(resumed.as_ref()).or(first);
        let existing = if appends { self.read_existing(length == 0)? } else { Existing::default() };
        let opening = self.print_opening(first, &existing)?;

        let staging = if has_marks {
            Staging::Durable { state: &self.config.state, length }
        } else {
            Staging::Temporary
        };
        self.outlet =
            Some(Outlet::create(&self.path, appends, staging).map_err(|error| self.open_error(error))?);
        if let Some(staged) = self.outlet.as_ref().and_then(Outlet::written_path).filter(|_| has_marks) {
            self.config.state.run().note_created(staged);
        }
        self.header_fields = has_marks.then(|| field_names(first));
        self.has_records = resumed.as_ref().is_some_and(|resumed| resumed.has_records);
        self.opening = resumed.is_none().then_some(opening);
        Ok(())
    }

    fn begin_in_place(&mut self, first: Option<&Value>) -> Result<(), WriteError> {
        let strategy = self.strategy();
        let has_marks = strategy == Strategy::InPlaceWithMarks;
        let mark = if has_marks && !self.is_claimed { self.rewind()? } else { None };
        let needs_mark = has_marks && mark.is_none() && self.mode != Mode::Replace;
        let resumed = mark.and_then(|mark| mark.opening);
        let appends = self.appends(strategy);
        let is_document = self.is_document();
        // What a document's printer has saved is no record.
        let saved = self.restore_printer(resumed.as_ref()).filter(|_| !is_document);
        let first = saved.or(first);

        let reads_existing = appends && !(is_document && resumed.is_some());
        let mut existing =
            if reads_existing { self.read_existing(resumed.is_none())? } else { Existing::default() };
        let mut keeps_content = appends || resumed.is_some();
        let mut closing = None;
        if is_document && !existing.start.is_empty() {
            let list = self.frame(None);
            if list.is_all_of(&existing.start) || self.frame(first).is_all_of(&existing.start) {
                keeps_content = false;
                existing = Existing::default();
            } else if existing.start.starts_with(&list.opening) {
                self.close_document(&list.closing)?;
                self.has_records = Existing::has_records(&self.path, &list);
                closing = Some(list.closing);
                existing = Existing::default();
            }
        }
        let first = if closing.is_some() { None } else { first };
        let opening = self.print_opening(first, &existing)?;
        if resumed.is_some() && !reads_existing {
            // A printer that has been restored does not open its root again.
            let is_list = is_document && self.printer.is_stateless();
            self.check_form(&if is_list { self.frame(None).opening } else { opening.clone() })?;
        }

        let mut file = self.open_in_place()?;
        if !keeps_content && file.end() > 0 {
            if !appends && !has_marks {
                self.config.warn_of_replacement(&self.path);
            }
            file.clear().map_err(|error| self.fatal(error))?;
        }
        if let Some(closing) = &closing {
            file.reopen_document(closing).map_err(|error| self.fatal(error))?;
        }
        if let Some(resumed) = &resumed {
            self.has_records = resumed.has_records;
        }
        self.new_opening = if file.end() == 0 && resumed.is_none() {
            opening.clone()
        } else {
            self.opening_like(first, &existing)
        };
        let has_opening = resumed.is_some() || closing.is_some();
        self.opening = Some(if has_opening { Vec::new() } else { opening });
        self.header_fields = has_marks.then(|| field_names(first));
        let end = file.end();
        self.outlet = Some(Outlet::InPlace(file));
        // The mark must stay before the letters that are yet to come again.
        if needs_mark && self.written_letters.is_empty() {
            self.mark_start(end, has_opening)?;
        }
        Ok(())
    }

    fn open_in_place(&self) -> Result<InPlaceFile, WriteError> {
        let range_file = self.range_file();
        // Only a file that is sure to be cut back to a checkpoint can do without.
        let keeps_undo =
            self.strategy() == Strategy::InPlace || self.mode == Mode::DeadLetters || range_file.is_some();
        let mut file = InPlaceFile::open(&self.path, self.is_document(), keeps_undo)
            .map_err(|error| self.open_error(error))?;
        if let Some(range_file) = range_file {
            file.track_own_range(range_file);
        }
        self.config.state.run().note_created(&self.path);
        Ok(file)
    }

    /// Gives what stands for the first record of a file that has its opening.
    fn restore_printer<'a>(&self, resumed: Option<&'a Opening>) -> Option<&'a Value> {
        let state = &resumed?.printer_state;
        self.printer.restore(state);
        Some(state)
    }

    /// What the file holds. If it `may_be_damaged`, it is made whole first.
    fn read_existing(&self, may_be_damaged: bool) -> Result<Existing, WriteError> {
        if may_be_damaged && !is_pipe_or_device(&self.path) {
            self.repair().map_err(|error| self.open_error(error))?;
        }
        let existing = Existing::read(&self.path).map_err(|error| self.open_error(error))?;
        if self.writes_utf8() && !existing.is_utf8() {
            return Err(self.refusal("it is not UTF-8; set `encoding` to the one that it is in"));
        }
        Ok(existing)
    }

    fn writes_utf8(&self) -> bool {
        self.format.capabilities().binary.is_none()
            && self.config.options.encoding.as_ref().is_none_or(|encoding| encoding.is_utf8())
    }

    /// Refuses to go on with a file that an earlier run has begun with other settings than those that give `opening`.
    fn check_form(&self, opening: &[u8]) -> Result<(), WriteError> {
        let Ok(existing) = Existing::read(&self.path) else { return Ok(()) };
        let settings = if !existing.start.is_ascii() && existing.is_utf8() != self.writes_utf8() {
            "another `encoding`"
        } else if existing.start.iter().zip(opening).any(|(written, new)| written != new) {
            "another `delimiter`, `columns`, `encoding`, `root`, `namespaces` or `for_spreadsheet`"
        } else {
            return Ok(());
        };
        Err(self.refusal(format_args!(
            "it was begun with {settings}; change that back, or move the file away to begin a new one"
        )))
    }

    fn repair(&self) -> io::Result<()> {
        undo::recover(&self.path)?;
        // A run that fails must leave a staged file as it was.
        if length_of(&self.path) == 0
            || matches!(self.strategy(), Strategy::Staged | Strategy::StagedWithMarks)
        {
            return Ok(());
        }
        let name = self.path.display();
        if let Some(original) = repair::finish_stream(&self.path)? {
            self.config.log.warn(format_args!(
                "{name}: it could not be unpacked to its end, so it now has the lines that could; the original is {}",
                original.display()
            ));
        }
        if self.printer.copies_json() && !self.is_document() {
            let count = repair::remove_torn_json(&self.path)?;
            if count > 0 {
                self.config.log.warn(format_args!(
                    "{name}: its last line was cut short after {count} bytes, and is removed"
                ));
            }
        }
        Ok(())
    }

    fn close_document(&self, closing: &[u8]) -> Result<(), WriteError> {
        if repair::close_document(&self.path, &*self.format, closing)
            .map_err(|error| self.open_error(error))?
        {
            return Ok(());
        }
        Err(self.refusal("this run adds to its files, and this document cannot be added to; move it away"))
    }

    /// What has to come before the first record. The printer learns from it, so it is made even for a file that has it.
    fn print_opening(&self, first: Option<&Value>, existing: &Existing) -> Result<Vec<u8>, WriteError> {
        let start = Start { existing: &existing.start, first, is_in_place: self.config.is_unbounded() };
        let mut opening = self.printer.opening(start).map_err(|error| match error {
            EncodeError::Record(reason) => unwritable(reason).into(),
            EncodeError::Output(reason) => self.refusal(reason),
        })?;
        if existing.lacks_line_end {
            opening.insert(0, b'\n');
        }
        Ok(opening)
    }

    /// The opening of a new file that is laid out like the `existing` one.
    fn opening_like(&self, first: Option<&Value>, existing: &Existing) -> Vec<u8> {
        let is_document = self.is_document();
        // A message that is a document by itself stands in no root.
        let is_list = is_document && self.printer.is_stateless();
        let opening = self.frame(first.filter(|_| !is_list)).opening;
        if is_document || opening.is_empty() || existing.start.is_empty() {
            return opening;
        }
        header_of(&*self.format, &self.config.options, &existing.start)
    }

    /// Goes on in whatever is at the path now, after another program has taken the file.
    pub(super) fn follow_path(&mut self) -> Result<(), WriteError> {
        self.keep_content();
        let existing = self.read_existing(true)?;
        let is_empty = existing.start.is_empty();
        if !is_empty && !existing.start.starts_with(&self.new_opening) {
            return Err(
                self.refusal("it has been replaced by a file that begins differently; move that away")
            );
        }
        let list = (self.is_document() && !is_empty).then(|| self.frame(None));
        self.has_records = !is_empty;
        if let Some(list) = &list {
            self.close_document(&list.closing)?;
            self.has_records = Existing::has_records(&self.path, list);
        }
        let mut file = self.open_in_place()?;
        if let Some(list) = &list {
            file.reopen_document(&list.closing).map_err(|error| self.fatal(error))?;
        }
        self.opening = if is_empty {
            Some(self.new_opening.clone())
        } else {
            (existing.lacks_line_end && list.is_none()).then(|| b"\n".into())
        };
        let end = file.end();
        self.outlet = Some(Outlet::InPlace(file));
        if self.header_fields.is_some() && self.written_letters.is_empty() {
            self.mark_start(end, list.is_some())?;
        }
        Ok(())
    }

    /// A printer that remembers what the file holds has to forget that when the file is taken away.
    pub(super) fn restart_if_taken(&mut self) {
        if self.pending.is_empty()
            && !self.printer.is_stateless()
            && matches!(&self.outlet, Some(Outlet::InPlace(file)) if file.is_taken())
        {
            self.keep_content();
            self.printer = self.config.printer(&*self.format);
            self.outlet = None;
            self.opening = None;
            self.has_records = false;
        }
    }

    /// A path that a message has chosen fails only that message, unless the cause is a full or failing disk.
    pub(super) fn open_error(&self, error: io::Error) -> WriteError {
        use ErrorKind::{
            AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound,
            PermissionDenied,
        };
        match error.kind() {
            AlreadyExists | InvalidFilename | InvalidInput | IsADirectory | NotADirectory | NotFound
            | PermissionDenied => self.refusal(error),
            _ => self.fatal(error).into(),
        }
    }

    /// For a file that cannot take records.
    fn refusal(&self, reason: impl Display) -> WriteError {
        let error = self.fatal(reason);
        if self.config.options.is_one_of_many { unwritable(error).into() } else { error.into() }
    }
}

/// Finds what would otherwise only fail when a staged file is renamed.
fn check_path(path: &Path) -> io::Result<()> {
    if is_standard_output(path) {
        return Ok(());
    }
    match resolved(path).metadata() {
        Ok(metadata) if metadata.is_dir() => Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder")),
        Err(error) if error.kind() != ErrorKind::NotFound && !is_pipe_or_device(path) => {
            Err(io::Error::new(ErrorKind::InvalidInput, error))
        }
        _ => Ok(()),
    }
}

/// The fields of a record without their values, which is all that a header is made from.
fn field_names(record: Option<&Value>) -> Value {
    let Some(Value::Object(fields)) = record else { return Value::Null };
    Value::Object(fields.keys().map(|key| (key.clone(), Value::Null)).collect())
}
