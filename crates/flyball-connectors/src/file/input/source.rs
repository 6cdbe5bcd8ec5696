//! The source that reads the files of a path or a glob, one after another.
//!
//! A position moves only when the batch before it has entered the job, and a file is moved only when all its records are done.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use flyball_component::Gauge;
use flyball_component::paths::resolved;
use flyball_component::state::{Publication, RunState, StateHandle};
use flyball_engine::{Ack, Batch, JobError, Pull, Source, SourceProjection};
use flyball_json::Value;

use super::file::InputFile;
use super::listing::{can_be_reread, file_size, fingerprint, free_name, list};
use super::positions::{Positions, Reached};
use super::unreadable::UnreadableFile;
use super::{DropFolder, InputConfig};

pub(in crate::file) struct FileSource {
    config: InputConfig,
    drop_folder: Option<DropFolder>,
    gauge: Arc<Gauge>,
    run: Arc<RunState>,
    positions: Arc<Positions>,
    has_started: bool,
    queue: VecDeque<PathBuf>,
    current: Option<CurrentFile>,
    /// The path and fingerprint of the file whose failure the last pull has sent.
    failed: Option<(PathBuf, String)>,
    max_messages: usize,
}

struct CurrentFile {
    file: InputFile,
    path: PathBuf,
    /// None if its position is not tracked.
    fingerprint: Option<String>,
    /// Each batch has a share.
    done: Ack,
}

impl FileSource {
    pub fn new(
        config: InputConfig,
        drop_folder: Option<DropFolder>,
        gauge: Arc<Gauge>,
        state: StateHandle,
    ) -> Self {
        Self {
            config,
            drop_folder,
            gauge,
            run: state.run().clone(),
            positions: Arc::new(Positions::new(state)),
            has_started: false,
            queue: VecDeque::new(),
            current: None,
            failed: None,
            max_messages: usize::MAX,
        }
    }

    /// Fills the queue. The files that an earlier run has begun come first.
    fn start(&mut self) -> Result<(), JobError> {
        self.queue = self.positions.restore()?.into();
        if self.drop_folder.is_some() {
            return Ok(());
        }
        let pattern = &self.config.pattern;
        let paths = list(pattern)?;
        // A folder that is emptied by each run may well be empty.
        if paths.is_empty() && self.config.done_dir.is_none() {
            return Err(JobError::Fatal(format!(
                "{pattern}: no file matches; paths start from the working directory"
            )));
        }
        if let Some(total) = paths.iter().map(|path| file_size(path)).sum() {
            self.gauge.set_total(total);
        }
        for path in paths {
            if self.positions.get(&path).is_none() && !is_in_done_dir(&path, &self.config) {
                self.queue.push_back(path);
            }
        }
        Ok(())
    }

    /// What to do when the queue is empty: end, or look for more in the drop folder.
    fn end_or_scan(&mut self, now: Instant) -> Result<Pull, JobError> {
        let Some(drop_folder) = &mut self.drop_folder else { return Ok(Pull::End) };
        drop_folder.stamp_folder(&self.config.pattern);
        let mut paths = list(&self.config.pattern)?;
        paths.retain(|path| !is_in_done_dir(path, &self.config));
        let complete =
            self.positions.rescan(paths, |paths, is_new| drop_folder.complete_files(paths, now, is_new));
        self.queue = complete.into();
        Ok(if self.queue.is_empty() { drop_folder.pause(now) } else { Pull::Later(now) })
    }

    /// Makes `path` the current file, if it has more to read. Gives a batch if it has failed.
    fn open(&mut self, path: PathBuf) -> Result<Option<Batch>, JobError> {
        let is_tracked =
            self.run.is_periodic() || self.drop_folder.is_some() || self.config.done_dir.is_some();
        let fingerprint = if is_tracked { fingerprint(&path) } else { None };
        let done = self.move_when_done(&path, fingerprint.clone());
        let earlier = self.positions.get(&path);
        if earlier.is_some() {
            // Steps may still hold messages that the earlier run has read from it.
            let share = done.share();
            self.run.after_restored(|| share.settle());
        }
        let has_vanished = self.drop_folder.is_some() && fingerprint.is_none();
        let first_record = match earlier.unwrap_or(Reached::Record(0)) {
            Reached::End => {
                done.settle();
                return Ok(None);
            }
            Reached::Error => return Ok(None),
            Reached::Record(_) if has_vanished => return Ok(None),
            Reached::Record(index) => index,
        };
        match InputFile::open(&path, first_record, &self.config) {
            Ok(file) => {
                self.current = Some(CurrentFile { file, path, fingerprint, done });
                Ok(None)
            }
            Err(unreadable) => self.fail(path, fingerprint, unreadable).map(Some),
        }
    }

