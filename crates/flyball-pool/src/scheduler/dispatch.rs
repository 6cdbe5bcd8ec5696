//! Finding a thread for every task. Each change to the state ends in [`Scheduler::dispatch`].

use std::sync::Arc;
use std::time::Duration;

use super::state::{Phase, State};
use super::worker_set::Parker;
use super::{Guard, Scheduler, worker};
use crate::{ThreadRefused, sync, unwind};

/// After a refusal, a pool that has threads does not ask the system for more for this long.
pub(super) const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

/// What is left to do once the lock is released.
#[derive(Default)]
#[must_use]
pub(super) struct Deferred {
    parker: Option<Parker>,
    refusal: Option<Box<ThreadRefused>>,
}

impl Deferred {
    /// There is nearly always one thread to wake. It is notified after the unlock, so it finds the lock free.
    fn wake(&mut self, parker: Parker) {
        if let Some(earlier) = self.parker.replace(parker) {
            earlier.notify_one();
        }
    }
}

impl Scheduler {
    /// Restores the pool's invariant, then unlocks. The invariant: each ready task has a thread searching
    /// for it, and some thread will be awake when the next delayed task is due, unless all threads are busy
    /// and no more may start.
    #[inline]
    pub(super) fn dispatch(self: &Arc<Self>, state: Guard<'_>) {
        self.dispatch_with(state, Deferred::default());
    }

    #[inline]
    pub(super) fn dispatch_with(self: &Arc<Self>, mut state: Guard<'_>, mut deferred: Deferred) {
        while state.backlog() > 0 && self.wake_or_start(&mut state, &mut deferred) {}
        if state.needs_timer() {
            self.wake_or_start(&mut state, &mut deferred);
        }
        self.ensure_supervisor(&mut state);
        self.publish(&mut state);
        drop(state);
        if let Some(parker) = deferred.parker {
            parker.notify_one();
        }
        if let Some(refusal) = deferred.refusal {
            unwind::contain(|| (self.settings.on_thread_refused.0)(&refusal));
        }
    }

    /// Tells the monitor and the waiting senders about a change in demand.
    #[inline]
    fn publish(&self, state: &mut State) {
        state.record_demand(sync::now);
        if state
            .sender_watermark
            .is_some_and(|watermark| state.has_room(watermark) || state.phase != Phase::Open)
        {
            state.sender_watermark = None;
            self.room.notify_all();
        }
    }

    /// Gets one more thread searching, if one sleeps or may start.
    fn wake_or_start(self: &Arc<Self>, state: &mut State, deferred: &mut Deferred) -> bool {
        if let Some(parker) = state.workers.pop_sleeper() {
            if let Some(idle_policy) = &mut state.idle_policy {
                idle_policy.wake.begin(sync::now());
            }
            deferred.wake(parker);
            return true;
        }
        let queue_overflows = state.backlog() > self.settings.capacity;
        state.limits.may_add_thread(state.workers.len(), queue_overflows)
            && self.start_thread(state, deferred)
    }

    /// Runs under the lock, so that nobody counts on a thread that the system then refuses.
    #[cold]
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State, deferred: &mut Deferred) -> bool {
        let now = sync::now();
        let just_refused = state.workers.refused_at.is_some_and(|then| now < then + PAUSE_AFTER_REFUSAL);
        if just_refused && !state.workers.is_empty() {
            return false;
        }
        let name = match state.limits.max {
            1 if !state.limits.tuned => self.settings.name.clone(),
            _ => format!("{}-{}", self.settings.name, state.workers.ever_started + 1),
        };
        let scheduler = Arc::clone(self);
        match sync::start_thread(name.clone(), self.settings.stack_size, move || worker::work(&scheduler)) {
            Ok(thread) => {
                state.workers.add(thread);
                state.workers.ever_started += 1;
                state.workers.refused_at = None;
                if let Some(idle_policy) = &mut state.idle_policy {
                    idle_policy.start.begin(now);
                }
                true
            }
            Err(cause) => {
                state.workers.ever_refused += 1;
                let is_first_in_a_row = state.workers.refused_at.is_none();
                state.workers.refused_at = Some(now);
                if is_first_in_a_row {
                    deferred.refusal = Some(Box::new(ThreadRefused { thread: name, cause }));
                }
                false
            }
        }
    }
}
