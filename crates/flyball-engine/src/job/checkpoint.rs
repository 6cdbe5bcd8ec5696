//! Checkpoints: the intake closes, the job drains, and its steps save their state while nothing moves.

use std::time::Duration;

use super::Job;
use crate::error::JobError;
use crate::scheduler::{Epoch, Scheduler};
use crate::stage::{Action, SinkWriter, with_inner_stages};

impl Job {
    /// Makes the sources wait for a checkpoint, though their allowance is not used up.
    pub fn close_intake(&self) {
        self.runner.update(|scheduler| scheduler.intake.close());
    }

    /// Gives up on this checkpoint for now, and lets `allowance` more messages in.
    pub fn reopen_intake(&self, allowance: usize) {
        self.runner.update(|scheduler| scheduler.intake.reopen(allowance));
        self.runner.state_changed.notify_all();
    }

    /// The time since the last checkpoint, so far.
    pub fn epoch(&self) -> Epoch {
        self.runner.scheduler.lock().intake.epoch()
    }

    /// Waits at most `timeout` for the job to drain behind its closed intake. If it does, the stateful operators and
    /// the writers save their state, and `then` is called while nothing moves. It gives the next allowance.
    pub fn checkpoint(&self, timeout: Duration, then: impl FnOnce(Epoch) -> usize) {
        let Some(epoch) = self.freeze_when_drained(timeout) else { return };
        match self.save_steps() {
            Ok(()) => {
                let allowance = then(epoch);
                self.runner.update(|scheduler| scheduler.begin_epoch(allowance));
            }
            Err(error) => self.runner.update(|scheduler| {
                scheduler.begin_epoch(1);
                scheduler.abandon(error);
            }),
        }
        self.runner.state_changed.notify_all();
    }

    /// Gives the epoch that ends here, or none if the job has not drained in time.
    fn freeze_when_drained(&self, timeout: Duration) -> Option<Epoch> {
        let is_drained = |scheduler: &Scheduler| {
            scheduler.intake.is_closed() && scheduler.is_quiescent() && scheduler.is_running_normally()
        };
        let must_wait = |scheduler: &mut Scheduler| !is_drained(scheduler) && !scheduler.is_over();
        let mut scheduler = self.runner.scheduler.lock();
        self.runner.state_changed.wait_while_for(&mut scheduler, must_wait, timeout);
        if !is_drained(&scheduler) {
            return None;
        }
        scheduler.intake.is_frozen = true;
        Some(scheduler.intake.epoch())
    }

    fn save_steps(&self) -> Result<(), JobError> {
        self.save_stateful_operators();
        for stage in with_inner_stages(&self.runner.stages) {
            if let Action::Write { writer, .. } = &stage.action
                && let Some(writer) = writer.lock().as_mut().and_then(SinkWriter::as_stream)
            {
                writer.checkpoint()?;
            }
        }
        Ok(())
    }

    pub(super) fn save_stateful_operators(&self) {
        for stage in with_inner_stages(&self.runner.stages) {
            if let Action::Stateful { operator, .. } = &stage.action {
                operator.lock().checkpoint();
            }
        }
    }
}