    /// None if there is no current file, or it has ended.
    fn next_batch(&mut self, projection: &SourceProjection) -> Result<Option<Batch>, JobError> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        match current.file.next_chunk(projection, self.max_messages) {
            Ok(Some(chunk)) => {
                let placeholders = std::iter::repeat_n(Value::Null, chunk.record_count());
                let progress = self.gauge.ack(current.file.take_progress());
                let ack = Ack::joined(vec![progress, current.done.share()]);
                self.current = Some(current);
                Ok(Some(Batch::new(Arc::new(chunk), placeholders, ack)))
            }
            Ok(None) => {
                self.save_position(&current, Reached::End);
                current.done.settle();
                Ok(None)
            }
            Err(unreadable) => self.fail(current.path, current.fingerprint, unreadable).map(Some),
        }
    }

    /// Outside a drop folder this ends the job, since going on would publish output that only looks whole.
    fn fail(
        &mut self,
        path: PathBuf,
        fingerprint: Option<String>,
        unreadable: UnreadableFile,
    ) -> Result<Batch, JobError> {
        let (Some(_), Some(fingerprint)) = (&self.drop_folder, fingerprint) else {
            return Err(unreadable.into());
        };
        let batch = unreadable.into_batch(&fingerprint);
        self.failed = Some((path, fingerprint));
        Ok(batch)
    }

    /// In a flow with no end, a file is moved as soon as it is done. In others, at the end.
    fn move_when_done(&self, path: &Path, fingerprint: Option<String>) -> Ack {
        let (Some(folder), Some(fingerprint)) = (self.config.done_dir.clone(), fingerprint) else {
            return Ack::new(drop);
        };
        if !self.config.flow.facts().is_unbounded {
            return Ack::new(drop);
        }
        let path = path.to_owned();
        let positions = self.positions.clone();
        let log = self.config.log.clone();
        let move_file = move || {
            if let Err(error) = positions.move_file(&path, &fingerprint, &folder) {
                log.warn(error);
            }
        };
        let run = self.run.clone();
        Ack::new(move |is_done| {
            if is_done {
                run.after_commit(move_file);
            }
        })
    }

    fn save_position(&self, current: &CurrentFile, reached: Reached) {
        if let Some(fingerprint) = &current.fingerprint {
            self.positions.set(&current.path, fingerprint, reached);
        }
    }
}

fn is_in_done_dir(path: &Path, config: &InputConfig) -> bool {
    config.done_dir.as_ref().is_some_and(|folder| resolved(path).parent() == Some(&resolved(folder)))
}

impl Source for FileSource {
    fn pull(&mut self, projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        self.failed = None;
        if !self.has_started {
            self.start()?;
            self.has_started = true;
        }
        loop {
            if let Some(batch) = self.next_batch(projection)? {
                return Ok(Pull::Batch(batch));
            }
            let Some(path) = self.queue.pop_front() else { return self.end_or_scan(now) };
            if let Some(failure) = self.open(path)? {
                return Ok(Pull::Batch(failure));
            }
        }
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.max_messages = messages;
    }

    fn admitted(&mut self) {
        if let Some((path, fingerprint)) = self.failed.take() {
            self.positions.set(&path, &fingerprint, Reached::Error);
        } else if let Some(current) = &self.current {
            self.save_position(current, Reached::Record(current.file.records_read()));
        }
    }

    fn is_repeatable(&self) -> bool {
        can_be_reread(&self.config.pattern)
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let Some(folder) = &self.config.done_dir else { return Ok(()) };
        if self.config.flow.facts().is_unbounded {
            return Ok(());
        }
        let mut planned = HashSet::new();
        for from in self.positions.finished_files() {
            let to = free_name(&from, folder, |to| planned.contains(to));
            planned.insert(to.clone());
            let publication = Publication { from, to, append_at: None };
            if self.run.rewinds() {
                self.run.publish_at_end(publication);
            } else {
                publication.perform().map_err(|error| JobError::Fatal(error.to_string()))?;
            }
        }
        Ok(())
    }
}
