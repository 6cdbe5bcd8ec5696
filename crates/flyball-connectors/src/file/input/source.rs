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
use super::listing::{can_be_reread, file_size, fingerprint, free_name, list, names_many};
use super::positions::{Positions, Reached, Version, inode_of};
use super::skipped::{Skipped, is_empty};
use super::unreadable::UnreadableFile;
use super::walk::Matches;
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
    /// The file whose failure the last pull has sent.
    failed: Option<(PathBuf, Version)>,
    skipped: Skipped,
    max_messages: usize,
}

struct CurrentFile {
    file: InputFile,
    path: PathBuf,
    /// None if its position is not tracked.
    version: Option<Version>,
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
            skipped: Skipped::new(config.log.clone()),
            positions: Arc::new(Positions::new(state.clone(), config.done_dir.is_some())),
            config,
            drop_folder,
            gauge,
            run: state.run().clone(),
            has_started: false,
            queue: VecDeque::new(),
            current: None,
            failed: None,
            max_messages: usize::MAX,
        }
    }

    /// Fills the queue. The files that an earlier run has begun come first.
    fn start(&mut self) -> Result<(), JobError> {
        if self.drop_folder.is_some() {
            let present = self.list_drop_folder()?;
            self.queue = self.positions.restore_folder(&present, &self.config.log).into();
            return Ok(());
        }
        self.queue = self.positions.restore()?.into();
        let pattern = &self.config.pattern;
        let Matches { paths, unreadable } = list(pattern)?;
        if let Some((folder, error)) = unreadable.first() {
            return Err(JobError::Fatal(format!("{pattern}: {} cannot be read: {error}", folder.display())));
        }
        // A folder that is emptied by each run may well be empty.
        if paths.is_empty() && self.config.done_dir.is_none() {
            return Err(JobError::Fatal(format!(
                "{pattern}: no file matches; paths start from the working directory"
            )));
        }
        self.warn_of_outputs(&paths);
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

    /// Points out where the flow's own files and the `paths` that it is about to read may not be as they were meant.
    fn warn_of_outputs(&self, paths: &[PathBuf]) {
        let InputConfig { pattern, own_files, flow, log, .. } = &self.config;
        if paths.iter().all(|path| is_in_done_dir(path, &self.config))
            && !flow.facts().is_unbounded
            && let Some(output) = own_files.replaced_output()
        {
            log.warn(format_args!(
                "{pattern}: no file matches, but {} is replaced all the same; to keep what earlier runs have written, set `append`",
                output.display()
            ));
        }
        if names_many(pattern)
            && let Some(own) = paths.iter().find(|path| own_files.is_output(path))
        {
            log.warn(format_args!(
                "{}: this flow writes it, and reads it too because `{pattern}` matches it; if that is not meant, write it elsewhere",
                own.display()
            ));
        }
    }

    fn list_drop_folder(&mut self) -> Result<Vec<PathBuf>, JobError> {
        // The folder may have been made since the flow was loaded.
        if Path::new(&self.config.pattern).is_dir() {
            self.config.pattern = format!("{}/*", glob::Pattern::escape(&self.config.pattern));
        }
        let Matches { mut paths, unreadable } = list(&self.config.pattern)?;
        for (folder, error) in unreadable {
            self.skipped.add(&folder, format_args!("its files stay until it can be read: {error}"));
        }
        paths.retain(|path| !is_in_done_dir(path, &self.config));
        for own in paths.extract_if(.., |path| self.config.own_files.is_output(path)) {
            self.skipped.add(&own, "this flow writes it, so it is not read");
        }
        Ok(paths)
    }

    /// What to do when the queue is empty: end, or look for more in the drop folder.
    fn end_or_scan(&mut self, now: Instant) -> Result<Pull, JobError> {
        let Some(drop_folder) = &mut self.drop_folder else { return Ok(Pull::End) };
        drop_folder.stamp_folder(&self.config.pattern);
        self.skipped.next_scan();
        let paths = self.list_drop_folder()?;
        let Some(drop_folder) = &mut self.drop_folder else { return Ok(Pull::End) };
        let due = self.positions.rescan(paths, &self.config.log, |paths, is_new| {
            drop_folder.complete_files(paths, now, &mut self.skipped, is_new)
        });
        self.queue = due.into();
        Ok(if self.queue.is_empty() { drop_folder.pause(now) } else { Pull::Later(now) })
    }

    /// Whether a file that has not been begun is passed over, so that it neither stops the others nor counts as done.
    fn skips(&mut self, path: &Path) -> bool {
        if let Some(drop_folder) = &self.drop_folder {
            return !drop_folder.is_still_complete(path);
        }
        let is_one_of_many = names_many(&self.config.pattern);
        let reason = if is_one_of_many && path.try_exists().is_ok_and(|exists| !exists) {
            "it is gone, or a link to nothing, so it is not read"
        } else if self.config.done_dir.is_some() && is_empty(path) {
            "it is empty, so it stays where it is"
        } else if is_one_of_many && is_empty(path) && self.config.format.of(path).is_ok() {
            "it is empty, so there are no records"
        } else {
            return false;
        };
        self.skipped.add(path, reason);
        true
    }

    /// Makes `path` the current file, if it has more to read. Gives a batch if it has failed.
    fn open(&mut self, path: PathBuf) -> Result<Option<Batch>, JobError> {
        let is_tracked =
            self.run.is_periodic() || self.drop_folder.is_some() || self.config.done_dir.is_some();
        let fingerprint = if is_tracked { fingerprint(&path) } else { None };
        let earlier = self.positions.get(&path);
        if self.drop_folder.is_some() {
            // The next scan finds out what has become of it.
            let has_changed = earlier.as_ref().is_some_and(|(_, known)| Some(known) != fingerprint.as_ref());
            if has_changed || fingerprint.is_none() {
                return Ok(None);
            }
        }
        if earlier.is_none() && self.skips(&path) {
            return Ok(None);
        }
        let version = fingerprint.map(|fingerprint| Version { fingerprint, inode: inode_of(&path) });
        let done = self.move_when_done(&path, version.clone());
        if earlier.is_some() {
            // Steps may still hold messages that the earlier run has read from it.
            let share = done.share();
            self.run.after_restored(|| share.settle());
        }
        let first_record = match earlier.map_or(Reached::Record(0), |(reached, _)| reached) {
            Reached::End => {
                done.settle();
                return Ok(None);
            }
            Reached::Error => return Ok(None),
            Reached::Record(index) => index,
        };
        match InputFile::open(&path, first_record, &self.config) {
            Ok(file) => {
                self.current = Some(CurrentFile { file, path, version, done });
                Ok(None)
            }
            Err(_) if self.drop_folder.is_some() && !path.exists() => Ok(None),
            Err(unreadable) => self.fail(path, version, unreadable).map(Some),
        }
    }

    /// None if there is no current file, or it has ended.
    fn next_batch(&mut self, projection: &SourceProjection) -> Result<Option<Batch>, JobError> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        match current.file.next_chunk(projection, self.max_messages) {
            Ok(Some(chunk)) => {
                let placeholders = (0..chunk.record_count()).map(|_| Value::Null);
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
            Err(unreadable) => self.fail(current.path, current.version, unreadable).map(Some),
        }
    }

    /// Outside a drop folder this ends the job, since going on would publish output that only looks whole.
    fn fail(
        &mut self,
        path: PathBuf,
        version: Option<Version>,
        unreadable: UnreadableFile,
    ) -> Result<Batch, JobError> {
        let (Some(_), Some(version)) = (&self.drop_folder, version) else {
            return Err(unreadable.into());
        };
        let batch = unreadable.into_batch(&version.fingerprint);
        self.failed = Some((path, version));
        Ok(batch)
    }

    /// In a flow with no end, a file is moved as soon as it is done. In others, at the end.
    fn move_when_done(&self, path: &Path, version: Option<Version>) -> Ack {
        let (Some(folder), Some(version)) = (self.config.done_dir.clone(), version) else {
            return Ack::new(drop);
        };
        if !self.config.flow.facts().is_unbounded {
            return Ack::new(drop);
        }
        let path = path.to_owned();
        let positions = self.positions.clone();
        let log = self.config.log.clone();
        let move_file = move || {
            if let Err(error) = positions.move_file(&path, &version, &folder, &log) {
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
        if let Some(version) = &current.version {
            self.positions.set(&current.path, version, reached);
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
        if let Some((path, version)) = self.failed.take() {
            self.positions.set(&path, &version, Reached::Error);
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
        for from in self.positions.finished_files(&self.config.log) {
            let to = free_name(&from, folder, |to| planned.contains(to));
            planned.insert(to.clone());
            let publication = Publication { from, to, append_at: None };
            if self.run.rewinds() && publication.from.to_str().is_none() {
                // A checkpoint's list of moves holds only text.
                let log = self.config.log.clone();
                self.run.after_commit(move || publication.perform().unwrap_or_else(|error| log.warn(error)));
            } else if self.run.rewinds() {
                self.run.publish_at_end(publication);
            } else {
                publication.perform().map_err(|error| JobError::Fatal(error.to_string()))?;
            }
        }
        Ok(())
    }
}
