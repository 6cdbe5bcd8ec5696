//! Finding a thread for every task. Each change to the state ends in [`Scheduler::dispatch`].

use std::sync::Arc;
use std::time::Duration;

use super::crew::Bell;
use super::state::{Phase, State};
use super::{Guard, Scheduler, worker};
use crate::{ThreadRefused, sync, unwind};

/// After a refusal, a pool that has threads does not ask the system for more for this long.
pub(super) const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

/// What is left to do once the lock is released.
#[derive(Default)]
#[must_use]
pub(super) struct Calls {
    bell: Option<Bell>,
    refusal: Option<Box<ThreadRefused>>,
}

impl Calls {
    /// Nearly always there is one bell, and it rings after the unlock so its thread finds the lock free.
    fn ring(&mut self, bell: Bell) {
        if let Some(earlier) = self.bell.replace(bell) {
            earlier.notify_one();
        }
    }
}

impl Scheduler {
    /// Restores the pool's invariant, then unlocks. The invariant: each ready task has a thread coming for
    /// it, and some thread will be up when the next delayed task is due, unless all threads are at work and
    /// no more may start.
    #[inline]
    pub(super) fn dispatch(self: &Arc<Self>, state: Guard<'_>) {
        self.dispatch_with(state, Calls::default());
    }

    #[inline]
    pub(super) fn dispatch_with(self: &Arc<Self>, mut state: Guard<'_>, mut calls: Calls) {
        while state.backlog() > 0 && self.summon(&mut state, &mut calls) {}
        if state.needs_timekeeper() {
            self.summon(&mut state, &mut calls);
        }
        self.summon_governor(&mut state);
        self.publish(&mut state);
        drop(state);
        if let Some(bell) = calls.bell {
            bell.notify_one();
        }
        if let Some(refusal) = calls.refusal {
            unwind::contain(|| (self.settings.on_thread_refused.0)(&refusal));
        }
    }

    /// Tells the monitor and the waiting senders about a change in demand.
    #[inline]
    fn publish(&self, state: &mut State) {
        state.record_demand(sync::now);
        if state.senders_mark.is_some_and(|mark| state.has_room(mark) || state.phase != Phase::Open) {
            state.senders_mark = None;
            self.room.notify_all();
        }
    }

    /// Gets one more thread coming, if one sleeps or may start.
    fn summon(self: &Arc<Self>, state: &mut State, calls: &mut Calls) -> bool {
        if let Some(bell) = state.crew.call() {
            if let Some(warmth) = &mut state.warmth {
                warmth.wake.begin(sync::now());
            }
            calls.ring(bell);
            return true;
        }
        state.limits.may_add_thread(state.crew.len(), state.backlog() > self.settings.capacity)
            && self.start_thread(state, calls)
    }

    /// Runs under the lock, so that nobody counts on a thread that the system then refuses.
    #[cold]
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State, calls: &mut Calls) -> bool {
        let now = sync::now();
        let just_refused = state.crew.refused_at.is_some_and(|then| now < then + PAUSE_AFTER_REFUSAL);
        if just_refused && !state.crew.is_empty() {
            return false;
        }
        let name = match state.limits.max {
            1 if !state.limits.tuned => self.settings.name.clone(),
            _ => format!("{}-{}", self.settings.name, state.crew.ever_started + 1),
        };
        let scheduler = Arc::clone(self);
        match sync::start_thread(name.clone(), self.settings.stack_size, move || worker::work(&scheduler)) {
            Ok(thread) => {
                state.crew.join(thread);
                state.crew.ever_started += 1;
                state.crew.refused_at = None;
                if let Some(warmth) = &mut state.warmth {
                    warmth.start.begin(now);
                }
                true
            }
            Err(cause) => {
                state.crew.ever_refused += 1;
                if state.crew.refused_at.replace(now).is_none() {
                    calls.refusal = Some(Box::new(ThreadRefused { thread: name, cause }));
                }
                false
            }
        }
    }
}
