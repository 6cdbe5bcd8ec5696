//! Opens a log where the last run has left it. Each step of that can be cut short by a crash.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use flyball_json::Value;
use flyball_store::{Error, ErrorKind};
use rangemap::RangeSet;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::progress::Progress;
use super::{Log, Tail};
use crate::buffer::segment;
use crate::buffer::stored::{self, END_ROW, LOG_ROW, RunFolder, Saved, StoredLog, UNWRITTEN_ROW};
use crate::paths::{sync, sync_name};
use crate::state::{LogIdentity, from_row, to_row};

impl Log {
    /// Goes on with what the checkpoint has of it, in `run_folder`. In a run without checkpoints it is temporary.
    pub fn open(&self, run_folder: Option<&RunFolder>) -> Result<(), Error> {
        let opened = match run_folder.filter(|_| self.is_kept()) {
            Some(run_folder) => return self.open_kept(run_folder),
            None => tempfile::tempdir().and_then(|folder| self.begin(folder.path().into(), Some(folder))),
        };
        if self.config.flow.is_unbounded() {
            self.config.logger.warn("without `--state`, a crash loses what is in this step's `buffer`");
        }
        opened.map_err(|error| self.open_error(&std::env::temp_dir(), &error))
    }

    fn open_kept(&self, run_folder: &RunFolder) -> Result<(), Error> {
        let state = &self.config.state;
        let rows = state.take_saved();
        let rewinds = state.run().rewinds();
        let saved = if rows.is_empty() {
            let log = StoredLog { id: format!("{:016x}", fastrand::u64(..)), rewinds: true };
            state.put_now(LOG_ROW.into(), &to_row(&log))?;
            Saved { log, end: 0, consumed: RangeSet::new() }
        } else {
            Saved::from_rows(&rows)
                .ok_or_else(|| Error::new(ErrorKind::Damaged, self.damage("its saved position")))?
        };
        let id = saved.log.id.clone();
        let folder = run_folder.of_log(&id);
        let (end, unused) = self.restore(saved, &folder)?;
        // Until the new segment is there, a later run has to find the same end as this one.
        state.put_now(END_ROW.into(), &end.into())?;
        let to_error = |error| self.open_error(&folder, &error);
        self.begin(folder.clone(), None).map_err(to_error)?;
        unused.iter().try_for_each(fs::remove_file).map_err(to_error)?;
        state.put_now(LOG_ROW.into(), &to_row(&StoredLog { id: id.clone(), rewinds }))?;

        if let Some(position) = &self.config.exactly_once {
            let namespace = state.namespace().unwrap_or_default();
            position.set_consumed(self.progress.lock().first_unconsumed(0));
            let unwritten = rows.get(UNWRITTEN_ROW).and_then(from_row).unwrap_or((state.generation(), end));
            state.put_now(UNWRITTEN_ROW.into(), &to_row(&unwritten))?;
            let (first_new_generation, first_new_offset) = unwritten;
            let own_state = state.clone();
            position.identity.get_or_init(|| LogIdentity {
                writer: format!("{:016x}", xxh3_64_with_seed(namespace.as_bytes(), state.seed())),
                log: id,
                generation: state.generation(),
                first_new_generation,
                first_new_offset,
                begin_writing: Box::new(move || own_state.put_now(UNWRITTEN_ROW.into(), &Value::Null)),
            });
        }
        Ok(())
    }

    /// Takes up the segments in `folder`, and gives the end of the log and the files that are no part of it.
    fn restore(&self, saved: Saved, folder: &Path) -> Result<(u64, Vec<PathBuf>), Error> {
        let to_error = |error| self.open_error(folder, &error);
        let (mut segments, mut unused) = stored::list_if_present(folder).map_err(to_error)?;
        let end = saved.actual_end(&segments).map_err(to_error)?;
        let waiting = saved.count_before(end);
        let first_needed = saved.consumed.get(&0).map_or(0, |range| range.end);
        if waiting > 0 && segments.first().is_none_or(|oldest| oldest.first > first_needed) {
            return Err(Error::new(
                ErrorKind::Damaged,
                self.damage(format_args!("files are missing in {}", folder.display())),
            ));
        }
        if let Some(last) = segments.last() {
            // After a kill, its end may be only in memory.
            sync(&last.path).map_err(to_error)?;
        }
        unused.extend(segment::remove_from(&mut segments, end));
        if waiting > 0 && self.config.is_asked_for {
            self.config.logger.info(format_args!("{waiting} messages wait in the buffer"));
        }
        *self.progress.lock() = Progress {
            live_bytes: segments.iter().map(|segment| segment.bytes).sum(),
            segments: segments.into(),
            end,
            committed_end: end,
            saved_end: end,
            consumed: saved.consumed,
            ..Progress::default()
        };
        Ok((end, unused))
    }

    fn begin(&self, folder: PathBuf, temporary: Option<TempDir>) -> io::Result<()> {
        stored::create_folder(&folder)?;
        let (path, file) = self.add_segment(&folder)?;
        if self.is_kept() {
            sync_name(&path)?;
        }
        *self.tail.lock() = Some(Tail { file, path, folder, _temporary: temporary });
        Ok(())
    }

    fn open_error(&self, folder: &Path, error: &io::Error) -> Error {
        let step = &self.config.step;
        Error::new(
            ErrorKind::Io,
            format_args!("{}: the buffer of `{step}` cannot be kept there: {error}", folder.display()),
        )
    }
}
