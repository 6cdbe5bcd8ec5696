//! Barriers: markers that travel in order with the messages, and divide them into those before and after a checkpoint.
//!
//! A barrier starts at all sources at once. It passes a chain when all its senders have sent it, and all that they sent
//! before has been admitted. What they send meanwhile waits in a queue of its own. Only a chain that saves state stops
//! for a barrier; any other goes on with later messages, and holds back only their results. Where no state depends on it,
//! later messages may pass a barrier.

use std::collections::VecDeque;

use super::chain::OperatorChain;
use super::queue::Queue;
use super::{Assignment, Output, Scheduler};
use crate::stage::{Stage, StageId};

/// How far a job's barriers have come.
#[derive(Clone, Copy, Debug, Default)]
pub struct BarrierStatus {
    /// The last that has been started.
    pub started: u64,
    /// The last that has passed all steps.
    pub completed: u64,
    /// How many have been started, and have neither completed nor been cancelled.
    pub in_flight: usize,
    /// Goes up whenever something happens that the barriers so far are not behind.
    pub changes: u64,
    /// Whether messages wait that could go on but for a barrier.
    pub is_delaying: bool,
    /// Whether that leaves a step with less work than it could do.
    pub is_stalling: bool,
}

/// Those of a job.
#[derive(Default)]
pub(super) struct Barriers {
    started: u64,
    pub completed: u64,
    /// For each that is in flight, oldest first, the chains that have yet to send it on.
    remaining: VecDeque<usize>,
    pub changes: u64,
}

/// Those at one chain.
#[derive(Default)]
pub(super) struct ChainBarriers {
    /// The positions of the chains that send it barriers. One that has none is where barriers start.
    pub senders: Vec<usize>,
    /// The last that has passed its input.
    passed: u64,
    /// The last that has left its outbox.
    sent: u64,
    /// The messages behind each barrier that has not passed.
    pub behind: VecDeque<Queue>,
    /// Whether it is saving its state, and so admits nothing.
    pub is_saving: bool,
}

impl ChainBarriers {
    /// The number of messages that wait behind barriers.
    pub fn waiting(&self) -> usize {
        self.behind.iter().map(Queue::len).sum()
    }

    /// Together they may hold as much as the chain's own queue.
    pub fn is_full(&self) -> bool {
        self.behind.iter().map(Queue::fill).sum::<f64>() >= 1.0
    }
}

impl Scheduler {
    /// Whether a barrier would still show a state to go back to. After an error or a drop, something is missing.
    fn can_checkpoint(&self) -> bool {
        self.error.is_none() && !self.has_dropped
    }

    /// Gives the number of the new barrier, unless the job takes no more checkpoints.
    pub fn start_barrier(&mut self, stages: &[Stage]) -> Option<u64> {
        if !self.can_checkpoint() || self.is_over() {
            return None;
        }
        self.barriers.started += 1;
        let mut carriers = 0;
        for chain in &mut self.chains {
            let stage = &stages[chain.head];
            if stage.carries_barriers {
                carriers += 1;
                chain.barriers.behind.push_back(chain.queue.empty_copy());
            } else {
                stage.announce_barrier(self.barriers.started);
            }
        }
        self.barriers.remaining.push_back(carriers);
        Some(self.barriers.started)
    }

    /// Takes the barriers that are in flight out of the stream.
    pub fn cancel_barriers(&mut self) {
        if self.barriers.remaining.is_empty() {
            return;
        }
        self.barriers.remaining.clear();
        self.barriers.changes += 1;
        for chain in &mut self.chains {
            chain.barriers.passed = self.barriers.started;
            chain.barriers.sent = self.barriers.started;
            for later in chain.barriers.behind.drain(..) {
                chain.queue.append(later);
            }
            chain.reorder.remove_barriers(&mut chain.outbox);
        }
        self.review_all();
    }

    pub(super) fn cancel_barriers_if_useless(&mut self) {
        if !self.can_checkpoint() {
            self.cancel_barriers();
        }
    }

    /// The first stage that the oldest barrier in flight has not passed.
    pub fn barrier_blocker(&self, stages: &[Stage]) -> Option<StageId> {
        let oldest = self.barriers.started + 1 - self.barriers.remaining.len() as u64;
        let holds_it = |chain: &&OperatorChain| {
            stages[chain.head].carries_barriers && chain.barriers.sent < oldest && chain.outbox.is_empty()
        };
        let has_arrived = |&(index, _): &(usize, &OperatorChain)| self.has_arrived(index);
        let mut reached = self.chains.iter().enumerate().filter(has_arrived).map(|(_, chain)| chain);
        let holder = reached.find(holds_it).filter(|_| !self.barriers.remaining.is_empty());
        holder.map(|chain| chain.head).or_else(|| self.blocking_stage(stages))
    }

