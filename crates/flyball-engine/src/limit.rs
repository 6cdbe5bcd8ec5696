//! Concurrency limits: how much a stage may have in progress, and what moves that number.
//!
//! Reading a limit takes no lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::executor::Executor;
use crate::tuner::Tuner;

/// What has decided a step's concurrency limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LimitCause {
    /// The step keeps state, so that no setting changes it.
    #[default]
    Stateful,
    /// The step is a source.
    Source,
    /// The step is a sink that cannot overlap its writes.
    Writer,
    /// The step keeps to a rate.
    Rate,
    /// The step only waits for timers, of which very many may overlap.
    Timers,
    /// The step's own setting.
    Given,
    /// It is 1, because the order of the step's effects may matter.
    Effects,
    /// It is 1, because the threading model is not `dynamic`.
    Model {
        /// The model's name.
        model: &'static str,
        /// Whether the step waits, and so could overlap messages on its one thread.
        waits: bool,
    },
    /// The size of the pool that the step names.
    Pool,
    /// The job's threads, on which the step computes.
    Threads,
    /// The job's threads, because tuning is off.
    Frozen,
    /// Tuning.
    Tuned,
}

pub(crate) struct ConcurrencyLimit {
    value: AtomicUsize,
    /// The part of `value` that is for calls which wait to be retried.
    set_aside: AtomicUsize,
    rule: Rule,
    /// None stands for one thread.
    executor: Option<Weak<dyn Executor>>,
}

enum Rule {
    Fixed,
    /// As many as the pool has threads and `extra` more, up to `max`.
    FollowsPool {
        extra: usize,
        max: usize,
    },
    /// As many as the step's tuner says.
    Tuned,
}

impl ConcurrencyLimit {
    pub fn fixed(value: usize, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Self::new(value, Rule::Fixed, executor)
    }

    pub fn following_pool(executor: &Arc<dyn Executor>, extra: usize, max: usize) -> Arc<Self> {
        let value = max.min(executor.threads() + extra);
        Self::new(value, Rule::FollowsPool { extra, max }, Some(executor))
    }

    pub fn tuned(tuner: &Tuner, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Self::new(tuner.level(), Rule::Tuned, executor)
    }

    fn new(value: usize, rule: Rule, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Arc::new(Self {
            value: value.into(),
            set_aside: 0.into(),
            rule,
            executor: executor.map(Arc::downgrade),
        })
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    /// The most threads that may run the stage at once.
    pub fn threads(&self) -> usize {
        self.executor().map_or(1, |executor| executor.threads().min(self.get()))
    }

    /// The limit as it is reported, which is without the calls that wait to be retried.
    pub fn level(&self) -> usize {
        self.get().saturating_sub(self.set_aside.load(Relaxed)).max(1)
    }

    pub fn is_tuned(&self) -> bool {
        matches!(self.rule, Rule::Tuned)
    }

    /// Takes up the tuner's level, if the limit is tuned.
    pub fn follow_tuner(&self, tuner: &Tuner) {
        if self.is_tuned() {
            self.value.store(tuner.slots(), Relaxed);
            self.set_aside.store(tuner.slots() - tuner.level(), Relaxed);
        }
    }

    /// Takes up a change in the size of the pool, if the limit follows it.
    pub fn follow_pool(&self) {
        if let Rule::FollowsPool { extra, max } = self.rule
            && let Some(executor) = self.executor()
        {
            self.value.store(max.min(executor.threads() + extra), Relaxed);
        }
    }

    fn executor(&self) -> Option<Arc<dyn Executor>> {
        self.executor.as_ref()?.upgrade()
    }
}
