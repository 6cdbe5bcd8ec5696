//! Takes checkpoints while the job runs, and the last one when it has ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_component::Logger;
use flyball_component::buffer::RunFolder;
use flyball_component::state::{PendingChanges, Publication, RunState, StateKind};
use flyball_engine::{Job, Passage};
use flyball_store::{Checkpoint, Error, ErrorKind, Lease};
use parking_lot::Mutex;

use super::schedule::{Decision, Demand, Schedule};
use super::stored::{self, Header, Phase, step_keys};

/// How often it looks whether a barrier keeps messages waiting.
const POLL: Duration = Duration::from_millis(50);
const FIRST_WARNING: Duration = Duration::from_secs(30);
const WARNING_INTERVAL: Duration = Duration::from_secs(600);
/// How long its thread stays when nothing happens.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);

/// The checkpoints of one run of a flow.
pub(crate) struct Checkpoints {
    state: Arc<RunState>,
    checkpoint: Checkpoint,
    buffers: RunFolder,
    /// As it was when the run started.
    header: Header,
    lease: Mutex<Option<Lease>>,
    is_unbounded: bool,
    schedule: Mutex<Schedule>,
    /// The barrier of the last checkpoint.
    committed: AtomicU64,
    letter_counts: LetterCounts,
    /// The dead letters of this run up to its last checkpoint. Later ones come again in the run that goes on from there.
    saved_dead_letters: AtomicU64,
    /// Once a commit has failed, later changes would have a gap before them.
    has_failed: AtomicBool,
}

