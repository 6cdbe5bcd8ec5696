//! The scheduler, which decides what runs next.
//!
//! It owns no thread, clock or I/O: events go in and assignments come out.

mod assignment;
mod chain;
mod intake;
mod load;
mod queue;
mod reorder;
mod shutdown;

use flyball_json::Value;

use crate::error::JobError;
use crate::message::{MAX_GATHERED_BYTES, gathered_too_much};
use crate::stage::{Action, Placement, Stage, StageId};
pub(crate) use assignment::{Assignment, Operation, Outcome, Output, Ticket};
use chain::OperatorChain;
pub use intake::Epoch;
use intake::Intake;
pub(crate) use queue::QueuedBatch;
pub use shutdown::StopKind;

pub(crate) struct Scheduler {
    /// In the order of their stages.
    chains: Vec<OperatorChain>,
    /// Why the job has failed, and at which stage.
    error: Option<(StageId, JobError)>,
    /// Set when the job is told to stop.
    stop: Option<StopKind>,
    /// The results of a scope run.
    gathered: Vec<Value>,
    gathered_bytes: usize,
    /// How many assignments have done something.
    pub activity: u64,
    pub intake: Intake,
    /// Whether a message that had entered was dropped because the job was told to stop.
    pub has_dropped: bool,
}

/// How much of a batch its receiver has taken.
enum Delivery {
    Complete,
    Partial { rest: QueuedBatch },
    Refused(QueuedBatch),
}

impl Scheduler {
    pub fn new(stages: &[Stage]) -> Self {
        let mut chains = Vec::new();
        for (id, stage) in stages.iter().enumerate() {
            if let Placement::Queued(config) = stage.placement {
                chains.push(OperatorChain::new(id, config, stages));
            }
        }
        let receivers: Vec<_> = chains.iter().flat_map(|chain| &chain.downstream).copied().collect();
        let mut scheduler = Self {
            chains,
            error: None,
            stop: None,
            gathered: Vec::new(),
            gathered_bytes: 0,
            activity: 0,
            intake: Intake::open(usize::MAX),
            has_dropped: false,
        };
        for receiver in receivers {
            scheduler.chain(receiver).open_inputs += 1;
        }
        scheduler
    }

    /// Gives a scope run its only input.
    pub fn push_input(&mut self, input: QueuedBatch) {
        self.chains[0].queue.push(input);
    }

