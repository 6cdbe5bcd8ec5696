//! How many tasks may run at once.

use std::num::NonZeroUsize;

use flyball_engine::{Attempt, CallContext, MessageError, Tuner};
use parking_lot::Mutex;

/// The highest limit that tuning may try.
const MAX_TUNED: usize = 256;

pub(super) struct Limit {
    given: Option<NonZeroUsize>,
    step: String,
    /// Shared by all messages, so that each goes on from what the last has found.
    tuner: Mutex<Option<Tuner>>,
}

impl Limit {
    pub fn new(given: Option<NonZeroUsize>, step: &str) -> Self {
        Self { given, step: step.into(), tuner: Mutex::default() }
    }

    pub fn is_tuned(&self) -> bool {
        self.given.is_none()
    }

    /// Before a graph starts. `last` is the limit of the last one that is saved. A named pool takes the place of tuning.
    pub fn begin(&self, last: Option<usize>, context: &CallContext) {
        if !self.is_tuned() || context.pool_capacity().is_some() {
            return;
        }
        self.tuner.lock().get_or_insert_with(|| match last {
            Some(level) => Tuner::starting_at(level.clamp(1, MAX_TUNED), MAX_TUNED, None, context.now()),
            None => Tuner::new(MAX_TUNED, None, context.now()),
        });
    }

    /// Tasks that queued for a pool's threads would no longer go by their paths.
    pub fn get(&self, context: &CallContext) -> usize {
        let own = self.given.map(NonZeroUsize::get).or_else(|| self.tuner.lock().as_ref().map(Tuner::level));
        own.into_iter().chain(context.pool_capacity()).min().unwrap_or(1).max(1)
    }

    pub fn start(&self, context: &CallContext) -> Option<Attempt> {
        self.tune(context, |tuner| tuner.start(context.now()))
    }

    pub fn finish(&self, attempt: Attempt, error: Option<&MessageError>, context: &CallContext) {
        self.tune(context, |tuner| tuner.finish(attempt, error, context.now()));
    }

    /// For a task whose time says nothing of load.
    pub fn cancel(&self, attempt: Attempt, context: &CallContext) {
        self.tune(context, |tuner| tuner.cancel(attempt, context.now()));
    }

    /// Says whether it should be called again soon, even if no task ends.
    pub fn tick(&self, has_backlog: bool, context: &CallContext) -> bool {
        self.tune(context, |tuner| {
            tuner.set_backlog(has_backlog, context.now());
            tuner.tick(None, context.now());
        });
        has_backlog && (self.is_tuned() || context.pool_capacity().is_some())
    }

    fn tune<T>(&self, context: &CallContext, event: impl FnOnce(&mut Tuner) -> T) -> Option<T> {
        let mut tuner = self.tuner.lock();
        let tuner = tuner.as_mut()?;
        let answer = event(tuner);
        tuner.take_changes(&self.step).for_each(|change| context.record(change));
        Some(answer)
    }
}
