//! The setting `roll`: a flow with no end writes a hidden file, and gives it a numbered name when it is finished.
//!
//! A flow that can go back to a checkpoint does that only once a checkpoint has all the records of the file.

mod recovery;
mod series;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};

use flyball_codec::Format;
use flyball_component::FlowResource;
use flyball_component::settings::{Duration, Size};
use flyball_engine::{JobError, Message, Origin, WriteError, Writer};
use jiff::Timestamp;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::OutputConfig;
use super::file::OutputFile;
use series::{Counter, Series};

/// How long the end of a run waits for a write that is stuck.
const RELEASE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1);

/// When a file is finished.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(in crate::file) struct Roll {
    /// Once its records have this size, before any compression.
    pub size: Option<Size>,
    /// This long after its first record.
    pub every: Option<Duration>,
}

#[derive(Clone)]
pub(super) struct RollingFiles(Arc<Mutex<State>>);

struct State {
    series: Series,
    roll: Roll,
    format: Arc<dyn Format>,
    config: Arc<OutputConfig>,
    /// None until what earlier runs have left has been dealt with. Its next number is that of the open file, if any.
    counter: Option<Counter>,
    open: Option<OpenFile>,
    /// Why nothing more is written, such as an error when a file's time was up. The next call gives it.
    failure: Option<JobError>,
    this: Weak<Mutex<Self>>,
}

struct OpenFile {
    file: OutputFile,
    /// Dropping it ends the thread that waits for the file's time.
    _timer: Option<Sender<()>>,
}

/// The file that a replay writes in place of rolling `path`. It cannot have a number, since the flow may be running.
pub(in crate::file) fn replay_file(path: &Path) -> PathBuf {
    Series::new(path).replayed(Timestamp::now())
}

impl RollingFiles {
    pub fn new(path: &Path, roll: Roll, format: Arc<dyn Format>, config: Arc<OutputConfig>) -> Self {
        let series = Series::new(path);
        Self(Arc::new_cyclic(|this| {
            let this = this.clone();
            Mutex::new(State { series, roll, format, config, counter: None, open: None, failure: None, this })
        }))
    }

    fn with_open_file(
        &self,
        action: impl FnOnce(&mut OutputFile) -> Result<(), JobError>,
    ) -> Result<(), JobError> {
        let mut state = self.0.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        state.open.as_mut().map_or(Ok(()), |open| action(&mut open.file))
    }
}

impl State {
    /// Gives the number of the file to write.
    fn start(&mut self) -> Result<u64, JobError> {
        if let Some(counter) = &self.counter {
            return Ok(counter.next);
        }
        let mut counter = self.series.lock_counter().map_err(|error| self.fatal(error))?;
        self.recover(&mut counter)?;
        Ok(self.counter.insert(counter).next)
    }

    /// Hands over what a run that has not come to its end has written for good, and gives up the series.
    fn close(&mut self) -> Result<(), JobError> {
        self.failure = Some(JobError::Cancelled);
        if let Some(open) = self.open.take() {
            self.config.release(open.file.path());
        }
        let Some(mut counter) = self.counter.take() else { return Ok(()) };
        if self.series.unfinished_numbers().map_err(|error| self.fatal(error))?.is_empty() {
            return Ok(());
        }
        self.config.marks.reload().map_err(|error| self.fatal(error))?;
        self.recover(&mut counter)
    }

    fn save_next_number(&mut self, next: u64) -> Result<(), JobError> {
        let mut counter = self.counter.take().expect("a file is opened after the start");
        if counter.is_deleted() {
            self.warn_of_removal();
            let owner = counter.owner;
            counter = self.series.lock_counter().map_err(|error| self.fatal(error))?;
            counter.owner = owner;
        }
        counter.next = next;
        self.counter.insert(counter).save().map_err(|error| self.fatal(error))
    }

    fn file(&self, number: u64) -> OutputFile {
        let printer = self.config.printer(&*self.format);
        OutputFile::new(self.series.unfinished(number), self.format.clone(), printer, self.config.clone())
    }

