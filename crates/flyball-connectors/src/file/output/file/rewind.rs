//! Marks a file for a checkpoint, and goes back to that mark. Only the file that was marked is ever cut back.

use std::fs::File;
use std::io;

use flyball_engine::{JobError, WriteError};

use super::{OutputFile, Strategy, length_of};
use crate::file::output::marks::{Mark, Opening, tail_hash};
use crate::file::output::outlet::Outlet;
use crate::file::output::own_range::RangeFile;
use crate::file::output::written_letters::WrittenLetters;
use crate::file::output::{Mode, floor, undo};

impl OutputFile {
    /// Undoes what was written in place after the checkpoint, and gives the mark to go on from.
    pub(super) fn rewind(&mut self) -> Result<Option<Mark>, WriteError> {
        let length = length_of(&self.path);
        let mut mark = self.config.marks.get(&self.path);
        // A run that appends marks the file before its first record, so without a mark it has nothing to undo.
        if mark.is_none() && self.config.mode_in_run() == Mode::Append {
            return Ok(None);
        }
        if let Some(floor) = floor::of(&self.path) {
            self.keep_content();
            if mark.as_ref().is_none_or(|mark| mark.length <= floor) {
                mark = Some(Mark::unopened(floor));
            }
        }
        let Some(mark) = mark else { return Ok(None) };
        if self.mode == Mode::DeadLetters {
            // In another compressed file, the mark would not be where a stream begins.
            if mark.length <= length && (!self.is_compressed() || mark.fits(&self.path)) {
                self.written_letters =
                    WrittenLetters::after(&self.path, mark.length).map_err(|error| self.fatal(error))?;
            }
            return Ok(None);
        }
        // It has been taken away, as in a rotation.
        if mark.length > length || !mark.fits(&self.path) {
            self.keep_content();
            return Ok(None);
        }
        if mark.is_appended {
            self.keep_content();
        }
        if length > 0 && !self.cut_back(mark.length).map_err(|error| self.open_error(error))? {
            return Ok(None);
        }
        Ok(Some(mark))
    }

    /// Cuts the file to `length`. False if that would drop what others have appended, and so is not done.
    fn cut_back(&self, length: u64) -> io::Result<bool> {
        let file = File::options().write(true).open(&self.path)?;
        // Another run may be in the middle of a write. Not every file system has locks.
        let _ = file.lock();
        undo::recover_locked(&self.path)?;
        if let Some(range) = self.range_file().and_then(|range_file| range_file.load(&self.path))
            && !range.covers(length, file.metadata()?.len())
        {
            if range.end_after > length {
                self.config.log.warn(format_args!(
                    "{}: others have added to it, so it is not cut back to the checkpoint, and the last records may come twice",
                    self.path.display()
                ));
            }
            return Ok(false);
        }
        file.set_len(length)?;
        Ok(true)
    }

    /// None unless others may append to the file, and a later run would cut it back.
    pub(super) fn range_file(&self) -> Option<RangeFile> {
        let is_shared =
            self.config.mode_in_run() == Mode::Append && self.strategy() == Strategy::InPlaceWithMarks;
        is_shared.then(|| RangeFile::of(&self.path, self.config.state.seed()))
    }

    pub fn keep_content(&mut self) {
        if self.mode == Mode::Replace {
            self.mode = Mode::Append;
        }
    }

    pub(super) fn mark(&self, length: u64, has_opening: bool) -> Mark {
        let printer_state =
            self.printer.snapshot().or_else(|| self.header_fields.clone()).unwrap_or_default();
        let is_in_place = matches!(self.outlet, Some(Outlet::InPlace(_)));
        Mark {
            length,
            opening: has_opening.then_some(Opening { printer_state, has_records: self.has_records }),
            tail: if is_in_place { tail_hash(&self.path, length) } else { None },
            is_appended: self.mode != self.config.mode_in_run(),
        }
    }

    /// Saves where this run's records begin in a file that no checkpoint knows.
    pub(super) fn mark_start(&self, length: u64, has_opening: bool) -> Result<(), JobError> {
        self.config
            .marks
            .put_now(&self.path, self.mark(length, has_opening))
            .map_err(|error| self.fatal(error))
    }
}
