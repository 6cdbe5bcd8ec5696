use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Ack, Batch, JobError, Pull, Source, SourceProjection};
use flyball_json::{Object, Value};
use parking_lot::Mutex;

use super::file::InputFile;
use super::listing::{free_name, identity, list};
use super::unreadable::Unreadable;
use super::{Reading, Watch};
use crate::Level;
use crate::checkpoint::{Publication, StateHandle};
use crate::output::Outputs;
use crate::progress::Gauge;

/// Which files are read, and what becomes of them.
pub(crate) struct Folder {
    pub pattern: String,
    pub watch: Option<Watch>,
    pub done_dir: Option<PathBuf>,
}

/// Reads the files that a path or glob names, one after another.
pub(crate) struct FileSource {
    folder: Folder,
    reading: Reading,
    gauge: Arc<Gauge>,
    locker: StateHandle,
    outputs: Arc<Outputs>,
    /// Listed at the first pull.
    waiting: Option<VecDeque<PathBuf>>,
    current: Option<Current>,
    /// The file whose failure the last pull has sent, and its identity.
    failed: Option<(PathBuf, String)>,
    /// The files that have been begun, by this run or an earlier one, and are still there.
    known: Arc<Mutex<BTreeMap<String, Position>>>,
    most: usize,
}

#[derive(Clone)]
struct Position {
    identity: String,
    reached: Reached,
}

#[derive(Clone, Copy, PartialEq)]
enum Reached {
    Record(u64),
    End,
    /// Something that cannot be read. The file is not moved.
    Flaw,
}

struct Current {
    file: InputFile,
    path: PathBuf,
    identity: Option<String>,
    /// Each batch has a share.
    done: Ack,
}

impl Position {
    fn restore(saved: &Value) -> Self {
        let reached = match saved.field("records").and_then(|records| records.to_text().parse().ok()) {
            Some(records) => Reached::Record(records),
            None if saved.field("has_flaw").is_some_and(Value::is_truthy) => Reached::Flaw,
            None => Reached::End,
        };
        Self { identity: saved.field("identity").map(Value::to_text).unwrap_or_default().into(), reached }
    }

    fn save(&self) -> Value {
        let records = if let Reached::Record(records) = self.reached { records.into() } else { Value::Null };
        let (identity, has_flaw) = (self.identity.as_str().into(), (self.reached == Reached::Flaw).into());
        Object::from_iter([("identity", identity), ("records", records), ("has_flaw", has_flaw)]).into()
    }
}

impl FileSource {
    pub fn new(
        folder: Folder,
        reading: Reading,
        gauge: Arc<Gauge>,
        locker: StateHandle,
        outputs: Arc<Outputs>,
    ) -> Self {
        Self {
            folder,
            reading,
            gauge,
            locker,
            outputs,
            waiting: None,
            current: None,
            failed: None,
            known: Arc::default(),
            most: usize::MAX,
        }
    }

    /// Whether what `pattern` names can be read a second time.
    pub fn can_repeat(pattern: &str) -> bool {
        // A glob names nothing that exists, and a pipe exists without being a file.
        let path = Path::new(pattern);
        path != "-" && (path.is_file() || !path.exists())
    }

    fn broken(&self, reason: impl std::fmt::Display) -> JobError {
        JobError::Fatal(format!("{}: {reason}", self.folder.pattern))
    }

    /// The files that an earlier run has begun come first.
    fn start(&mut self) -> Result<VecDeque<PathBuf>, JobError> {
        let mut waiting = VecDeque::new();
        for (path, saved) in self.locker.take_saved() {
            let position = Position::restore(&saved);
            if identity(path.as_ref()).as_ref() == Some(&position.identity) {
                self.known.lock().insert(path.clone(), position);
                waiting.push_back(path.into());
            } else if matches!(position.reached, Reached::Record(_)) {
                let advice = "put it back as it was, or give the run another `--id` to start afresh";
                return Err(JobError::Fatal(format!(
                    "the input {path} has changed since the checkpoint; {advice}"
                )));
            } else {
                self.locker.remove(path);
            }
        }
        if self.folder.watch.is_some() {
            return Ok(waiting);
        }
        let paths = list(&self.folder.pattern).map_err(|reason| self.broken(reason))?;
        // A folder that is emptied by each run may well be empty.
        if paths.is_empty() && self.folder.done_dir.is_none() {
            return Err(self.broken("no file matches; paths start from the working directory"));
        }
        let size =
            |path: &PathBuf| path.metadata().ok().filter(|facts| facts.is_file()).map(|facts| facts.len());
        if let Some(total) = paths.iter().map(size).sum() {
            self.gauge.total.get_or_init(|| total);
        }
        waiting.extend(
            paths.into_iter().filter(|path| {
                !self.known.lock().contains_key(&*path.to_string_lossy()) && !self.is_done(path)
            }),
        );
        Ok(waiting)
    }

