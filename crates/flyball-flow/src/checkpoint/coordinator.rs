//! Takes checkpoints while the job runs, and the last one when it has ended.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_component::state::{PendingChanges, Publication, RunState, StateKind};
use flyball_engine::Job;
use flyball_store::{Checkpoint, Error, ErrorKind, Lease};
use parking_lot::Mutex;

use super::interval::{FIRST_ALLOWANCE, Interval};
use super::stored::{Header, Phase, step_keys};

const POLL: Duration = Duration::from_millis(50);
/// The first epochs are very short, and one commit will do for them all.
const MIN_COMMIT_INTERVAL: Duration = Duration::from_millis(100);

/// The checkpoints of one run of a flow.
pub(crate) struct Checkpoints {
    state: Arc<RunState>,
    checkpoint: Checkpoint,
    /// As it was when the run started.
    header: Header,
    lease: Mutex<Option<Lease>>,
    is_unbounded: bool,
    /// From before the job last stood still.
    uncommitted: Mutex<PendingChanges>,
    /// The dead letters of this run up to its last snapshot. Later ones come again in the run that goes on from there.
    saved_dead_letters: AtomicU64,
    /// Once a commit has failed, later changes would have a gap before them.
    has_failed: AtomicBool,
}

/// How a job has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// All that had entered it is done.
    Complete,
    /// It was told to stop, and has dropped messages.
    Stopped,
    /// It has stopped by itself.
    Failed,
}

impl Checkpoints {
    pub(super) fn new(
        state: Arc<RunState>,
        checkpoint: Checkpoint,
        header: Header,
        lease: Lease,
        is_unbounded: bool,
    ) -> Self {
        let lease = Mutex::new(Some(lease));
        Self {
            state,
            checkpoint,
            header,
            lease,
            is_unbounded,
            uncommitted: Mutex::default(),
            saved_dead_letters: 0.into(),
            has_failed: false.into(),
        }
    }

    /// Whether they are taken while the job runs, and not only at its end.
    pub fn is_periodic(&self) -> bool {
        self.state.is_periodic()
    }

    /// How many messages may enter the job before its first checkpoint.
    pub fn first_allowance(&self) -> usize {
        if self.is_periodic() { FIRST_ALLOWANCE } else { usize::MAX }
    }

    /// Those of the runs that this one goes on from.
    pub fn earlier_dead_letters(&self) -> u64 {
        self.header.dead_letters
    }

    /// Whether a step has changed something that no checkpoint has yet.
    pub fn has_pending(&self) -> bool {
        self.state.has_pending()
    }

    /// Returns when the job is over, or after a checkpoint that no message has come in for. Fails the job if one cannot be
    /// stored. `on_snapshot` is called at each, while nothing moves.
    pub fn take_while_running(&self, job: &Job, dead_letters: impl Fn() -> u64, on_snapshot: impl Fn()) {
        let mut interval = Interval::new();
        let mut epoch_start = Instant::now();
        let mut last_commit = Instant::now();
        let mut is_idle = false;
        while !job.wait(Duration::ZERO) && !is_idle {
            job.checkpoint(POLL, |epoch| {
                self.snapshot(dead_letters());
                on_snapshot();
                is_idle = epoch.admitted == 0;
                let age = epoch_start.elapsed();
                epoch_start = Instant::now();
                interval.after(&epoch, age)
            });
            match interval.extension(&job.epoch(), epoch_start.elapsed()) {
                Some(allowance) => job.reopen_intake(allowance),
                None if epoch_start.elapsed() > interval.length => job.close_intake(),
                None => {}
            }
            if (is_idle || last_commit.elapsed() > MIN_COMMIT_INTERVAL) && !job.wait(Duration::ZERO) {
                if let Err(error) = self.commit() {
                    self.has_failed.store(true, Relaxed);
                    return job.fail(error.to_string());
                }
                last_commit = Instant::now();
            }
        }
    }

    /// Takes the last checkpoint, and publishes the files of a finite run that has succeeded.
    pub fn finish(&self, ending: Ending, dead_letters: u64) -> Result<(), Error> {
        // A source that is still blocked in a read keeps all this alive, but must not keep the next run out.
        let _lease = self.lease.lock().take();
        let has_failed = self.has_failed.load(Relaxed);
        match ending {
            Ending::Complete if has_failed => {
                Err(Error::new(ErrorKind::Other, "a checkpoint could not be stored"))
            }
            _ if has_failed => Ok(()),
            Ending::Stopped => self.commit(),
            Ending::Failed => {
                self.commit()?;
                let header = self.header(Phase::Failed, self.saved_dead_letters.load(Relaxed));
                self.checkpoint.write(vec![header.to_edit()?])
            }
            Ending::Complete if self.is_unbounded => {
                self.snapshot(0);
                self.commit()
            }
            Ending::Complete => self.commit_and_publish(dead_letters),
        }
    }

    fn commit_and_publish(&self, dead_letters: u64) -> Result<(), Error> {
        self.snapshot(0);
        let mut header = self.header(Phase::Publishing, dead_letters);
        for mut publication in self.state.take_publications() {
            if let Some(length) = &mut publication.append_at {
                *length = publication.to.metadata().map_or(0, |metadata| metadata.len());
            }
            self.uncommitted.lock().files.push(publication.from.clone());
            header.publications.push(publication.into());
        }
        self.uncommitted.lock().edits.push(header.to_edit()?);
        self.commit()?;
        publish(&self.checkpoint, header, Publication::perform)
    }

    fn header(&self, phase: Phase, dead_letters: u64) -> Header {
        Header { phase, dead_letters: self.header.dead_letters + dead_letters, ..self.header.clone() }
    }

    fn snapshot(&self, dead_letters: u64) {
        let PendingChanges { mut edits, files, after_commit } = self.state.take_pending();
        if !edits.is_empty() && dead_letters > 0 {
            edits.extend(self.header(Phase::Running, dead_letters).to_edit());
            self.saved_dead_letters.store(dead_letters, Relaxed);
        }
        let mut uncommitted = self.uncommitted.lock();
        uncommitted.edits.extend(edits);
        uncommitted.files.extend(files);
        uncommitted.after_commit.extend(after_commit);
    }

    fn commit(&self) -> Result<(), Error> {
        let PendingChanges { edits, mut files, after_commit } = std::mem::take(&mut *self.uncommitted.lock());
        files.sort();
        files.dedup();
        for path in files {
            // One that has been moved away, as by a rotation, is no longer this run's concern.
            let Ok(file) = File::open(&path) else { continue };
            file.sync_data().map_err(|error| {
                Error::new(ErrorKind::Io, format!("{}: cannot be written: {error}", path.display()))
            })?;
        }
        if !edits.is_empty() {
            self.checkpoint.write(edits)?;
        }
        for action in after_commit {
            action();
        }
        Ok(())
    }
}

/// Publishes the files in `header`, and then keeps only the state that outlasts a run.
pub(super) fn publish(
    checkpoint: &Checkpoint,
    mut header: Header,
    move_file: fn(&Publication) -> std::io::Result<()>,
) -> Result<(), Error> {
    for publication in std::mem::take(&mut header.publications) {
        move_file(&publication.into()).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
    }
    header.phase = Phase::Finished;
    let mut edits = vec![header.to_edit()?];
    let ended =
        step_keys(checkpoint)?.filter(|(namespace, _)| header.owner(namespace).kind != StateKind::Keys);
    edits.extend(ended.map(|(namespace, key)| (namespace.into(), key, None)));
    checkpoint.write(edits)
}