    pub fn completed_barrier(&self) -> u64 {
        self.barriers.completed
    }

    pub fn barrier_status(&self, stages: &[Stage]) -> BarrierStatus {
        let Barriers { started, completed, changes, .. } = self.barriers;
        let in_flight = self.barriers.remaining.len();
        let mut status = BarrierStatus { started, completed, in_flight, changes, ..BarrierStatus::default() };
        for chain in self.chains.iter().filter(|_| in_flight > 0) {
            let stage = &stages[chain.head];
            let has_free_place = chain.reorder.in_progress() < stage.limit.get();
            let is_delaying = chain.queue.is_empty() && chain.barriers.waiting() > 0 && has_free_place;
            status.is_delaying |= is_delaying || chain.reorder.is_delaying();
            status.is_stalling |= is_delaying && (stage.action.is_async() || chain.barriers.is_full());
        }
        status
    }

    /// How many barriers have to pass the chain at `receiver` before what the one at `sender` sends now.
    pub(super) fn barriers_ahead(&self, sender: usize, receiver: usize, stages: &[Stage]) -> usize {
        let pending = &self.chains[receiver].barriers;
        let sender = &self.chains[sender];
        if pending.behind.is_empty() || pending.senders.is_empty() {
            0
        } else if stages[sender.head].carries_barriers && stages[self.chains[receiver].head].aligns_barriers {
            (sender.barriers.sent - pending.passed) as usize
        } else {
            // It may pass a barrier that has yet to arrive, but must not keep one waiting that has.
            usize::from(self.has_arrived(receiver))
        }
    }

    /// Whether all senders of a chain have sent the next barrier that is to pass it.
    fn has_arrived(&self, index: usize) -> bool {
        let pending = &self.chains[index].barriers;
        pending.senders.iter().all(|&sender| self.chains[sender].barriers.sent > pending.passed)
    }

    /// Lets the next barrier pass the chain if it can, and says whether it has. The chain may have to save its state.
    pub(super) fn pass_barrier(
        &mut self,
        index: usize,
        stages: &[Stage],
        assignments: &mut Vec<Assignment>,
    ) -> bool {
        let pending = &self.chains[index].barriers;
        let barrier = pending.passed + 1;
        if pending.behind.is_empty() || !self.has_arrived(index) {
            return false;
        }
        let chain = &mut self.chains[index];
        let stage = &stages[chain.head];
        if !chain.is_ready_for_barrier(stage) {
            return false;
        }
        chain.barriers.passed = barrier;
        let next_queue = chain.barriers.behind.pop_front().expect("the barrier is pending");
        chain.queue.append(next_queue);
        if stage.takes_snapshots() {
            chain.barriers.is_saving = true;
            assignments.push(chain.assign_snapshot(stage, barrier));
        } else if stage.action.is_pull() {
            stage.announce_barrier(barrier);
            chain.outbox.push_back(Output::Barrier(barrier));
        } else if stage.reports_consumption {
            chain.outbox.push_back(Output::Barrier(barrier));
        } else {
            chain.reorder.add_barrier(barrier, &mut chain.outbox);
        }
        self.wake_senders(index);
        self.worklist.add(index);
        true
    }

    /// For a barrier that has come to the front of a chain's outbox.
    pub(super) fn send_barrier(&mut self, index: usize, barrier: u64, stages: &[Stage]) {
        self.cancel_barriers_if_useless();
        let chain = &mut self.chains[index];
        // It has been cancelled.
        if barrier <= chain.barriers.sent {
            return;
        }
        chain.barriers.sent = barrier;
        let stage = &stages[chain.head];
        if !stage.takes_snapshots() && !stage.action.is_pull() {
            stage.announce_barrier(barrier);
        }
        for receiver in chain.downstream.clone() {
            self.chain(receiver);
        }
        let remaining = &mut self.barriers.remaining;
        let position = remaining.len() - 1 - (self.barriers.started - barrier) as usize;
        remaining[position] -= 1;
        if remaining[position] == 0 {
            remaining.pop_front();
            self.barriers.completed = barrier;
        }
    }
}

impl OperatorChain {
    fn is_ready_for_barrier(&self, stage: &Stage) -> bool {
        if stage.action.is_pull() {
            // A batch that is on its way in has moved the source's position already.
            return (self.is_pulling || self.reorder.is_empty()) && self.has_saved_position;
        }
        if stage.reports_consumption {
            return true;
        }
        let is_at_work = self.reorder.in_progress() > 0 || self.reorder.has_unfinished();
        self.queue.is_empty() && !(stage.takes_snapshots() && is_at_work)
    }
}
