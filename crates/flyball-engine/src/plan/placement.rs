//! Placement: whether a stage is inline or queued, which threads run it, and how many assignments at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hints::PlacementHints;
use super::{Planner, StageInput};
use crate::executor::{Executor, GENERAL_POOL};
use crate::graph::{Concurrency, PoolChoice};
use crate::limit::ConcurrencyLimit;
use crate::locks::Permits;
use crate::stage::{Action, BoundedPool, ExecutorId, Placement, QueueBypass, QueueConfig, Stage, StageId};
use crate::step::WaitKind;
use crate::threading::Model;
use crate::tuner::Tuner;

/// The most messages in a queue whose step does not say. Queues are also bounded in bytes.
const DEFAULT_CAPACITY: usize = 16_384;
/// Waits are slow, so a short queue is enough to keep a step at its limit.
const DEFAULT_WAITING_CAPACITY: usize = 16;
const IO_CAPACITY: usize = 4 * DEFAULT_CAPACITY;

/// A timer costs nothing to overlap, so this only has to bound memory.
const MAX_TIMERS: usize = 10_000;
const MAX_SCOPE_RUNS: usize = 1000;

/// The threads of a queued stage.
#[derive(Default)]
struct ExecutorChoice {
    /// None stands for the threads that ran the step upstream.
    executor: Option<Arc<dyn Executor>>,
    bounded_pool: Option<BoundedPool>,
    /// Whether the runtime may take the stage's queue away and give it back.
    may_bypass_queue: bool,
}

