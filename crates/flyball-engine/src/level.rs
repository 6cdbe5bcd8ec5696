//! How many assignments a stage may have in progress, and what moves that number.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use flyball_pool::control::{Change, Controller};
use parking_lot::Mutex;

use crate::Executor;

/// Even a service that takes one call at a time should not be hurt by the first guess.
const FIRST_GUESS: usize = 2;

pub(crate) struct Level {
    value: AtomicUsize,
    rule: Rule,
    /// None stands for one thread.
    executor: Option<Weak<dyn Executor>>,
}

enum Rule {
    Fixed,
    /// As many as the pool has threads and `spare` more, up to `most`.
    OfPool {
        spare: usize,
        most: usize,
    },
    Tuned(Box<Mutex<Controller>>),
}

impl Level {
    pub fn fixed(value: usize, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Self::new(value, Rule::Fixed, executor)
    }

    pub fn of_pool(executor: &Arc<dyn Executor>, spare: usize, most: usize) -> Arc<Self> {
        Self::new(most.min(executor.threads() + spare), Rule::OfPool { spare, most }, Some(executor))
    }

    pub fn tuned(most: usize, now: Instant, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        let controller = Controller::new(FIRST_GUESS.min(most), most, now);
        Self::new(controller.level(), Rule::Tuned(Box::new(Mutex::new(controller))), executor)
    }

    fn new(value: usize, rule: Rule, executor: Option<&Arc<dyn Executor>>) -> Arc<Self> {
        Arc::new(Self { value: value.into(), rule, executor: executor.map(Arc::downgrade) })
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    /// The most threads that may run the stage at once.
    pub fn threads(&self) -> usize {
        self.executor
            .as_ref()
            .and_then(Weak::upgrade)
            .map_or(1, |executor| executor.threads().min(self.get()))
    }

    /// Whether `in_flight` calls are more than there would be without tuning.
    pub fn is_probing(&self, in_flight: usize) -> bool {
        matches!(self.rule, Rule::Tuned(_)) && in_flight > FIRST_GUESS
    }

    /// Tells the controller something, if there is one. `record` hears if the level changes.
    #[inline]
    pub fn tell<T>(
        &self,
        event: impl FnOnce(&mut Controller) -> T,
        record: impl FnOnce(Change),
    ) -> Option<T> {
        let Rule::Tuned(controller) = &self.rule else { return None };
        let mut controller = controller.lock();
        let answer = event(&mut controller);
        self.value.store(controller.level(), Relaxed);
        if let Some(change) = controller.take_change() {
            record(change);
        }
        Some(answer)
    }

    pub fn follow_pool(&self) {
        if let (Rule::OfPool { spare, most }, Some(executor)) =
            (&self.rule, self.executor.as_ref().and_then(Weak::upgrade))
        {
            self.value.store((executor.threads() + spare).min(*most), Relaxed);
        }
    }
}
