//! The life of one thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use super::crew::Bell;
use super::{Phase, Scheduler, State};
use crate::sync::{self, MutexGuard, thread};

/// Runs tasks until the thread retires or the pool stops. The crew must already list the thread as coming.
pub(super) fn work(scheduler: &Arc<Scheduler>) {
    let bell = Bell::default();
    let mut idle_since = None;
    let mut state = scheduler.lock();
    state.crew.coming -= 1;
    while state.phase != Phase::Stopped && state.crew.len() <= state.limits.max {
        if state.queue.delayed() > 0 {
            state.queue.release_due(sync::now());
        }
        if let Some(task) = state.queue.pop() {
            state.crew.running += 1;
            scheduler.dispatch(state);
            contain_panic(task);
            state = scheduler.lock();
            state.crew.running -= 1;
            idle_since = None;
            continue;
        }
        if state.stop_if_drained() {
            break;
        }
        let now = sync::now();
        let retirement = retirement(&state, *idle_since.get_or_insert(now));
        if retirement.is_some_and(|time| time <= now) {
            break;
        }
        scheduler.offer_room(&mut state);
        state = sleep(state, &bell, retirement);
    }
    state.crew.leave(thread::current().id());
    if state.crew.len() == 0 {
        scheduler.emptied.notify_all();
    }
    // This thread may have been called for a task, or have been the timekeeper.
    scheduler.dispatch(state);
}

/// When an idle thread retires, unless it is one of those that stay.
fn retirement(state: &State, idle_since: Instant) -> Option<Instant> {
    let keeps_time = state.queue.next_due().is_some_and(|due| !state.crew.is_up_by(due));
    if keeps_time || state.crew.len() <= state.limits.keep {
        return None;
    }
    idle_since.checked_add(state.limits.keep_alive)
}

fn sleep<'a>(
    mut state: MutexGuard<'a, State>,
    bell: &Bell,
    retirement: Option<Instant>,
) -> MutexGuard<'a, State> {
    let next_due = state.queue.next_due();
    state = match state.crew.lie_down(bell, retirement, next_due) {
        Some(alarm) => sync::wait_until(bell, state, alarm),
        None => sync::wait(bell, state),
    };
    state.crew.get_up(bell);
    state
}

/// Runs foreign code so that its panic, which the panic hook has reported, cannot end this thread.
pub(super) fn contain_panic(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        // Dropping the payload is foreign code too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}
