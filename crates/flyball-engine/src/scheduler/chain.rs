//! Operator chains: a queued stage together with the inline stages that it calls.
//!
//! All work starts by one admission path. Output that has no room downstream stops it, which is back-pressure.

use std::collections::{BTreeSet, VecDeque};

use super::barrier::ChainBarriers;
use super::intake::Intake;
use super::load::Stopwatch;
use super::queue::Queue;
use super::reorder::{Position, ReorderBuffer};
use super::{Assignment, Operation, Output, Ticket};
use crate::stage::{Action, ExecutorId, QueueConfig, Stage, StageId, chained_stages};

/// What a queue may weigh for each thread that computes on it, and at least twice this.
const QUEUE_BYTES_PER_THREAD: usize = 512 << 10;
/// What early results may weigh for each thread that computes, and at least twice this.
const REORDER_BYTES_PER_THREAD: usize = 2 << 20;
/// What the messages in a waiting step may weigh, early results included.
const MAX_WAITING_BYTES: usize = 24 << 20;
const MIN_REORDER_SLOTS: usize = 1024;
/// So many calls may overtake a slow one in each of the other slots. One in a thousand can take this many times the mean.
const EARLY_RESULTS_PER_CALL: usize = 128;
/// The most results that may wait for an earlier one.
const MAX_EARLY_RESULTS: usize = 32_768;

pub(super) struct OperatorChain {
    /// The queued stage.
    pub head: StageId,
    pub queue: Queue,
    pub reorder: ReorderBuffer,
    /// Released output that waits for room downstream.
    pub outbox: VecDeque<Output>,
    /// The chains that this one sends to.
    pub downstream: BTreeSet<StageId>,
    /// The chains that have yet to send their end here.
    pub open_inputs: usize,
    /// The [`Outcome::idle_since`](super::Outcome::idle_since) of its last assignment.
    pub idle_since: Option<u64>,
    /// Whether it is a source that has been asked, and whose answer has not come in yet.
    pub is_pulling: bool,
    /// Whether it is a stateful operator that has something to release.
    pub is_due: bool,
    /// Whether it drops all input, because the job has been told to stop.
    pub is_shedding: bool,
    /// How long the job has had to wait for it.
    pub blocking_time: Stopwatch,
    /// Whether work waits that only its concurrency limit holds back.
    pub has_backlog: bool,
    /// Whether it is among the `blocked_senders` of another chain.
    pub is_blocked: bool,
    /// The positions of the chains that wait for room in its queue.
    pub blocked_senders: Vec<usize>,
    pub barriers: ChainBarriers,
    /// False while it is a source that no barrier can pass.
    pub has_saved_position: bool,
    /// For a source in a job with checkpoints.
    pub intake: Option<Intake>,
    /// In such a job, or one with a shared source, the positions of the sources whose messages reach it.
    pub sources: BTreeSet<usize>,
    /// In a job with checkpoints, whether a step after it waits for something outside or for room in a buffer.
    pub leads_to_slow_step: bool,
    /// Whether it holds its sources back, because it had enough waiting when it was last visited.
    pub is_supplied: bool,
    assignments: u64,
    /// Whether it is a writer that takes its next batch ahead of time.
    writes_ahead: bool,
    phase: Phase,
    config: QueueConfig,
    /// Stands in when there is work without input. At first it is the thread of the first source.
    last_upstream_executor: ExecutorId,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    /// The last assignment, [`Operation::Finish`], has been given out.
    Closing,
    /// Its end has been sent on. Anything that still arrives is dropped.
    Ended,
}

impl OperatorChain {
    pub fn new(head: StageId, config: QueueConfig, stages: &[Stage]) -> Self {
        let stage = &stages[head];
        let chained = chained_stages(head, stages);
        let readers = chained.iter().flat_map(|&member| stages[member].readers.iter().flatten().copied());
        Self {
            head,
            queue: Queue::new(config.capacity, max_queue_bytes(stage)),
            reorder: ReorderBuffer::new(config.ordered, stage.aligns_barriers),
            outbox: VecDeque::new(),
            downstream: readers.filter(|reader| !chained.contains(reader)).collect(),
            // A source is its own input, until it is exhausted.
            open_inputs: usize::from(stage.action.is_pull()),
            idle_since: None,
            is_pulling: false,
            is_due: false,
            is_shedding: false,
            blocking_time: Stopwatch::default(),
            has_backlog: false,
            is_blocked: false,
            blocked_senders: Vec::new(),
            barriers: ChainBarriers::default(),
            has_saved_position: true,
            intake: None,
            sources: BTreeSet::new(),
            leads_to_slow_step: false,
            is_supplied: false,
            assignments: 0,
            writes_ahead: stage.action.writes_ahead(),
            phase: Phase::Open,
            config,
            last_upstream_executor: 0,
        }
    }

    /// The one admission path: room downstream, room in the reorder buffer, room under the concurrency limit, then
    /// a position in the order. A stage with locks meets its limit later, together with them.
    pub fn admit(&mut self, stages: &[Stage]) -> Option<Assignment> {
        let stage = &stages[self.head];
        let is_at_limit = self.reorder.in_progress() >= stage.limit.get() && !stage.admits_past_limit();
        if (is_at_limit && !self.may_write_ahead()) || !self.has_room(stage) {
            return None;
        }
        if let Some((position, queued)) =
            self.reorder.admit_unfinished(|to| messages_per_assignment(&stages[to]))
        {
            return Some(self.assign(stage, position, Operation::Process(vec![queued])));
        }
        let operation = self.next_operation(stage)?;
        // A message that waits stays in memory for long; one that is computed on does not.
        let held_bytes = match &operation {
            Operation::Process(batches) if stage.takes_single_messages() => batches[0].bytes,
            _ => 0,
        };
        let position = self.reorder.admit(held_bytes);
        Some(self.assign(stage, position, operation))
    }

