//! Finding a thread for every task. Each change to the state ends in [`Scheduler::dispatch`].

use std::sync::Arc;
use std::time::Duration;

use super::crew::Bell;
use super::{Phase, Scheduler, State, worker};
use crate::sync::{self, MutexGuard, thread};
use crate::{Size, ThreadRefused};

/// After a refusal, a pool that has threads does not ask the system for more for this long.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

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
    pub(super) fn dispatch(self: &Arc<Self>, state: MutexGuard<'_, State>) {
        self.dispatch_with(state, Calls::default());
    }

    pub(super) fn dispatch_with(self: &Arc<Self>, mut state: MutexGuard<'_, State>, mut calls: Calls) {
        while state.backlog() > 0 && self.summon(&mut state, &mut calls) {}
        if state.needs_timekeeper() {
            self.summon(&mut state, &mut calls);
        }
        self.offer_room(&mut state);
        drop(state);
        if let Some(bell) = calls.bell {
            bell.notify_one();
        }
        if let Some(refusal) = calls.refusal {
            worker::contain_panic(|| (self.settings.on_thread_refused.0)(&refusal));
        }
    }

    /// Wakes the senders that wait, if there is room.
    pub(super) fn offer_room(&self, state: &mut State) {
        if state.senders_wait && (self.has_room(state) || state.phase != Phase::Open) {
            state.senders_wait = false;
            self.room.notify_all();
        }
    }

    /// Gets one more thread coming, if one sleeps or may start.
    fn summon(self: &Arc<Self>, state: &mut State, calls: &mut Calls) -> bool {
        if let Some(bell) = state.crew.call() {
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
        if state.crew.len() > 0 && state.refused_at.is_some_and(|then| now < then + PAUSE_AFTER_REFUSAL) {
            return false;
        }
        let name = match state.crew.ever_started + 1 {
            1 if self.settings.size == Size::fixed(1) => self.settings.name.clone(),
            number => format!("{}-{number}", self.settings.name),
        };
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = self.settings.stack_size {
            builder = builder.stack_size(bytes);
        }
        let scheduler = Arc::clone(self);
        match builder.spawn(move || worker::work(&scheduler)) {
            Ok(started) => {
                state.crew.join(started.thread().id());
                state.crew.ever_started += 1;
                state.refused_at = None;
                true
            }
            Err(cause) => {
                if state.refused_at.replace(now).is_none() {
                    calls.refusal = Some(Box::new(ThreadRefused { thread: name, cause }));
                }
                false
            }
        }
    }
}
