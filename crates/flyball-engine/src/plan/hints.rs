//! A step's settings for placement, with the defaults of its job and of the step around it filled in.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::Planner;
use crate::executor::Executor;
use crate::graph::{Concurrency, PoolChoice, Step, Work};
use crate::limit::LimitCause;
use crate::stage::Action;
use crate::step::WaitKind;
use crate::threading::Model;

pub(super) const ONE_AT_A_TIME: Concurrency = Concurrency::Max(NonZeroUsize::MIN);

/// How a step asks for its input port to be run.
#[derive(Clone)]
pub(super) struct PlacementHints {
    pub model: Model,
    pub queue: Option<NonZeroUsize>,
    pub concurrency: Concurrency,
    pub ordered: bool,
    pub pool: Option<PoolChoice>,
    /// Inside another step: the pool that the scope runs on, in place of `general`.
    pub scope_pool: Option<Arc<dyn Executor>>,
    pub has_locks: bool,
    /// Whether its limit is enforced together with its locks, or is shared by all runs of a scope.
    pub has_permits: bool,
}

impl Planner<'_> {
    pub(super) fn hints(&self, step: &Step, wait: Option<WaitKind>) -> PlacementHints {
        let (model, scope_pool) = match (self.threading.for_step(step.model), &self.enclosing) {
            (Some(own), _) => (own, None),
            (None, Some(enclosing)) => (enclosing.model, enclosing.pool.clone()),
            (None, None) => (self.threading.chosen, None),
        };
        let has_locks = step.locks.is_some();
        PlacementHints {
            model,
            queue: step.queue,
            concurrency: step.concurrency.unwrap_or(default_concurrency(model, wait)),
            ordered: step.ordered,
            pool: step.pool.clone(),
            scope_pool,
            has_locks,
            has_permits: if self.is_in_scope() { step.concurrency.is_some() } else { has_locks },
        }
    }

    /// Why `step` gets the concurrency limit that it does.
    pub(super) fn limit_cause(
        &self,
        step: &Step,
        wait: Option<WaitKind>,
        hints: &PlacementHints,
    ) -> LimitCause {
        let (waits, has_effects) = match &step.work {
            Work::Transform(_) => (false, false),
            Work::Async(_) if wait == Some(WaitKind::Sequential) => return LimitCause::Rate,
            Work::Async(_) => (true, wait.is_some_and(WaitKind::has_effects)),
            Work::BatchSink(writer) if writer.max_in_flight() > 1 => (true, !writer.overlaps_by_default()),
            Work::BatchSink(_) | Work::Sink(..) => return LimitCause::Writer,
            Work::Source(_) => return LimitCause::Source,
            _ => return LimitCause::Stateful,
        };
        let one_thread = match hints.model {
            Model::Manual => Some("manual"),
            Model::Dedicated => Some("dedicated"),
            _ => None,
        };
        match (step.concurrency, one_thread) {
            (None, _) if has_effects => LimitCause::Effects,
            (None, Some(model)) => LimitCause::Model { model, waits },
            (_, Some(model)) if !waits && hints.pool.is_none() => LimitCause::Model { model, waits },
            (Some(Concurrency::Max(_)), _) => LimitCause::Given,
            _ if hints.pool.is_some() => LimitCause::Pool,
            _ if !waits => LimitCause::Threads,
            _ if !self.threading.elastic => LimitCause::Frozen,
            _ => match wait {
                Some(WaitKind::Time) => LimitCause::Timers,
                Some(WaitKind::Steps { uses_pool: true, .. }) => LimitCause::Threads,
                _ => LimitCause::Tuned,
            },
        }
    }
}

fn default_concurrency(model: Model, wait: Option<WaitKind>) -> Concurrency {
    let is_sequential = wait.is_some_and(|wait| wait == WaitKind::Sequential || wait.has_effects());
    if model == Model::Dynamic && !is_sequential { Concurrency::Auto } else { ONE_AT_A_TIME }
}

impl PlacementHints {
    /// The hints for a stage that is no port of the user's, and so gets no thread, lock or permit of its own.
    pub fn for_internal_stage(&self) -> Self {
        let model = if self.model == Model::Dedicated { Model::Manual } else { self.model };
        Self { model, queue: None, has_locks: false, has_permits: false, ..self.clone() }
    }

    /// Whether nothing speaks against running `action` as a plain call.
    pub fn allows_inline(&self, action: &Action) -> bool {
        action.only_computes()
            && self.queue.is_none()
            && self.pool.is_none()
            && !self.has_locks
            && !self.has_permits
    }

    /// Whether every pool thread may run `action` at once.
    pub fn is_parallel(&self, action: &Action) -> bool {
        self.allows_inline(action) && self.model == Model::Dynamic && self.concurrency == Concurrency::Auto
    }
}