    /// Makes a file whole. One from an earlier run is first repaired, or cut back to its checkpoint.
    fn complete(&self, mut file: OutputFile) -> Result<(), JobError> {
        file.finish()?;
        self.config.release(file.path());
        Ok(())
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        match &mut self.open {
            Some(open) => open.file.write(message, origin)?,
            None => self.write_first(message, origin)?,
        }
        let sizes = self.open.as_ref().zip(self.roll.size);
        if sizes.is_some_and(|(open, Size(size))| open.file.record_bytes() >= size) {
            self.finish_file()?;
        }
        Ok(())
    }

    fn write_first(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        let number = self.start()?;
        self.config.refuse_loop(&self.series.finished(number), message, origin)?;
        let mut file = self.file(number);
        let written = file.write(message, origin);
        if file.is_begun() {
            let timer = self.roll.every.map(|every| self.start_timer(number, every)).transpose()?;
            self.open = Some(OpenFile { file, _timer: timer });
        }
        written
    }

    fn start_timer(&self, number: u64, Duration(every): Duration) -> Result<Sender<()>, JobError> {
        let (sender, receiver) = mpsc::channel();
        let this = self.this.clone();
        let wait = move || {
            if receiver.recv_timeout(every) == Err(RecvTimeoutError::Timeout)
                && let Some(state) = this.upgrade()
            {
                state.lock().finish_in_time(number);
            }
        };
        std::thread::Builder::new().name("roll".into()).spawn(wait).map_err(|error| self.fatal(error))?;
        Ok(sender)
    }

    fn finish_in_time(&mut self, number: u64) {
        if self.counter.as_ref().is_some_and(|counter| counter.next == number)
            && let Err(error) = self.finish_file()
        {
            self.config.log.error(&error);
            self.failure = Some(error);
        }
    }

    fn finish_file(&mut self) -> Result<(), JobError> {
        let Some(open) = self.open.take() else { return Ok(()) };
        self.complete(open.file)?;
        let number = self.start()?;
        self.save_next_number(number + 1)?;
        if !self.config.state.run().rewinds() {
            return self.series.publish(number).map_err(|error| self.fatal(error));
        }
        // A checkpoint may be taken between any two of these, so the mark goes only after the number has moved.
        self.config.marks.put_roll_number(number + 1);
        self.config.marks.remove(&self.series.unfinished(number));
        let series = self.series.clone();
        let log = self.config.log.clone();
        self.config.state.after_commit(move || {
            if let Err(error) = series.publish(number) {
                let path = series.finished(number);
                log.error(format_args!(
                    "{}: cannot be written: {error}; the next run tries again",
                    path.display()
                ));
            }
        });
        Ok(())
    }

    fn fatal(&self, reason: impl Display) -> JobError {
        JobError::Fatal(format!("{}: cannot be written: {reason}", self.series.path.display()))
    }
}

impl Writer for RollingFiles {
    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        let mut state = self.0.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        state.write(message, origin)
    }

    fn flush(&mut self) -> Result<(), JobError> {
        self.with_open_file(OutputFile::flush)
    }

    fn checkpoint(&mut self) -> Result<(), JobError> {
        self.with_open_file(OutputFile::checkpoint)?;
        self.0.lock().start().map(drop)
    }

    fn finish(&mut self) -> Result<(), JobError> {
        self.flush()?;
        self.0.lock().finish_file()
    }
}

impl FlowResource for RollingFiles {
    /// What earlier runs have left should not wait for a next message.
    fn acquire(&self) -> Result<(), flyball_store::Error> {
        let run = self.0.lock().config.state.run().clone();
        let this = Arc::downgrade(&self.0);
        run.after_restored(move || {
            let Some(state) = this.upgrade() else { return };
            let mut state = state.lock();
            // The next message tries again, and fails the run.
            if state.failure.is_none()
                && let Err(error) = state.start()
            {
                state.config.log.warn(error);
            }
        });
        Ok(())
    }

    fn release(&self) {
        let Some(mut state) = self.0.try_lock_for(RELEASE_TIMEOUT) else { return };
        if let Err(error) = state.close() {
            state.config.log.warn(format_args!("{error}; the next run tries again"));
        }
    }
}
