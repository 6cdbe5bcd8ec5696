//! The life of one thread.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::activity::SystemThread;
use super::crew::Bell;
use super::state::{Phase, State};
use super::warmth::Shift;
use super::{Guard, Job, Scheduler};
use crate::sync::{self, thread};

/// Runs tasks until the thread retires or the pool stops. The crew must already list the thread as coming.
pub(super) fn work(scheduler: &Arc<Scheduler>) {
    let bell = Bell::default();
    let mut idle_since = None;
    let mut state = scheduler.lock();
    state.crew.arrive(thread::current().id(), SystemThread::current());
    state.record_shift(Shift::Started);
    while state.phase != Phase::Stopped && state.crew.len() <= state.limits.max {
        state.release_due();
        if let Some(job) = state.queue.pop() {
            state = run(scheduler, state, job);
            idle_since = None;
            if state.queue.ready() == 0 {
                state = linger(scheduler, state);
            }
        } else if state.stop_if_drained() {
            break;
        } else if let ControlFlow::Continue(alarm) = plan_sleep(&mut state, &mut idle_since) {
            state = sleep(state, &bell, alarm);
        } else {
            break;
        }
    }
    state.crew.leave(thread::current().id());
    state.record_shift(Shift::SleptOrLeft);
    // The task that this thread just ran may have been the last, or have made room for a sender.
    state.stop_if_drained();
    if state.crew.is_empty() {
        scheduler.emptied.notify_all();
    }
    scheduler.dispatch(state);
}

fn run<'a>(scheduler: &'a Arc<Scheduler>, mut state: Guard<'a>, job: Job) -> Guard<'a> {
    state.crew.running += 1;
    let attempt = state.begin_attempt();
    scheduler.dispatch(state);
    let started = job.ready_at.map(|ready_at| (ready_at, sync::now()));
    job.run();
    let times = started.map(|(ready_at, start)| (ready_at, start, sync::now()));
    let mut state = scheduler.lock();
    state.crew.running -= 1;
    state.done += 1;
    if let Some(attempt) = attempt {
        state.end_attempt(attempt);
    }
    if let Some(((ready_at, start, end), meter)) = times.zip(state.meter.as_mut()) {
        meter.wait.record(start - ready_at);
        meter.run.record(end - start);
        state.record_demand(|| end);
    }
    state
}

/// Gives a sender in full flow a moment to send the next task, which saves it a system call.
fn linger<'a>(scheduler: &'a Arc<Scheduler>, mut state: Guard<'a>) -> Guard<'a> {
    state.crew.coming += 1;
    scheduler.dispatch(state);
    sync::spin_a_moment();
    let mut state = scheduler.lock();
    state.crew.coming -= 1;
    state
}

/// Decides whether an idle thread retires, and if not, when it must wake by itself.
fn plan_sleep(state: &mut State, idle_since: &mut Option<Instant>) -> ControlFlow<(), Option<Instant>> {
    if let Some(due) = state.unwatched_due() {
        return ControlFlow::Continue(Some(due));
    }
    if state.crew.len() <= state.limits.keep {
        return ControlFlow::Continue(None);
    }
    let (now, keep_alive) = (sync::now(), state.limits.keep_alive);
    let since = idle_since.get_or_insert(now);
    if now - *since >= keep_alive {
        if state.warmth.as_ref().is_none_or(|warmth| state.crew.len() > warmth.threads_to_keep()) {
            return ControlFlow::Break(());
        }
        *since = now;
    }
    ControlFlow::Continue(since.checked_add(keep_alive))
}

fn sleep<'a>(mut state: Guard<'a>, bell: &Bell, alarm: Option<Instant>) -> Guard<'a> {
    state.crew.lie_down(bell, alarm);
    state.record_shift(Shift::SleptOrLeft);
    state = match alarm {
        Some(alarm) => sync::wait_until(bell, state, alarm),
        None => sync::wait(bell, state),
    };
    state.crew.get_up(bell);
    state.record_shift(Shift::Woke);
    state
}
