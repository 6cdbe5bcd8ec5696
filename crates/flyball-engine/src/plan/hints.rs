//! A step's settings for placement, with the defaults of its job and of the step around it filled in.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::Planner;
use crate::executor::Executor;
use crate::graph::{Concurrency, PoolChoice, Step};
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