    /// Only when it has nothing in progress.
    pub fn assign_snapshot(&mut self, stage: &Stage, barrier: u64) -> Assignment {
        let position = self.reorder.admit(0);
        self.assign(stage, position, Operation::Snapshot(barrier))
    }

    /// Taking a batch ahead of time pays only if waiting would not make it larger.
    fn may_write_ahead(&self) -> bool {
        self.writes_ahead
            && self.reorder.in_progress() == 1
            && (self.queue.is_full()
                || self.open_inputs == 0
                || self.is_supplied
                || self.barriers.waiting() > 0)
    }

    /// Whether its senders have to wait. A batch that has been taken ahead of time still fills the queue.
    pub fn is_full(&self) -> bool {
        self.queue.is_full() || (self.writes_ahead && self.reorder.in_progress() > 1)
    }

    /// Decides which threads run `operation`.
    fn assign(&mut self, stage: &Stage, position: Position, operation: Operation) -> Assignment {
        let mut upstream_executor = None;
        let mut offsets = None;
        if let Operation::Process(batches) = &operation {
            if stage.reports_consumption {
                let ranges = batches.iter().filter_map(|queued| queued.batch.offsets());
                offsets = ranges.reduce(|first, last| first.start..last.end);
            }
            self.last_upstream_executor = batches[0].upstream_executor;
            upstream_executor = Some(self.last_upstream_executor);
        }
        let executor = self.config.executor.unwrap_or(self.last_upstream_executor);
        // An I/O thread does not run the steps after it.
        let output_executor = if stage.action.is_pull() || stage.action.is_write() {
            self.config.output_executor.or(upstream_executor).unwrap_or(executor)
        } else {
            executor
        };
        let ticket = Ticket {
            stage: self.head,
            position,
            number: self.assignments,
            executor,
            output_executor,
            offsets,
        };
        self.assignments += 1;
        Assignment { ticket, operation }
    }

    /// Whether more could start, but for the concurrency limit.
    pub fn has_room(&self, stage: &Stage) -> bool {
        if self.phase != Phase::Open || !self.outbox.is_empty() || self.barriers.is_saving {
            return false;
        }
        let limit = stage.limit.get();
        let (slots_per_assignment, max_bytes) = if stage.takes_single_messages() {
            (EARLY_RESULTS_PER_CALL, MAX_WAITING_BYTES)
        } else {
            (8, REORDER_BYTES_PER_THREAD * limit.max(2))
        };
        let slots = limit.saturating_mul(slots_per_assignment);
        let max_slots = slots.clamp(MIN_REORDER_SLOTS, limit.saturating_add(MAX_EARLY_RESULTS));
        self.reorder.has_room(max_slots, max_bytes)
    }

    fn next_operation(&mut self, stage: &Stage) -> Option<Operation> {
        if stage.action.is_pull() {
            self.is_pulling = self.open_inputs > 0;
            return self.is_pulling.then_some(Operation::Pull);
        }
        let needs_finish = matches!(
            stage.action,
            Action::Write { is_in_scope: false, .. } | Action::Stateful { is_in_scope: false, .. }
        );
        if needs_finish && self.is_drained() {
            self.phase = Phase::Closing;
            return Some(Operation::Finish);
        }
        if self.is_due {
            self.is_due = false;
            return Some(Operation::Release);
        }
        if self.queue.is_empty() {
            return None;
        }
        let takes_whole_queue =
            (stage.action.is_write() || stage.action.is_stateful()) && !stage.takes_single_messages();
        let max_messages = if takes_whole_queue { usize::MAX } else { messages_per_assignment(stage) };
        Some(Operation::Process(self.queue.pop(max_messages)))
    }

    /// Whether all input has arrived, and all that came of it has left.
    pub fn is_drained(&self) -> bool {
        self.open_inputs == 0
            && self.queue.is_empty()
            && self.reorder.is_empty()
            && self.outbox.is_empty()
            && (self.barriers.behind.is_empty() || self.barriers.senders.is_empty())
    }

    /// The number of messages that wait for it.
    pub fn waiting(&self) -> usize {
        self.queue.len() + self.barriers.waiting()
    }

    /// Whether it holds no message. A source may be waiting for more.
    pub fn is_quiescent(&self) -> bool {
        self.waiting() == 0 && self.outbox.is_empty() && (self.reorder.is_empty() || self.is_pulling)
    }

    /// Drops the messages that wait for it.
    pub fn clear_input(&mut self) {
        self.queue.clear();
        self.barriers.behind.iter_mut().for_each(Queue::clear);
    }

    pub fn has_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Sends the end on, behind whatever is in the outbox.
    pub fn end(&mut self) {
        if self.has_ended() {
            return;
        }
        self.phase = Phase::Ended;
        self.clear_input();
        self.reorder.clear();
        self.outbox.extend(self.downstream.iter().map(|&to| Output::End { to }));
    }

    /// Ends now, and drops everything that it holds.
    pub fn abandon(&mut self) {
        self.outbox.retain(|output| matches!(output, Output::End { .. }));
        self.barriers.is_saving = false;
        self.end();
    }
}

fn max_queue_bytes(stage: &Stage) -> usize {
    let threads = if stage.takes_single_messages() { 1 } else { stage.limit.get() };
    let default = QUEUE_BYTES_PER_THREAD * threads.max(2);
    match stage.action {
        Action::Write { max_batch_bytes, .. } => default.max(max_batch_bytes),
        _ => default,
    }
}

fn messages_per_assignment(stage: &Stage) -> usize {
    if stage.takes_single_messages() { 1 } else { stage.batch_sizer.per_assignment() }
}