    fn is_done(&self, path: &Path) -> bool {
        self.folder.done_dir.as_ref().is_some_and(|done| {
            crate::output::resolved(path).parent() == Some(&crate::output::resolved(done))
        })
    }

    fn scan(&mut self, now: Instant) -> Result<VecDeque<PathBuf>, JobError> {
        self.folder.watch.iter_mut().for_each(|watch| watch.look_at_folder(&self.folder.pattern));
        let mut paths = list(&self.folder.pattern).map_err(|reason| self.broken(reason))?;
        paths.retain(|path| !self.is_done(path));
        let (mut known, present) = (
            self.known.lock(),
            HashSet::<_>::from_iter(paths.iter().map(|path| path.to_string_lossy().into_owned())),
        );
        known
            .extract_if(.., |path, _| !present.contains(path))
            .for_each(|(path, _)| self.locker.remove(path));
        let is_new = |path: &Path| {
            known.get(&*path.to_string_lossy()).is_none_or(|position| !is_same(path, &position.identity))
        };
        let complete =
            self.folder.watch.as_mut().map(|watch| watch.complete(paths, now, is_new)).unwrap_or_default();
        complete.iter().for_each(|path| drop(known.remove(&*path.to_string_lossy())));
        Ok(complete.into())
    }

    /// Gives a batch if the file has failed.
    fn open(&mut self, path: PathBuf, demand: &SourceProjection) -> Result<Option<Batch>, JobError> {
        let earlier = self.known.lock().get(&*path.to_string_lossy()).map(|position| position.reached);
        let is_tracked = self.locker.checkpoints.is_periodic()
            || self.folder.watch.is_some()
            || self.folder.done_dir.is_some();
        let identity = is_tracked.then(|| identity(&path)).flatten();
        let done = self.when_done(&path, identity.clone());
        if earlier.is_some() {
            // Steps may still hold messages that the earlier run has read from it.
            let share = done.share();
            self.locker.checkpoints.after_inherited(|| share.settle());
        }
        let first = match earlier.unwrap_or(Reached::Record(0)) {
            Reached::End => {
                done.settle();
                return Ok(None);
            }
            Reached::Record(first) if identity.is_some() || self.folder.watch.is_none() => first,
            Reached::Record(_) | Reached::Flaw => return Ok(None),
        };
        let opened = InputFile::open(&path, &self.reading)
            .and_then(|mut file| file.skip_to(first, demand).map(|()| file));
        match opened {
            Ok(file) => self.current = Some(Current { file, path, identity, done }),
            Err(unreadable) => return self.fail(path, identity, unreadable).map(Some),
        }
        Ok(None)
    }

    fn next_batch(&mut self, demand: &SourceProjection) -> Result<Option<Batch>, JobError> {
        let Some(Current { mut file, path, identity, done }) = self.current.take() else { return Ok(None) };
        match file.next_chunk(demand, self.most) {
            Ok(Some(chunk)) => {
                let (placeholders, ack) = (
                    std::iter::repeat_n(Value::Null, chunk.len()),
                    Ack::joined(vec![self.gauge.ack(file.advance()), done.share()]),
                );
                self.current = Some(Current { file, path, identity, done });
                Ok(Some(Batch::new(Arc::new(chunk), placeholders, ack)))
            }
            Ok(None) => {
                self.note(&path, identity, Reached::End);
                done.settle();
                Ok(None)
            }
            Err(unreadable) => self.fail(path, identity, unreadable).map(Some),
        }
    }

