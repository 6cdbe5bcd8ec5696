//! The ways that a job ends before its input does: by an error, by being told to stop, or by being cancelled.
//!
//! What is dropped is never acknowledged, and every threading model reports the same error.

use super::Scheduler;
use super::chain::OperatorChain;
use crate::error::JobError;
use crate::stage::{Action, Stage, StageId};

/// What it means for a job if it is told to stop before it has dealt with all of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    /// That is how it was meant to end, so its writers commit.
    Normal,
    /// It has failed.
    Early,
}

impl Scheduler {
    pub fn error(&self) -> Option<JobError> {
        self.error.as_ref().map(|(_, error)| error.clone())
    }

    /// Whether it runs and has dropped nothing. After an error or a stop, what is missing has not been done.
    pub fn is_running_normally(&self) -> bool {
        self.error.is_none() && self.stop.is_none() && !self.is_over()
    }

    /// Stops the job at `stage`. Messages that were ahead of the error still reach their writers, unless
    /// they would have to wait for it.
    pub(super) fn fail_at(&mut self, stage: StageId, error: JobError, stages: &[Stage]) {
        let is_reported = match &self.error {
            None => true,
            // An error further down concerns an earlier message.
            Some((known, _)) => stage > *known && !matches!(error, JobError::OutputClosed),
        };
        if is_reported {
            self.error = Some((stage, error));
        }
        self.review_all();
        for chain in &mut self.chains {
            let is_abandoned = match stages[chain.head].action {
                Action::Pull(..) | Action::Async(_) => true,
                Action::Write { .. } => chain.head == stage,
                _ => chain.head <= stage,
            };
            if is_abandoned {
                chain.abandon();
            }
        }
    }

    /// Ends the sources, and lets what is in progress or cannot be had again go through.
    pub fn stop_intake(&mut self, stop: StopKind, stages: &[Stage]) {
        self.stop = Some(stop);
        let mut has_unread = false;
        let mut has_shed = false;
        for chain in &mut self.chains {
            let stage = &stages[chain.head];
            match stage.action {
                Action::Pull(..) => {
                    has_unread |= chain.open_inputs > 0;
                    chain.open_inputs = 0;
                    // One that has a batch on its way in ends behind that.
                    if chain.is_pulling {
                        chain.end();
                    }
                }
                Action::Decode | Action::Async(_) if stage.may_shed => {
                    has_shed |= !chain.queue.is_empty();
                    chain.queue.clear();
                    chain.is_shedding = true;
                }
                _ => {}
            }
        }
        if has_shed {
            self.record_drop();
        } else if has_unread {
            self.fail_if_stopped_early();
        }
    }

    /// Sheds a message that has waited for its locks if the job has since stopped, and says whether it has.
    pub fn shed_if_stopped(&mut self, stage: StageId) -> bool {
        let chain = self.chain(stage);
        let is_shed = chain.is_shedding || chain.has_ended();
        if is_shed {
            self.record_drop();
        }
        is_shed
    }

    /// Drops everything, unless the job is over.
    pub fn abandon(&mut self, error: JobError) {
        if !self.is_over() {
            self.error.get_or_insert((StageId::MAX, error));
            self.chains.iter_mut().for_each(OperatorChain::abandon);
        }
    }

    pub(super) fn record_drop(&mut self) {
        self.has_dropped = true;
        self.fail_if_stopped_early();
    }

    fn fail_if_stopped_early(&mut self) {
        if self.stop == Some(StopKind::Early) {
            self.error.get_or_insert((0, JobError::Cancelled));
        }
    }
}