/// For each barrier that has passed the dead letter file and has no checkpoint yet, the letters before it.
pub(crate) type LetterCounts = Arc<Mutex<BTreeMap<u64, u64>>>;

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
        buffers: RunFolder,
        header: Header,
        lease: Lease,
        is_unbounded: bool,
        letter_counts: LetterCounts,
    ) -> Self {
        Self {
            state,
            checkpoint,
            buffers,
            header,
            lease: Mutex::new(Some(lease)),
            is_unbounded,
            schedule: Mutex::new(Schedule::new(Instant::now())),
            committed: 0.into(),
            letter_counts,
            saved_dead_letters: 0.into(),
            has_failed: false.into(),
        }
    }

    /// Whether they are taken while the job runs, and not only at its end.
    pub fn is_periodic(&self) -> bool {
        self.state.is_periodic()
    }

    /// Those of the runs that this one goes on from.
    pub fn earlier_dead_letters(&self) -> u64 {
        self.header.dead_letters
    }

    /// Whether anything has happened that no checkpoint has yet.
    pub fn is_behind(&self, job: &Job) -> bool {
        self.state.has_pending() || self.schedule.lock().is_behind(&job.barrier_status())
    }

    /// Returns when the job is over, or has been idle for a while. Fails the job if a checkpoint cannot be stored.
    pub fn take_while_running(&self, job: &Job, log: &Logger) {
        let mut warn_at = Instant::now() + FIRST_WARNING;
        let mut last_busy = Instant::now();
        while !job.wait(Duration::ZERO) {
            let status = job.barrier_status();
            let demand =
                Demand { has_changes: self.state.has_pending(), interval: self.state.wanted_interval() };
            let decision = self.schedule.lock().decide(&status, demand, Instant::now());
            match decision {
                Decision::Start => {
                    self.state.begin_barrier(status.started + 1);
                    if job.start_barrier().is_none() {
                        return;
                    }
                }
                Decision::Cancel => job.cancel_barriers(),
                Decision::Wait(_) | Decision::Idle => {}
            }
            if status.completed > self.committed.load(Relaxed) {
                if let Err(error) = self.commit_barrier(status.completed) {
                    self.has_failed.store(true, Relaxed);
                    return job.fail(error.to_string());
                }
                warn_at = Instant::now() + FIRST_WARNING;
                continue;
            }
            if Instant::now() > warn_at
                && let Some(step) = job.barrier_blocker()
            {
                warn_at = Instant::now() + WARNING_INTERVAL;
                log.named(&step).warn(format_args!(
                    "no checkpoint has got past this step for {FIRST_WARNING:?}, so a crash would repeat all since; a `buffer` on it lets them pass"
                ));
            }
            match decision {
                Decision::Idle if last_busy.elapsed() > IDLE_TIMEOUT => return,
                Decision::Idle => self.state.wait_for_news(POLL),
                Decision::Wait(time) => {
                    self.state.wait_for_news(time.min(POLL));
                    last_busy = Instant::now();
                }
                Decision::Start | Decision::Cancel => last_busy = Instant::now(),
            }
        }
    }

    /// Takes the last checkpoint, and publishes the files of a finite run that has succeeded.
    pub fn finish(&self, job: &Job, ending: Ending, dead_letters: u64) -> Result<(), Error> {
        // A source that is still blocked in a read keeps all this alive, but must not keep the next run out.
        let _lease = self.lease.lock().take();
        let has_failed = self.has_failed.load(Relaxed);
        match ending {
            Ending::Complete if has_failed => {
                Err(Error::new(ErrorKind::Other, "a checkpoint could not be stored"))
            }
            _ if has_failed => Ok(()),
            Ending::Stopped => self.commit_barrier(job.barrier_status().completed),
            Ending::Failed => {
                self.commit_barrier(job.barrier_status().completed)?;
                let header = self.header(Phase::Failed, self.saved_dead_letters.load(Relaxed));
                self.checkpoint.write(vec![header.to_edit()?])
            }
            Ending::Complete if self.is_unbounded => self.commit(self.last_changes()),
            Ending::Complete => self.commit_and_publish(dead_letters),
        }
    }

    fn last_changes(&self) -> PendingChanges {
        self.state.begin_barrier(Passage::END);
        self.state.take_changes(Passage::END)
    }

    fn commit_and_publish(&self, dead_letters: u64) -> Result<(), Error> {
        let mut changes = self.last_changes();
        let mut header = self.header(Phase::Publishing, dead_letters);
        for mut publication in self.state.take_publications() {
            if let Some(length) = &mut publication.append_at {
                *length = publication.to.metadata().map_or(0, |metadata| metadata.len());
            }
            self.state.note_written(&publication.from);
            header.publications.push(publication.into());
        }
        changes.edits.push(header.to_edit()?);
        self.commit(changes)?;
        publish(&self.checkpoint, &self.buffers, header, Publication::perform)
    }

    fn header(&self, phase: Phase, dead_letters: u64) -> Header {
        Header { phase, dead_letters: self.header.dead_letters + dead_letters, ..self.header.clone() }
    }

    /// Stores the checkpoint of a barrier that has passed all steps.
    pub fn commit_barrier(&self, barrier: u64) -> Result<(), Error> {
        self.committed.store(barrier, Relaxed);
        let mut changes = self.state.take_changes(barrier);
        let counted = self.letter_counts.lock().extract_if(..=barrier, |_, _| true).last();
        if let Some((_, letters)) = counted
            && self.saved_dead_letters.swap(letters, Relaxed) != letters
        {
            changes.edits.push(self.header(Phase::Running, letters).to_edit()?);
        }
        self.commit(changes)
    }

    fn commit(
        &self,
        PendingChanges { edits, values, spent_files, after_commit }: PendingChanges,
    ) -> Result<(), Error> {
        self.state.sync(&spent_files).map_err(|reason| Error::new(ErrorKind::Io, reason))?;
        if !edits.is_empty() || !values.is_empty() {
            self.checkpoint.write_with(edits, values)?;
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
    buffers: &RunFolder,
    mut header: Header,
    move_file: fn(&Publication) -> std::io::Result<()>,
) -> Result<(), Error> {
    for publication in std::mem::take(&mut header.publications) {
        move_file(&publication.into()).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
    }
    if header.steps.values().any(|owner| owner.kind == StateKind::Buffer) {
        stored::read(checkpoint)?.1.values().for_each(|rows| buffers.remove_log(rows));
    }
    header.phase = Phase::Finished;
    let mut edits = vec![header.to_edit()?];
    let ended =
        step_keys(checkpoint)?.filter(|(namespace, _)| header.owner(namespace).kind != StateKind::Keys);
    edits.extend(ended.map(|(namespace, key)| (namespace.into(), key, None)));
    checkpoint.write(edits)
}
