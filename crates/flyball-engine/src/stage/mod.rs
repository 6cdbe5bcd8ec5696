//! Stages: the parts of steps that are placed on threads, as the planner leaves them.
//!
//! The stages of a plan and their connections never change, so every thread reads them without a lock.

mod action;
mod batch_sizer;
mod buffer_link;
mod queue_bypass;
mod write_sizer;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::executor::{Executor, PoolGate};
use crate::limit::ConcurrencyLimit;
use crate::locks::Permits;
use crate::message::{Batch, OperatorContext, OperatorOutput, Ports, SplitId};
use crate::metrics::StepMetrics;
use crate::step::{Backlog, BarrierListener, BufferStop, LockNames, Passage, Prioritizer};
pub(crate) use action::{Action, SinkWriter};
use batch_sizer::BatchSizer;
pub(crate) use batch_sizer::TARGET_ASSIGNMENT_TIME;
pub(crate) use buffer_link::{BufferLink, Consumption};
pub(crate) use queue_bypass::QueueBypass;
use write_sizer::WriteSizer;

/// A position in a plan's stages. Messages only move to higher ones.
pub(crate) type StageId = usize;

/// A position in a plan's executors.
pub(crate) type ExecutorId = usize;

/// Stands for the threads that a scope run has been given.
pub(crate) const SCOPE_EXECUTOR: ExecutorId = usize::MAX;

/// The stages of a graph, and the executors that they name.
pub(crate) struct Plan {
    pub stages: Arc<[Stage]>,
    pub executors: Arc<[Arc<dyn Executor>]>,
}

/// What is placed on a thread. Most steps are one stage; a source or sink is two, so that its I/O stays apart from
/// its computing.
pub(crate) struct Stage {
    pub step: Arc<StepMetrics>,
    pub action: Action,
    /// The stages that read each port. The last port is `error`.
    pub readers: Vec<Vec<StageId>>,
    pub placement: Placement,
    pub batch_sizer: BatchSizer,
    pub write_sizer: WriteSizer,
    /// The most assignments in progress at once. An inline stage shares its caller's.
    pub limit: Arc<ConcurrencyLimit>,
    pub bounded_pool: Option<BoundedPool>,
    /// Present if the runtime may take its queue away and give it back.
    pub queue_bypass: Option<QueueBypass>,
    /// Whether a call in progress blocks a thread of its pool.
    pub blocks_thread: bool,
    /// Whether the messages that come here can be had again and have been in no call, so that a job which
    /// is told to stop need not start on them.
    pub may_shed: bool,
    pub is_shared_source: bool,
    pub locks: Option<Box<dyn LockNames>>,
    /// Present if `limit` is enforced together with the locks, or is shared by all runs of a scope.
    pub permits: Option<Arc<Permits>>,
    pub scope: Option<Arc<ScopePlan>>,
    /// Its own id, if it is a split that has a join.
    pub split: Option<SplitId>,
    /// Whether it is the half of a join that only waits, and so is not counted as work.
    pub awaits_groups: bool,
    pub on_barrier: Option<BarrierListener>,
    /// False if only messages reach it that a buffer keeps until they have passed it.
    pub carries_barriers: bool,
    /// Present if it reads a buffer, or if all its messages have come through one.
    pub buffer: Option<BufferLink>,
    /// The buffer that it writes to.
    pub fills: Option<Arc<dyn Backlog>>,
    /// Whether it or a stage after it has state that depends on where a barrier is, so that no later message may pass one.
    pub aligns_barriers: bool,
    /// Whether it is a buffered step that tells its buffer of each message that has [left](Consumption::Left).
    pub reports_consumption: bool,
}

/// The steps inside a step.
pub(crate) struct ScopePlan {
    pub plan: Plan,
    /// None stands for the threads of the step itself.
    pub pool: Option<Arc<dyn Executor>>,
    pub is_pool_named: bool,
}

pub(crate) enum Placement {
    /// A plain call from the stage upstream. With a mutex, one thread at a time.
    Inline { mutex: Option<Mutex<()>> },
    /// Behind a queue.
    Queued(QueueConfig),
}

/// A stage's queue, and the threads that work it off.
#[derive(Clone, Copy)]
pub(crate) struct QueueConfig {
    /// None stands for the threads that ran the step upstream.
    pub executor: Option<ExecutorId>,
    /// For the I/O thread of a source: the threads that count as having run it.
    pub output_executor: Option<ExecutorId>,
    /// The most messages in the queue.
    pub capacity: usize,
    pub ordered: bool,
}

