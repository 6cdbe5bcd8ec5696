//! The intake: when sources may bring messages in, and how many.
//!
//! A barrier waits behind all that is queued. So in a job with checkpoints, queues have to be short in time: a source is
//! asked only while no step after it has enough waiting, and for a small part of what it has lately brought.

use std::time::{Duration, Instant};

use super::Scheduler;
use super::chain::OperatorChain;
use super::queue::Queue;
use crate::stage::{Action, Stage, StageId};

/// A shared source may always bring this many more than the steps' concurrency limits.
const SHARED_SOURCE_PREFETCH: usize = 4;
/// How quickly it is forgotten what a source has brought.
const HALF_LIFE: Duration = Duration::from_millis(250);
/// A pull brings one part in this many of that. A few pulls are under way before a queue shows that they were too many.
const PARTS: f64 = 4.0;
const PARTS_BEFORE_WAITS: f64 = 16.0;
/// What may wait for a step that computes.
const ASSIGNMENTS_AHEAD: usize = 8;
/// The same in pulls, if a step after it may be much slower.
const BATCHES_AHEAD: usize = 2;
/// What may wait for locks, besides twice the step's limit.
const CLAIMS_AHEAD: usize = 8;

/// What limits one source in a job with checkpoints.
pub(super) struct Intake {
    /// How many of the chains after it have enough waiting.
    supplied_chains: usize,
    /// The messages that it has brought, each counting less as it gets older.
    recent: f64,
    counted_at: Option<Instant>,
    parts: f64,
}

impl Intake {
    fn recent_at(&self, now: Instant) -> f64 {
        let age = self.counted_at.map_or(Duration::ZERO, |then| now.saturating_duration_since(then));
        self.recent * 0.5_f64.powf(age.div_duration_f64(HALF_LIFE))
    }
}

impl Scheduler {
    /// Tells each chain which sources feed it.
    pub(super) fn find_sources(&mut self, stages: &[Stage]) {
        for index in 0..self.chains.len() {
            let chain = &mut self.chains[index];
            chain.sources.extend(stages[chain.head].action.is_pull().then_some(index));
            let sources = chain.sources.clone();
            for receiver in chain.downstream.clone() {
                self.chain(receiver).sources.extend(&sources);
            }
        }
    }

    /// Keeps the queues short in time from now on.
    pub fn limit_intake(&mut self, stages: &[Stage]) {
        self.is_intake_limited = true;
        self.find_sources(stages);
        for index in (0..self.chains.len()).rev() {
            let is_slow = |&head: &StageId| {
                let stage = &stages[head];
                stage.action.may_get_stuck()
                    || stage.fills.is_some()
                    || self.chains[self.index_of(head)].leads_to_slow_step
            };
            let leads_to_slow_step = self.chains[index].downstream.iter().any(is_slow);
            self.chains[index].leads_to_slow_step = leads_to_slow_step;
            let stage = &stages[self.chains[index].head];
            if stage.action.is_pull() {
                let waits = |chain: &OperatorChain| {
                    let stage = &stages[chain.head];
                    chain.sources.contains(&index) && (stage.action.is_async() || stage.fills.is_some())
                };
                let parts = if self.chains.iter().any(waits) { PARTS_BEFORE_WAITS } else { PARTS };
                self.chains[index].intake =
                    Some(Intake { supplied_chains: 0, recent: 0.0, counted_at: None, parts });
            }
            self.buffer_writers.extend(stage.fills.is_some().then_some(index));
        }
    }

    fn intake(&mut self, source: usize) -> &mut Intake {
        self.chains[source].intake.as_mut().expect("a chain's sources have an intake")
    }

    /// Tells the sources of a chain that has changed whether it has enough waiting.
    pub(super) fn update_supply(&mut self, index: usize, stages: &[Stage]) {
        let chain = &mut self.chains[index];
        let is_supplied = self.is_intake_limited && chain.has_enough_waiting(&stages[chain.head]);
        if is_supplied == chain.is_supplied {
            return;
        }
        chain.is_supplied = is_supplied;
        for source in chain.sources.clone() {
            let intake = self.intake(source);
            if is_supplied {
                intake.supplied_chains += 1;
            } else {
                intake.supplied_chains -= 1;
                self.worklist.add(source);
            }
        }
    }

    /// A shared source also takes nothing from other processes while this job is behind.
    pub(super) fn may_admit(&self, index: usize, stages: &[Stage]) -> bool {
        let chain = &self.chains[index];
        let is_supplied = chain.intake.as_ref().is_some_and(|intake| intake.supplied_chains > 0);
        !is_supplied
            && (!stages[chain.head].is_shared_source || self.backlogged_stage(index, stages).is_none())
    }

    /// How many messages a source's next pull should bring at most.
    pub fn max_pull(&self, source: StageId, stages: &[Stage], now: Instant) -> usize {
        let index = self.index_of(source);
        let intake = self.chains[index].intake.as_ref();
        let mut max = intake.map_or(usize::MAX, |intake| (intake.recent_at(now) / intake.parts) as usize + 1);
        if stages[source].is_shared_source {
            let fed = self.chains.iter().filter(|chain| chain.sources.contains(&index));
            for stage in fed.map(|chain| &stages[chain.head]).filter(|stage| stage.action.is_async()) {
                max = max.min(stage.limit.get().saturating_add(SHARED_SOURCE_PREFETCH));
            }
        }
        max
    }

    pub fn has_ended(&mut self, source: StageId) -> bool {
        self.chain(source).has_ended()
    }

    /// Says whether barriers have had to wait for that.
    pub fn note_saved_position(&mut self, source: StageId) -> bool {
        !std::mem::replace(&mut self.chain(source).has_saved_position, true)
    }

    /// Counts what a pull has brought. False if the source has been ended meanwhile.
    pub fn admit_pulled(&mut self, source: StageId, messages: usize, now: Instant) -> bool {
        self.barriers.changes += 1;
        let chain = self.chain(source);
        chain.is_pulling = false;
        if let Some(intake) = &mut chain.intake {
            intake.recent = intake.recent_at(now) + messages as f64;
            intake.counted_at = Some(now);
        }
        !chain.has_ended()
    }
}

impl OperatorChain {
    fn waiting_batches(&self) -> usize {
        self.barriers.behind.iter().chain([&self.queue]).map(Queue::batches).sum()
    }

    /// Whether more input would only make a barrier wait longer.
    fn has_enough_waiting(&self, stage: &Stage) -> bool {
        if let Some(backlog) = &stage.fills {
            return backlog.is_full() || self.waiting_batches() >= 2 * BATCHES_AHEAD;
        }
        let in_progress = self.reorder.in_progress();
        if stage.admits_past_limit()
            && in_progress > stage.limit.get().saturating_mul(2).saturating_add(CLAIMS_AHEAD)
        {
            return true;
        }
        // What waits only for a barrier says nothing of the step's speed.
        if self.queue.is_empty() && in_progress == 0 {
            return false;
        }
        let enough = match stage.action {
            Action::Pull(..) => return false,
            _ if stage.takes_single_messages() => 1,
            Action::Write { .. } => stage.write_sizer.messages(),
            Action::Stateful { .. } => 1,
            _ if self.leads_to_slow_step && self.waiting_batches() >= BATCHES_AHEAD => return true,
            _ => ASSIGNMENTS_AHEAD * stage.batch_sizer.per_assignment(),
        };
        self.waiting() + self.reorder.unfinished_messages() >= enough
    }
}
