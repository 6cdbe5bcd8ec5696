//! Routes what one assignment makes: to the inline stages that it has yet to invoke, or to other chains.
//!
//! Pending work is a stack, so that messages go all the way through a chain while they are in the cache.

use std::time::Instant;

use crate::error::JobError;
use crate::message::{Batch, OperatorOutput};
use crate::scheduler::{Outcome, Output, QueuedBatch, Ticket};
use crate::stage::{ExecutorId, Stage, StageId};

pub(super) struct Router<'a> {
    pub stages: &'a [Stage],
    /// The stage whose queue the assignment came from.
    pub head: StageId,
    /// The last is next.
    pub pending: Vec<(StageId, Batch)>,
    /// What `outgoing` weighs.
    pub output_bytes: usize,
    /// The latest reading of the clock.
    pub now: Instant,
    outgoing: Vec<QueuedBatch>,
    output_executor: ExecutorId,
    error: Option<JobError>,
}

impl<'a> Router<'a> {
    pub fn new(stages: &'a [Stage], ticket: &Ticket, now: Instant) -> Self {
        Self {
            stages,
            head: ticket.stage,
            pending: Vec::new(),
            output_bytes: 0,
            now,
            outgoing: Vec::new(),
            output_executor: ticket.output_executor,
            error: None,
        }
    }

    pub fn head_stage(&self) -> &'a Stage {
        &self.stages[self.head]
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// Makes `batches` the next work, in their order.
    pub fn push_input(&mut self, batches: Vec<QueuedBatch>) {
        self.pending.extend(batches.into_iter().rev().map(|queued| (queued.to, queued.batch)));
    }

    /// Counts `messages` as done by the head stage, in the time from the last reading of the clock until `now`.
    pub fn record_progress(&mut self, messages: usize, now: Instant) {
        self.head_stage().step.record_done(messages, self.now, now);
        self.now = now;
    }

    pub fn send(&mut self, to: StageId, batch: Batch) {
        if self.stages[to].is_inline() {
            self.pending.push((to, batch));
            return;
        }
        let bytes = batch.weigh();
        self.output_bytes += bytes;
        let queued = QueuedBatch {
            to,
            batch,
            bytes,
            upstream_executor: self.output_executor,
            queued_at: Some(self.now),
        };
        let separate = match self.outgoing.iter_mut().rfind(|earlier| earlier.to == to) {
            Some(earlier) => earlier.try_append(queued),
            None => Some(queued),
        };
        if let Some(queued) = separate {
            self.outgoing.push(queued);
        }
    }

    /// Sends on what an invocation of `stage` made of `input`, and keeps the rest of `input` for later.
    pub fn route(&mut self, stage: StageId, input: Batch, output: OperatorOutput) {
        let later_work = self.pending.len();
        for (messages, readers) in output.by_port.into_iter().zip(&self.stages[stage].readers) {
            if !messages.is_empty()
                && let Some((&last, others)) = readers.split_last()
            {
                for &reader in others {
                    self.send(reader, input.derive(messages.clone()));
                }
                self.send(last, input.derive(messages));
            }
        }
        if output.error.is_some() {
            // Only the messages ahead of the error go on. The others are dropped unsettled.
            self.error = output.error;
            self.pending.drain(..later_work);
        } else {
            self.keep_rest(later_work, stage, input);
        }
    }

    /// Puts what is left of `input` at `index` of the pending work, or settles it if nothing is.
    pub fn keep_rest(&mut self, index: usize, stage: StageId, input: Batch) {
        if input.messages.is_empty() {
            input.settle();
        } else {
            self.pending.insert(index, (stage, input));
        }
    }

    pub fn into_outcome(mut self) -> Outcome {
        // Heads go last: one that found its join's queue full would block the parts that the join waits for.
        self.outgoing.sort_by_key(|queued| self.stages[queued.to].awaits_groups);
        for queued in &self.outgoing {
            self.stages[queued.to].step.enqueue(queued.batch.len(), self.now);
        }
        let mut outputs: Vec<_> = self.outgoing.into_iter().map(Output::Batch).collect();
        if let Some(error) = self.error {
            outputs.push(Output::Error(error));
        }
        let in_order = self.pending.into_iter().rev();
        let unfinished =
            in_order.map(|(to, batch)| QueuedBatch::unmetered(to, batch, self.output_executor)).collect();
        Outcome { outputs, unfinished, ..Outcome::default() }
    }
}