impl Planner<'_> {
    /// Adds a stage that has an I/O thread to itself.
    pub(super) fn add_io(
        &mut self,
        action: Action,
        inputs: &[StageInput],
        output_executor: Option<ExecutorId>,
    ) -> StageId {
        let count = 1 + usize::from(action.writes_ahead());
        let threads = self.runtime.io_threads(&format!("{}/{}.io", self.job, self.step.name), count);
        let executor = Some(self.register_executor(threads));
        let config = QueueConfig { executor, output_executor, capacity: IO_CAPACITY, ordered: true };
        let stage = Stage::new(
            self.step.clone(),
            action,
            Placement::Queued(config),
            ConcurrencyLimit::fixed(1, None),
        );
        self.add_stage(stage, inputs, false)
    }

    /// Adds a stage as a plain call if it can be one, and behind a queue otherwise.
    pub(super) fn add_port(
        &mut self,
        action: Action,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> StageId {
        if self.can_inline(&action, inputs, hints) {
            self.add_inline(action, inputs, hints)
        } else {
            self.add_queued(action, inputs, hints)
        }
    }

    fn can_inline(&self, action: &Action, inputs: &[StageInput], hints: &PlacementHints) -> bool {
        // A split calls nothing, because parts must leave its chain before the head of their group does.
        let can_call =
            |from: StageId| self.stages[from].action.only_computes() && self.stages[from].split.is_none();
        if !inputs.iter().all(|&(from, _)| can_call(from)) {
            return false;
        }
        if hints.model == Model::Manual {
            return hints.allows_inline(action);
        }
        // A queue between two parallel stages would only move the messages to another core's cache.
        hints.is_parallel(action) && hints.ordered && inputs.iter().all(|&(from, _)| self.is_parallel[from])
    }

    fn add_inline(&mut self, action: Action, inputs: &[StageInput], hints: &PlacementHints) -> StageId {
        let is_exclusive = hints.concurrency != Concurrency::Auto;
        let limit = match inputs.first() {
            Some(&(caller, _)) if !is_exclusive => self.stages[caller].limit.clone(),
            _ => ConcurrencyLimit::fixed(1, None),
        };
        self.step.set_limit(&limit);
        let is_parallel = hints.is_parallel(&action);
        let placement = Placement::Inline { mutex: is_exclusive.then(Mutex::default) };
        self.add_stage(Stage::new(self.step.clone(), action, placement, limit), inputs, is_parallel)
    }

    pub(super) fn add_queued(
        &mut self,
        action: Action,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> StageId {
        let inner_pool = self.inner_pool(action.wait_kind(), hints);
        // A step with steps inside only directs them, which it must be able to do while they fill their pool.
        let own_pool = if inner_pool.is_some() { None } else { hints.pool.as_ref() };
        let choice = match own_pool {
            Some(pool) => self.choose_named_pool(&action, pool),
            None => self.choose_by_model(hints),
        };
        let limit = self.choose_limit(&action, hints, &choice, inner_pool.as_ref());
        self.step.set_limit(&limit);
        // The tuning of a scope or a pool can overload a service too, so such calls get pacing and extra attempts.
        let is_on_tuned_pool =
            own_pool.is_some() && choice.executor.as_ref().is_some_and(|pool| pool.is_tuned());
        if let Some(WaitKind::Call { max_concurrency, .. }) = action.wait_kind()
            && !limit.is_tuned()
            && (is_on_tuned_pool || self.is_in_tuned_scope())
        {
            self.step.set_tuner(self.new_tuner(max_concurrency));
        }

        let default_capacity =
            if action.only_computes() { DEFAULT_CAPACITY } else { DEFAULT_WAITING_CAPACITY };
        let config = QueueConfig {
            executor: choice.executor.map(|executor| self.register_executor(executor)),
            output_executor: None,
            capacity: hints.queue.map_or(default_capacity, NonZeroUsize::get),
            ordered: hints.ordered,
        };
        let is_parallel = hints.is_parallel(&action);
        let mut stage = Stage::new(self.step.clone(), action, Placement::Queued(config), limit);
        stage.bounded_pool = choice.bounded_pool;
        stage.blocks_thread = blocks_thread(&stage.action, hints);
        stage.queue_bypass = choice.may_bypass_queue.then(QueueBypass::default);
        if hints.has_permits {
            let description = format!("a place in `{}`", self.step.name);
            stage.permits = Some(Permits::with_limit(stage.limit.clone(), description));
        }
        self.add_stage(stage, inputs, is_parallel)
    }

    /// The pool for the steps inside a step, if they do not run on its own threads.
    pub(super) fn inner_pool(
        &self,
        wait: Option<WaitKind>,
        hints: &PlacementHints,
    ) -> Option<Arc<dyn Executor>> {
        let Some(WaitKind::Steps { uses_pool, .. }) = wait else { return None };
        match &hints.pool {
            Some(pool) => Some(self.pool(&pool.name)),
            None if uses_pool => Some(self.pool(GENERAL_POOL)),
            None => None,
        }
    }

    fn choose_named_pool(&self, action: &Action, PoolChoice { name, rank }: &PoolChoice) -> ExecutorChoice {
        let pool = self.runtime.pool(name, self.threading.threads);
        // Half of a source or sink could not fail a message by the step's `error` port.
        let can_reject = matches!(action, Action::Transform(_) | Action::Async(_));
        let bounded_pool = match pool.gate {
            Some(gate) if can_reject => Some(BoundedPool { name: name.clone(), gate, rank: rank.clone() }),
            _ => None,
        };
        ExecutorChoice { executor: Some(pool.executor), bounded_pool, may_bypass_queue: false }
    }

    fn choose_by_model(&self, hints: &PlacementHints) -> ExecutorChoice {
        let mut choice = ExecutorChoice::default();
        if hints.queue.is_some() || hints.model == Model::Dedicated {
            choice.executor = Some(self.new_thread());
        } else if hints.model != Model::Manual && hints.scope_pool.is_none() {
            choice.executor = Some(self.pool(GENERAL_POOL));
            choice.may_bypass_queue = self.threading.elastic;
        }
        choice
    }

    fn choose_limit(
        &self,
        action: &Action,
        hints: &PlacementHints,
        choice: &ExecutorChoice,
        inner_pool: Option<&Arc<dyn Executor>>,
    ) -> Arc<ConcurrencyLimit> {
        let executor = match &choice.executor {
            Some(executor) => Some(executor),
            None if hints.model == Model::Dynamic => hints.scope_pool.as_ref(),
            None => None,
        };
        let fixed = |limit| ConcurrencyLimit::fixed(limit, executor);
        if !action.is_async() && executor.is_none() {
            return fixed(1);
        }

        if let Concurrency::Max(max) = hints.concurrency {
            return match executor {
                Some(pool) if !action.is_async() && choice.bounded_pool.is_none() => {
                    ConcurrencyLimit::following_pool(pool, 0, max.get())
                }
                _ => fixed(max.get()),
            };
        }

        let needs_thread = !action.is_async() || blocks_thread(action, hints);
        if needs_thread && let Some(bounded_pool) = &choice.bounded_pool {
            return fixed(bounded_pool.gate.useful_concurrency());
        }
        if needs_thread && let Some(pool) = executor {
            // A pool that sizes itself has to see that work is waiting.
            let extra = usize::from(hints.pool.is_some());
            return ConcurrencyLimit::following_pool(pool, extra, usize::MAX);
        }

        if !self.threading.elastic {
            return fixed(self.threading.threads);
        }
        let tuned = |max| self.tuned_limit(max, executor);
        match (action.wait_kind(), inner_pool) {
            (Some(WaitKind::Call { max_concurrency: max, .. }), _) => tuned(max),
            (Some(WaitKind::Steps { .. }), Some(pool)) => {
                ConcurrencyLimit::following_pool(pool, 0, usize::MAX)
            }
            (Some(WaitKind::Steps { .. }), None) => tuned(MAX_SCOPE_RUNS),
            _ => fixed(MAX_TIMERS),
        }
    }

    /// Gives the current step a tuner, and the limit that follows it.
    pub(super) fn tuned_limit(
        &self,
        max: usize,
        executor: Option<&Arc<dyn Executor>>,
    ) -> Arc<ConcurrencyLimit> {
        let tuner = self.new_tuner(max);
        let limit = ConcurrencyLimit::tuned(&tuner, executor);
        self.step.set_tuner(tuner);
        limit
    }

    fn new_tuner(&self, max: usize) -> Tuner {
        Tuner::new(max, self.runtime.memory(), self.runtime.now())
    }
}

/// A call on a named pool holds one of its threads, so that the pool's size bounds the calls.
fn blocks_thread(action: &Action, hints: &PlacementHints) -> bool {
    hints.pool.is_some() && action.is_call()
}
