//! What the scheduler gives out, and what it gets back.
//!
//! Each assignment has one outcome, which comes back with its ticket.

use std::ops::Range;

use super::QueuedBatch;
use super::reorder::Position;
use crate::error::JobError;
use crate::stage::{ExecutorId, StageId};

/// A piece of work that has been admitted.
pub(crate) struct Assignment {
    pub ticket: Ticket,
    pub operation: Operation,
}

pub(crate) enum Operation {
    /// Ask a source for more.
    Pull,
    /// Run these batches, of which there is at least one.
    Process(Vec<QueuedBatch>),
    /// Ask a stateful operator for what has come due.
    Release,
    /// Tell a writer or a stateful operator that its input has ended.
    Finish,
    /// Have a step save its state for this barrier.
    Snapshot(u64),
}

/// Identifies an assignment, and says where it runs.
#[derive(Clone)]
pub(crate) struct Ticket {
    /// The queued stage at the head of its chain.
    pub stage: StageId,
    pub(super) position: Position,
    /// How many assignments its chain has had before it.
    pub number: u64,
    pub executor: ExecutorId,
    /// The [`QueuedBatch::upstream_executor`] of its output.
    pub output_executor: ExecutorId,
    /// Those of its messages in their buffer, if that is to hear when they have left the chain.
    pub(super) offsets: Option<Range<u64>>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub outputs: Vec<Output>,
    /// Work that is left for other assignments, in order.
    pub unfinished: Vec<QueuedBatch>,
    /// For a source that was idle, the [`Scheduler::activity`](super::Scheduler::activity) before it was asked.
    pub idle_since: Option<u64>,
    /// For a source, whether it has yet to save its position behind these outputs.
    pub is_position_unsaved: bool,
    /// Whether its message was dropped, because the job was told to stop.
    pub is_shed: bool,
}

/// What leaves a chain. Signals stay in order with the messages.
pub(crate) enum Output {
    Batch(QueuedBatch),
    /// The sender has nothing more for this chain.
    End {
        to: StageId,
    },
    /// The source has nothing more.
    SourceExhausted,
    /// All that came before this barrier has left.
    Barrier(u64),
    /// All that came of the messages at these offsets of the chain's buffer has left.
    Consumed(Range<u64>),
    /// The job fails here.
    Error(JobError),
}

impl Assignment {
    /// False for what an earlier assignment has left for the inline stages, which was admitted long ago.
    pub fn is_for_head_stage(&self) -> bool {
        match &self.operation {
            Operation::Process(batches) => batches[0].to == self.ticket.stage,
            _ => true,
        }
    }
}

impl Output {
    pub(super) fn weight(&self) -> usize {
        if let Self::Batch(queued) = self { queued.weight() } else { 0 }
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self { outputs: vec![output], ..Self::default() }
    }
}

impl From<JobError> for Outcome {
    fn from(error: JobError) -> Self {
        Output::Error(error).into()
    }
}
