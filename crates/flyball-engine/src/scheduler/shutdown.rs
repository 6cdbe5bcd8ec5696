//! The ways that a job ends before its input does: by an error, by being told to stop, or by being cancelled.
//!
//! What is dropped is never acknowledged, and every threading model reports the same error.

use super::Scheduler;
use super::chain::OperatorChain;
use crate::error::JobError;
use crate::stage::{Action, Stage, StageId};
use crate::step::BufferStop;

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
        self.cancel_barriers();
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
        self.stop_sources(stages);
        for index in 0..self.chains.len() {
            let chain = &mut self.chains[index];
            let stage = &stages[chain.head];
            if matches!(stage.action, Action::Decode | Action::Async(_)) && stage.may_shed {
                let has_shed = chain.waiting() > 0;
                chain.clear_input();
                chain.is_shedding = true;
                if has_shed {
                    self.record_drop(stage);
                }
            }
        }
    }

    /// Has no more read, but from the buffers that are to be drained.
    pub fn stop_sources(&mut self, stages: &[Stage]) {
        let may_drain = self.stop != Some(StopKind::Early);
        for index in 0..self.chains.len() {
            let stage = &stages[self.chains[index].head];
            if stage.action.is_pull() && !(may_drain && stage.buffer_stop() > Some(BufferStop::Keep)) {
                self.stop_source(index);
            }
        }
    }

    fn stop_source(&mut self, index: usize) {
        let chain = &mut self.chains[index];
        let has_unread = chain.open_inputs > 0;
        chain.open_inputs = 0;
        // One that has a batch on its way in ends behind that.
        if chain.is_pulling {
            chain.end();
        }
        self.worklist.add(index);
        if has_unread {
            self.fail_if_stopped_early();
        }
    }

    /// After a stop, gives up on the messages that buffers keep for the next run, also on those in a call or a write.
    pub fn leave_buffered(&mut self, stages: &[Stage]) {
        for index in 0..self.chains.len() {
            let chain = &mut self.chains[index];
            let stage = &stages[chain.head];
            let must_drain = |stop| stop == BufferStop::Drain && self.stop == Some(StopKind::Normal);
            if chain.has_ended() || stage.buffer_stop().is_none_or(must_drain) {
                continue;
            }
            if stage.action.is_pull() {
                self.stop_source(index);
            } else if stage.action.may_get_stuck() && !chain.is_quiescent() {
                chain.end();
                self.record_drop(stage);
            }
        }
    }

    /// Ends what would wait for a checkpoint that cannot come.
    pub(super) fn wind_down(&mut self, stages: &[Stage]) {
        self.cancel_barriers_if_useless();
        if !self.has_dropped {
            return;
        }
        for index in 0..self.chains.len() {
            let chain = &self.chains[index];
            let stage = &stages[chain.head];
            if stage.action.is_pull()
                && chain.open_inputs > 0
                && stage.buffer_stop() == Some(BufferStop::TryToDrain)
            {
                self.stop_source(index);
            }
        }
    }

    /// Sheds a message that has waited for its locks if the job has since stopped, and says whether it has.
    pub fn shed_if_stopped(&mut self, stage: StageId, stages: &[Stage]) -> bool {
        let chain = self.chain(stage);
        let is_shed = chain.is_shedding || chain.has_ended();
        if is_shed {
            self.record_drop(&stages[stage]);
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

    pub(super) fn record_drop(&mut self, stage: &Stage) {
        self.has_dropped |= !stage.is_covered_by_buffer() || stage.buffer_stop() == Some(BufferStop::Drain);
        self.fail_if_stopped_early();
    }

    fn fail_if_stopped_early(&mut self) {
        if self.stop == Some(StopKind::Early) {
            self.error.get_or_insert((0, JobError::Cancelled));
        }
    }
}