    /// The results of a scope run.
    pub fn take_gathered(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.gathered)
    }

    /// Has a stateful operator asked for what it can release.
    pub fn mark_due(&mut self, stage: StageId) {
        self.chain(stage).is_due = true;
    }

    /// Takes in the outcome of an assignment.
    pub fn finish(&mut self, ticket: &Ticket, mut outcome: Outcome, stages: &[Stage]) {
        let would_repeat = stages[ticket.stage].action.is_async() && !outcome.unfinished.is_empty();
        if would_repeat && self.stop.is_some() {
            outcome.unfinished.clear();
            self.record_drop();
        }
        let chain = self.chain(ticket.stage);
        chain.reorder.finish(&ticket.position, outcome.outputs, outcome.unfinished, &mut chain.outbox);
        chain.idle_since = outcome.idle_since;
        chain.is_pulling = false;
        if outcome.idle_since.is_none() {
            self.activity += 1;
        } else if !self.intake.is_closed() {
            self.end_sources_if_idle(stages);
        }
    }

    /// Moves all that can move, and gives out all that can start.
    pub fn advance(&mut self, stages: &[Stage]) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        if self.intake.is_frozen {
            return assignments;
        }
        loop {
            let mut has_moved = false;
            // Downstream first: finishing old messages comes before starting new ones.
            for index in (0..self.chains.len()).rev() {
                has_moved |= self.flush_outbox(index, stages);
                let may_admit = self.may_admit(index, stages);
                let chain = &mut self.chains[index];
                while may_admit && let Some(assignment) = chain.admit(stages) {
                    assignments.push(assignment);
                }
                if !chain.has_ended() && chain.is_drained() {
                    chain.end();
                    has_moved = true;
                }
            }
            if !has_moved {
                return assignments;
            }
        }
    }

    pub fn is_over(&self) -> bool {
        self.chains.iter().all(OperatorChain::has_ended)
    }

    /// Whether no message is under way. Sources may be waiting for more.
    pub fn is_quiescent(&self) -> bool {
        self.chains.iter().all(OperatorChain::is_quiescent)
    }

    /// A shared source takes nothing from other processes while this job is behind.
    fn may_admit(&self, index: usize, stages: &[Stage]) -> bool {
        let chain = &self.chains[index];
        !stages[chain.head].is_shared_source
            || chain.reorder.has_unfinished()
            || self.backlogged_stage(stages).is_none()
    }

    /// Sends on as much of a chain's output as there is room for, and says whether anything has moved.
    fn flush_outbox(&mut self, index: usize, stages: &[Stage]) -> bool {
        let mut has_moved = false;
        while let Some(output) = self.chains[index].outbox.pop_front() {
            match output {
                Output::Batch(queued) => match self.deliver(queued, stages) {
                    Delivery::Complete => {}
                    Delivery::Partial { rest } => {
                        self.chains[index].outbox.push_front(Output::Batch(rest));
                        return true;
                    }
                    Delivery::Refused(queued) => {
                        self.chains[index].outbox.push_front(Output::Batch(queued));
                        return has_moved;
                    }
                },
                Output::End { to } => self.chain(to).open_inputs -= 1,
                Output::SourceExhausted => self.chains[index].open_inputs = 0,
                Output::Error(error) => self.fail_at(self.chains[index].head, error, stages),
            }
            has_moved = true;
        }
        has_moved
    }

    /// A chain that sheds or has ended drops the batch.
    fn deliver(&mut self, queued: QueuedBatch, stages: &[Stage]) -> Delivery {
        if matches!(stages[queued.to].action, Action::Gather) {
            self.gather(queued, stages);
            return Delivery::Complete;
        }
        let receiver = self.chain(queued.to);
        if receiver.is_shedding {
            self.record_drop();
            return Delivery::Complete;
        }
        if receiver.has_ended() {
            return Delivery::Complete;
        }
        if receiver.queue.is_full() {
            return Delivery::Refused(queued);
        }
        match receiver.queue.push(queued) {
            Some(rest) => Delivery::Partial { rest },
            None => Delivery::Complete,
        }
    }

    fn gather(&mut self, QueuedBatch { to, batch, bytes, .. }: QueuedBatch, stages: &[Stage]) {
        self.gathered_bytes += bytes;
        self.gathered.extend(batch.messages.iter().map(|message| message.value().clone()));
        batch.settle();
        if self.gathered_bytes > MAX_GATHERED_BYTES {
            let step = stages[to].step.name.to_string();
            let error =
                JobError::Unhandled { location: String::new(), step, error: gathered_too_much().into() };
            self.fail_at(to, error, stages);
        }
    }

    /// Ends the sources if nothing has happened since each was last idle, and nothing is in progress.
    fn end_sources_if_idle(&mut self, stages: &[Stage]) {
        let is_idle = |chain: &OperatorChain| {
            if !chain.outbox.is_empty() {
                false
            } else if stages[chain.head].action.is_pull() {
                chain.idle_since == Some(self.activity) || chain.has_ended()
            } else {
                chain.queue.is_empty() && chain.reorder.is_empty()
            }
        };
        if !self.chains.iter().all(is_idle) {
            return;
        }
        for chain in &mut self.chains {
            if stages[chain.head].action.is_pull() {
                chain.end();
            }
        }
    }

    fn chain(&mut self, head: StageId) -> &mut OperatorChain {
        let index = self.chains.binary_search_by_key(&head, |chain| chain.head);
        &mut self.chains[index.expect("output only goes to queued stages")]
    }
}
