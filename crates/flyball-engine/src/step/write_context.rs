//! What the engine offers a [`BatchWriter`](crate::BatchWriter) for one batch: its turn, its limit, and tuning.
//!
//! A batch may be made ready while the one before is being written. Turns keep the writes in order.

use std::sync::OnceLock;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::StepTuning;
use crate::change::{Change, Setting};
use crate::error::JobError;
use crate::message::Message;

/// Serves one call of [`write_batch`](crate::BatchWriter::write_batch).
pub struct WriteContext<'a> {
    pub(crate) tuning: StepTuning,
    /// None if no other batch can be in progress.
    pub(crate) turn: Option<Turn<'a>>,
    pub(crate) turn_came: OnceLock<Instant>,
    pub(crate) is_job_stopped: &'a (dyn Fn() -> bool + Sync),
    pub(crate) has_error_reader: bool,
}

/// Which of a stage's batches may write.
#[derive(Default)]
pub(crate) struct Turns {
    state: Mutex<TurnState>,
    changed: Condvar,
}

#[derive(Default)]
struct TurnState {
    current: u64,
    /// Whether a batch has ended the job, so that no later one may write.
    is_closed: bool,
}

/// The turn of one batch. Unless the batch [is done](Self::finish), dropping it ends all later turns.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    number: u64,
    is_done: bool,
}

impl WriteContext<'_> {
    /// How many writes may be in flight now, counting those that wait to be retried.
    ///
    /// It is 1 by default, `concurrency: N` fixes it, and `concurrency: auto` tunes it. It is never above
    /// [`max_in_flight`](crate::BatchWriter::max_in_flight).
    pub fn limit(&self) -> usize {
        self.tuning.step.limit().get()
    }

    /// What hears of each attempt at a write.
    pub fn tuning(&self) -> &StepTuning {
        &self.tuning
    }

    /// Says whether writes wait that only the limit holds back. A tuned limit rises only while they do.
    pub fn set_backlog(&self, is_waiting: bool) {
        self.tuning.tune(|tuner| tuner.set_backlog(is_waiting, self.tuning.now()));
    }

    /// Tells the operator that the writer has changed the size of its writes.
    pub fn report_batch_size(&self, from: usize, to: usize, reason: &str) {
        let name = self.tuning.step.name.to_string();
        self.tuning.runtime.record(Change {
            name,
            setting: Setting::BatchSize,
            from,
            to,
            reason: reason.into(),
        });
    }

    /// Blocks until the batch before has passed its turn on. Nothing may be written before this, or if it fails.
    pub fn wait_for_turn(&self) -> Result<(), JobError> {
        let Some(turn) = &self.turn else { return Ok(()) };
        if !turn.wait() {
            return Err(JobError::Cancelled);
        }
        self.turn_came.get_or_init(|| self.tuning.now());
        self.check_running()
    }

    /// Fails if the job has been stopped, after which no write may begin.
    pub fn check_running(&self) -> Result<(), JobError> {
        if (self.is_job_stopped)() { Err(JobError::Cancelled) } else { Ok(()) }
    }

    /// Whether a failure of `message` is sure to end the job, so that the messages after it are not to be written.
    pub fn failure_ends_job(&self, message: &Message) -> bool {
        !self.has_error_reader && message.group_link.is_none()
    }

    /// Lets the next batch write, before this one's messages have been passed on.
    pub fn pass_turn(&self) {
        if let Some(turn) = &self.turn {
            turn.pass();
        }
    }
}

impl Turns {
    /// The turn of the stage's batch with this `number`, from 0.
    pub fn take(&self, number: u64) -> Turn<'_> {
        Turn { turns: self, number, is_done: false }
    }
}

impl Turn<'_> {
    /// Passes it on, for a batch after which the job goes on.
    pub fn finish(mut self) {
        self.is_done = self.wait();
        self.pass();
    }

    /// False if it will never come.
    fn wait(&self) -> bool {
        let mut state = self.turns.state.lock();
        self.turns.changed.wait_while(&mut state, |state| state.current < self.number && !state.is_closed);
        !state.is_closed
    }

    fn pass(&self) {
        let mut state = self.turns.state.lock();
        state.current = state.current.max(self.number + 1);
        self.turns.changed.notify_all();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.is_done {
            self.turns.state.lock().is_closed = true;
            self.turns.changed.notify_all();
        }
    }
}
