//! Concurrency limits: how much a stage may have in progress, and what moves that number.
//!
//! Reading a limit takes no lock.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use flyball_pool::control::{Change, Controller};
use parking_lot::Mutex;

use crate::executor::Executor;

/// Where tuning starts. Even a service that takes one call at a time should not be hurt by it.
const INITIAL_TUNED_LIMIT: usize = 2;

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
    rule: Rule,
    /// None stands for one thread.
    executor: Option<Weak<dyn Executor>>,
    pub history: CallHistory,
}

/// What the calls of a tuned step have shown so far.
#[derive(Default)]
pub(crate) struct CallHistory {
    pub has_overlapped: AtomicBool,
    pub has_succeeded: AtomicBool,
    /// The rate that was last reported, or zero.
    pub reported_rate: AtomicUsize,
}

enum Rule {
    Fixed,
    /// As many as the pool has threads and `extra` more, up to `max`.
    FollowsPool {
        extra: usize,
        max: usize,
    },
    Tuned(Box<Mutex<Controller>>),
}

impl ConcurrencyLimit {
    pub fn fixed(value: usize, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Self::new(value, Rule::Fixed, executor)
    }

    pub fn following_pool(executor: &Arc<dyn Executor>, extra: usize, max: usize) -> Arc<Self> {
        let value = max.min(executor.threads() + extra);
        Self::new(value, Rule::FollowsPool { extra, max }, Some(executor))
    }

    pub fn tuned(max: usize, now: Instant, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        let controller = Controller::new(INITIAL_TUNED_LIMIT.min(max), max, now);
        Self::new(controller.level(), Rule::Tuned(Box::new(Mutex::new(controller))), executor)
    }

    fn new(value: usize, rule: Rule, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Arc::new(Self {
            value: value.into(),
            rule,
            executor: executor.map(Arc::downgrade),
            history: CallHistory::default(),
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

    /// Whether `in_flight` calls are more than there would be without tuning.
    pub fn is_probing(&self, in_flight: usize) -> bool {
        matches!(self.rule, Rule::Tuned(_)) && in_flight > INITIAL_TUNED_LIMIT
    }

    /// Gives an event to the controller, if the limit is tuned. `on_change` hears if that moves the limit.
    #[inline]
    pub fn tune<T>(
        &self,
        event: impl FnOnce(&mut Controller) -> T,
        on_change: impl FnOnce(Change),
    ) -> Option<T> {
        let Rule::Tuned(controller) = &self.rule else { return None };
        let mut controller = controller.lock();
        let answer = event(&mut controller);
        self.value.store(controller.slots(), Relaxed);
        if let Some(change) = controller.take_change() {
            on_change(change);
        }
        Some(answer)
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