    /// Without `watch`, going on would publish output that only looks whole.
    fn fail(
        &mut self,
        path: PathBuf,
        identity: Option<String>,
        unreadable: Unreadable,
    ) -> Result<Batch, JobError> {
        let Some(identity) = identity.filter(|_| self.folder.watch.is_some()) else {
            return Err(unreadable.into());
        };
        let batch = unreadable.into_batch(&identity);
        self.failed = Some((path, identity));
        Ok(batch)
    }

    /// In a flow with no end, a file is moved as soon as it is done. In others, at the end.
    fn when_done(&self, path: &Path, identity: Option<String>) -> Ack {
        let Some((folder, identity)) =
            self.folder.done_dir.clone().zip(identity).filter(|_| self.outputs.is_endless())
        else {
            return Ack::new(drop);
        };
        let (path, log, step) = (path.to_owned(), self.reading.log.clone(), self.reading.step.clone());
        let (checkpoints, locker, known) =
            (self.locker.checkpoints.clone(), self.locker.clone(), self.known.clone());
        let move_away = move || {
            let mut known = known.lock();
            let publication =
                Publication { to: free_name(&path, &folder, |_| false), from: path, after: None };
            match is_same(&publication.from, &identity).then(|| publication.perform()) {
                Some(Ok(())) => {
                    let path = publication.from.to_string_lossy().into_owned();
                    known.remove(&path);
                    locker.remove(path);
                }
                Some(Err(error)) => log.write(Level::Warn, &step, &publication.failure(error)),
                None => {}
            }
        };
        Ack::new(move |is_done| {
            if is_done {
                checkpoints.when_safe(move_away);
            }
        })
    }

    fn note(&self, path: &Path, identity: Option<String>, reached: Reached) {
        let Some(identity) = identity else { return };
        let (path, position) = (path.to_string_lossy().into_owned(), Position { identity, reached });
        if self.locker.checkpoints.is_periodic() {
            self.locker.put(path.clone(), &position.save());
        }
        self.known.lock().insert(path, position);
    }
}

fn is_same(path: &Path, known: &str) -> bool {
    identity(path).is_some_and(|identity| identity == known)
}

impl Source for FileSource {
    fn pull(&mut self, demand: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        self.failed = None;
        if self.waiting.is_none() {
            self.waiting = Some(self.start()?);
        }
        loop {
            if let Some(batch) = self.next_batch(demand)? {
                return Ok(Pull::Batch(batch));
            }
            match self.waiting.as_mut().and_then(VecDeque::pop_front) {
                Some(path) => {
                    if let Some(failure) = self.open(path, demand)? {
                        return Ok(Pull::Batch(failure));
                    }
                }
                None if self.folder.watch.is_none() => return Ok(Pull::End),
                None => {
                    let found = self.scan(now)?;
                    let watch = self.folder.watch.as_ref().filter(|_| found.is_empty());
                    self.waiting = Some(found);
                    return Ok(watch.map_or(Pull::Later(now), |watch| watch.pause(now)));
                }
            }
        }
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.most = messages;
    }

    fn admitted(&mut self) {
        if let Some((path, identity)) = self.failed.take() {
            self.note(&path, Some(identity), Reached::Flaw);
        } else if let Some(Current { file, path, identity, .. }) = &self.current {
            self.note(path, identity.clone(), Reached::Record(file.records()));
        }
    }

    fn is_repeatable(&self) -> bool {
        Self::can_repeat(&self.folder.pattern)
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let Some(folder) = self.folder.done_dir.as_ref().filter(|_| !self.outputs.is_endless()) else {
            return Ok(());
        };
        let mut planned = HashSet::new();
        for (path, position) in
            self.known.lock().iter().filter(|(_, position)| position.reached == Reached::End)
        {
            let to = free_name(path.as_ref(), folder, |to| planned.contains(to));
            planned.insert(to.clone());
            let publication = Publication { from: path.into(), to, after: None };
            match is_same(path.as_ref(), &position.identity) {
                true if self.locker.checkpoints.rewinds() => {
                    self.locker.checkpoints.publish_at_end(publication)
                }
                true => publication.perform().map_err(|error| JobError::Fatal(publication.failure(error)))?,
                false => {}
            }
        }
        Ok(())
    }
}