/// A pool that has rules for its queue, as one stage uses it.
pub(crate) struct BoundedPool {
    pub name: String,
    pub gate: Arc<PoolGate>,
    pub rank: Option<Arc<dyn Prioritizer>>,
}

impl Stage {
    /// A stage with one output port and `error`.
    pub fn new(
        step: Arc<StepMetrics>,
        action: Action,
        placement: Placement,
        limit: Arc<ConcurrencyLimit>,
    ) -> Self {
        Self {
            step,
            action,
            readers: vec![Vec::new(); 2],
            placement,
            batch_sizer: BatchSizer::new(),
            write_sizer: WriteSizer::new(),
            limit,
            bounded_pool: None,
            queue_bypass: None,
            blocks_thread: false,
            may_shed: true,
            is_shared_source: false,
            locks: None,
            permits: None,
            scope: None,
            split: None,
            awaits_groups: false,
            on_barrier: None,
            carries_barriers: true,
            buffer: None,
            fills: None,
            aligns_barriers: true,
            reports_consumption: false,
        }
    }

    pub fn is_inline(&self) -> bool {
        matches!(self.placement, Placement::Inline { .. })
    }

    /// Whether each assignment is one message, which may take long.
    pub fn takes_single_messages(&self) -> bool {
        self.bounded_pool.is_some() || self.locks.is_some() || self.action.is_async()
    }

    /// Whether messages are admitted past its limit, so that one whose locks are free can go first.
    pub fn admits_past_limit(&self) -> bool {
        self.permits.is_some() && self.takes_single_messages()
    }

    /// Whether a barrier has to wait until it has no message, and have it save its state.
    pub fn takes_snapshots(&self) -> bool {
        let saves_state = if self.action.is_async() { self.aligns_barriers } else { !self.action.is_pull() };
        self.on_barrier.is_some() && saves_state && !self.reports_consumption
    }

    /// Whether a buffer still has each message that is here.
    pub fn is_covered_by_buffer(&self) -> bool {
        !self.carries_barriers || self.reports_consumption
    }

    /// What the buffer that its messages come from does at a stop.
    pub fn buffer_stop(&self) -> Option<BufferStop> {
        self.buffer.as_ref().map(|link| link.backlog.at_stop())
    }

    pub fn announce_barrier(&self, barrier: u64) {
        if let Some(listener) = &self.on_barrier {
            listener(Passage { barrier, sent: self.step.sent.load(Relaxed) });
        }
    }

    /// Whether it is a stateful operator that has something to release.
    pub fn is_due(&self) -> bool {
        let Action::Stateful { operator, .. } = &self.action else { return false };
        operator.try_lock().is_some_and(|operator| operator.is_due())
    }

    /// The context for one invocation on at most `max_messages` of `batch`.
    pub fn begin_invocation<'a>(&'a self, batch: &'a mut Batch, max_messages: usize) -> OperatorContext<'a> {
        let ports = Ports {
            step_name: &self.step.name,
            readers: &self.readers,
            split: self.split,
            taps: &self.step.taps,
        };
        OperatorContext::new(ports, batch, max_messages)
    }

    /// Counts what an invocation has sent and failed, and gives its output.
    pub fn end_invocation(&self, context: OperatorContext<'_>) -> OperatorOutput {
        let output = context.into_output();
        self.step.sent.fetch_add(output.sent as u64, Relaxed);
        self.step.failed.fetch_add(output.failed as u64, Relaxed);
        output
    }
}

/// These stages, and then all that are inside them.
pub(crate) fn with_inner_stages(stages: &[Stage]) -> Vec<&Stage> {
    let mut all: Vec<_> = stages.iter().collect();
    for scope in stages.iter().filter_map(|stage| stage.scope.as_ref()) {
        all.extend(with_inner_stages(&scope.plan.stages));
    }
    all
}

/// The stages of an operator chain: the queued stage `head`, and the inline stages that it calls.
pub(crate) fn chained_stages(head: StageId, stages: &[Stage]) -> BTreeSet<StageId> {
    let mut chained = BTreeSet::from([head]);
    let mut unvisited = vec![head];
    while let Some(caller) = unvisited.pop() {
        for &reader in stages[caller].readers.iter().flatten() {
            if stages[reader].is_inline() && chained.insert(reader) {
                unvisited.push(reader);
            }
        }
    }
    chained
}
