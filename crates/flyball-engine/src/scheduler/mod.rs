//! The scheduler, which decides what runs next.
//!
//! It owns no thread, clock or I/O: events go in and assignments come out.

mod assignment;
mod barrier;
mod chain;
mod intake;
mod load;
mod queue;
mod reorder;
mod shutdown;
mod worklist;

use std::time::Instant;

use flyball_json::Value;

use crate::error::JobError;
use crate::message::{MAX_GATHERED_BYTES, gathered_too_much};
use crate::stage::{Action, Placement, Stage, StageId};
pub(crate) use assignment::{Assignment, Operation, Outcome, Output, Ticket};
pub use barrier::BarrierStatus;
use barrier::Barriers;
use chain::OperatorChain;
pub(crate) use queue::QueuedBatch;
pub use shutdown::StopKind;
use worklist::Worklist;

pub(crate) struct Scheduler {
    /// In the order of their stages.
    chains: Vec<OperatorChain>,
    worklist: Worklist,
    /// The chains that have been visited since their load was last measured.
    visited: Vec<usize>,
    /// The chains that any other can hold back.
    shared_sources: Vec<usize>,
    /// In a job with checkpoints, the chains that write to buffers, in which any other can make room.
    buffer_writers: Vec<usize>,
    is_intake_limited: bool,
    /// The chains before this one have ended.
    first_open: usize,
    /// When the load was last measured.
    measured_at: Option<Instant>,
    /// Why the job has failed, and at which stage.
    error: Option<(StageId, JobError)>,
    /// Set when the job is told to stop.
    stop: Option<StopKind>,
    /// The results of a scope run.
    gathered: Vec<Value>,
    gathered_bytes: usize,
    /// How many assignments have done something.
    pub activity: u64,
    /// How often a chain has been visited.
    pub visits: u64,
    barriers: Barriers,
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
        let links_of = |(sender, chain): (usize, &OperatorChain)| {
            Vec::from_iter(chain.downstream.iter().map(|&receiver| (sender, receiver)))
        };
        let links: Vec<_> = chains.iter().enumerate().flat_map(links_of).collect();
        let is_shared = |&index: &usize| stages[chains[index].head].is_shared_source;
        let mut scheduler = Self {
            worklist: Worklist::new(chains.len()),
            visited: Vec::new(),
            is_intake_limited: false,
            buffer_writers: Vec::new(),
            shared_sources: (0..chains.len()).filter(is_shared).collect(),
            first_open: 0,
            measured_at: None,
            chains,
            error: None,
            stop: None,
            gathered: Vec::new(),
            gathered_bytes: 0,
            activity: 0,
            visits: 0,
            barriers: Barriers::default(),
            has_dropped: false,
        };
        for (sender, receiver) in links {
            let sends_barriers = stages[scheduler.chains[sender].head].carries_barriers;
            let receiver = scheduler.chain(receiver);
            receiver.open_inputs += 1;
            receiver.barriers.senders.extend(sends_barriers.then_some(sender));
        }
        if !scheduler.shared_sources.is_empty() {
            scheduler.find_sources(stages);
        }
        scheduler
    }

    /// Gives a scope run its only input.
    pub fn push_input(&mut self, input: QueuedBatch) {
        self.chains[0].queue.push(input);
        self.worklist.add(0);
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
            self.record_drop(&stages[ticket.stage]);
        }
        let has_failed = outcome.outputs.iter().any(|output| matches!(output, Output::Error(_)));
        if let Some(offsets) = ticket.offsets.clone().filter(|_| !has_failed && !outcome.is_shed) {
            outcome.outputs.push(Output::Consumed(offsets));
        }
        let chain = self.chain(ticket.stage);
        chain.reorder.finish(&ticket.position, outcome.outputs, outcome.unfinished, &mut chain.outbox);
        chain.idle_since = outcome.idle_since;
        chain.is_pulling = false;
        if !chain.has_ended() {
            chain.has_saved_position = !outcome.is_position_unsaved;
        }
        // Nothing else is in progress during a snapshot.
        if std::mem::take(&mut chain.barriers.is_saving) {
            return;
        }
        if outcome.idle_since.is_none() {
            self.activity += 1;
        } else {
            self.end_sources_if_idle(stages);
        }
    }

    /// Moves all that can move, and gives out all that can start.
    pub fn advance(&mut self, stages: &[Stage]) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        self.wind_down(stages);
        // Downstream first: finishing old messages comes before starting new ones.
        while let Some(index) = self.worklist.pop() {
            let had_dropped = self.has_dropped;
            self.visit(index, stages, &mut assignments);
            if self.has_dropped != had_dropped {
                self.wind_down(stages);
            }
            for position in 0..self.buffer_writers.len() {
                self.update_supply(self.buffer_writers[position], stages);
            }
            if !self.shared_sources.contains(&index) {
                for &source in &self.shared_sources {
                    self.worklist.add(source);
                }
            }
        }
        while self.chains.get(self.first_open).is_some_and(OperatorChain::has_ended) {
            self.first_open += 1;
        }
        assignments
    }

    /// Has every chain visited, after a change that any may depend on, such as that of a concurrency limit.
    pub fn review_all(&mut self) {
        self.worklist.add_all();
    }

    fn visit(&mut self, index: usize, stages: &[Stage], assignments: &mut Vec<Assignment>) {
        self.flush_outbox(index, stages);
        self.admit_all(index, stages, assignments);
        while self.pass_barrier(index, stages, assignments) {
            self.admit_all(index, stages, assignments);
        }
        let chain = &mut self.chains[index];
        if !chain.has_ended() && chain.is_drained() {
            chain.end();
            self.worklist.add(index);
        }
        let stage = &stages[chain.head];
        if stage.action.is_pull() && (chain.has_ended() || chain.open_inputs == 0) {
            stage.buffer.iter().for_each(|link| link.backlog.end_reading());
        }
        if chain.has_ended() && !chain.has_saved_position {
            // It has been stopped where no later run could go on.
            self.record_drop(stage);
        }
        self.update_supply(index, stages);
        let chain = &self.chains[index];
        if !chain.is_full() || chain.is_shedding {
            self.wake_senders(index);
        }
        self.visited.push(index);
        self.visits += 1;
    }

    fn admit_all(&mut self, index: usize, stages: &[Stage], assignments: &mut Vec<Assignment>) {
        let may_admit = self.may_admit(index, stages);
        while may_admit && let Some(assignment) = self.chains[index].admit(stages) {
            let needs_no_input = matches!(assignment.operation, Operation::Release | Operation::Finish);
            self.barriers.changes += u64::from(needs_no_input);
            assignments.push(assignment);
        }
    }

    /// Has the chains that wait for room in this one try again.
    fn wake_senders(&mut self, index: usize) {
        while let Some(sender) = self.chains[index].blocked_senders.pop() {
            self.chains[sender].is_blocked = false;
            self.worklist.add(sender);
        }
    }

    pub fn is_over(&self) -> bool {
        self.chains[self.first_open..].iter().all(OperatorChain::has_ended)
            && !self.chains.iter().any(|chain| chain.barriers.is_saving)
    }

    /// Whether no message is under way. Sources may be waiting for more.
    pub fn is_quiescent(&self) -> bool {
        self.chains.iter().all(OperatorChain::is_quiescent)
    }

    /// Sends on as much of a chain's output as there is room for.
    fn flush_outbox(&mut self, index: usize, stages: &[Stage]) {
        while let Some(output) = self.chains[index].outbox.pop_front() {
            match output {
                Output::Batch(queued) => match self.deliver(index, queued, stages) {
                    Delivery::Complete => {}
                    Delivery::Partial { rest } => {
                        self.chains[index].outbox.push_front(Output::Batch(rest));
                        return self.worklist.add(index);
                    }
                    Delivery::Refused(queued) => {
                        self.wait_for_room(index, queued.to);
                        return self.chains[index].outbox.push_front(Output::Batch(queued));
                    }
                },
                Output::End { to } => self.chain(to).open_inputs -= 1,
                Output::SourceExhausted => self.chains[index].open_inputs = 0,
                Output::Barrier(barrier) => self.send_barrier(index, barrier, stages),
                Output::Consumed(offsets) => {
                    let link = stages[self.chains[index].head].buffer.as_ref();
                    link.expect("only a buffered step has offsets").backlog.consume(offsets);
                }
                Output::Error(error) => self.fail_at(self.chains[index].head, error, stages),
            }
        }
    }

    fn wait_for_room(&mut self, sender: usize, receiver: StageId) {
        if !self.chains[sender].is_blocked {
            self.chains[sender].is_blocked = true;
            let receiver = self.index_of(receiver);
            self.chains[receiver].blocked_senders.push(sender);
        }
    }

    /// A chain that sheds or has ended drops the batch.
    fn deliver(&mut self, sender: usize, queued: QueuedBatch, stages: &[Stage]) -> Delivery {
        if matches!(stages[queued.to].action, Action::Gather) {
            self.gather(queued, stages);
            return Delivery::Complete;
        }
        let index = self.index_of(queued.to);
        let barriers_ahead = self.barriers_ahead(sender, index, stages);
        let receiver = &mut self.chains[index];
        if receiver.is_shedding {
            self.record_drop(&stages[queued.to]);
            return Delivery::Complete;
        }
        if receiver.has_ended() {
            return Delivery::Complete;
        }
        let (is_full, queue) = match barriers_ahead {
            0 => (receiver.is_full(), &mut receiver.queue),
            _ => (receiver.barriers.is_full(), &mut receiver.barriers.behind[barriers_ahead - 1]),
        };
        if is_full {
            return Delivery::Refused(queued);
        }
        self.worklist.add(index);
        match queue.push(queued) {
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
            let stage = &stages[chain.head];
            if !chain.outbox.is_empty() {
                false
            } else if !stage.action.is_pull() {
                chain.waiting() == 0 && chain.reorder.is_empty()
            } else if let Some(link) = &stage.buffer {
                chain.is_quiescent() && link.backlog.is_empty()
            } else {
                chain.idle_since == Some(self.activity) || chain.has_ended()
            }
        };
        if !self.chains.iter().all(is_idle) {
            return;
        }
        self.review_all();
        for chain in &mut self.chains {
            // A buffer ends with the steps before it.
            if stages[chain.head].action.is_pull() && stages[chain.head].buffer.is_none() {
                chain.end();
            }
        }
    }

    /// The chain, to be changed. It is visited afterwards.
    fn chain(&mut self, head: StageId) -> &mut OperatorChain {
        let index = self.index_of(head);
        self.worklist.add(index);
        &mut self.chains[index]
    }

    fn index_of(&self, head: StageId) -> usize {
        self.chains
            .binary_search_by_key(&head, |chain| chain.head)
            .expect("output only goes to queued stages")
    }
}
