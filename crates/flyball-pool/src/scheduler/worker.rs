//! The main loop of a worker thread.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::activity::SystemThread;
use super::idle_policy::Transition;
use super::state::{Phase, State};
use super::worker_set::Parker;
use super::{Guard, Job, Scheduler};
use crate::sync::{self, thread};

/// Runs tasks until the thread retires or the pool stops. It must already be listed as searching.
pub(super) fn work(scheduler: &Arc<Scheduler>) {
    let parker = Parker::default();
    let mut idle_since = None;
    let mut state = scheduler.lock();
    state.workers.mark_started(thread::current().id(), SystemThread::current());
    state.record_transition(Transition::Started);
    while state.phase != Phase::Stopped && state.workers.len() <= state.limits.max {
        state.release_due();
        if let Some(job) = state.queue.pop() {
            state = run(scheduler, state, job);
            idle_since = None;
            if state.queue.ready() == 0 {
                state = spin_for_work(scheduler, state);
            }
        } else if state.stop_if_drained() {
            break;
        } else if let ControlFlow::Continue(deadline) = plan_sleep(&mut state, &mut idle_since) {
            state = sleep(state, &parker, deadline);
        } else {
            break;
        }
    }
    state.workers.remove(thread::current().id());
    state.record_transition(Transition::SleptOrLeft);
    // The task that this thread just ran may have been the last, or have made room for a sender.
    state.stop_if_drained();
    if state.workers.is_empty() {
        scheduler.emptied.notify_all();
    }
    scheduler.dispatch(state);
}

fn run<'a>(scheduler: &'a Arc<Scheduler>, mut state: Guard<'a>, job: Job) -> Guard<'a> {
    state.workers.running += 1;
    let attempt = state.begin_attempt();
    scheduler.dispatch(state);
    let started = job.ready_at.map(|ready_at| (ready_at, sync::now()));
    job.run();
    let times = started.map(|(ready_at, start)| (ready_at, start, sync::now()));
    let mut state = scheduler.lock();
    state.workers.running -= 1;
    state.done += 1;
    if let Some(attempt) = attempt {
        state.end_attempt(attempt);
    }
    if let Some((ready_at, start, end)) = times
        && let Some(metrics) = &mut state.metrics
    {
        metrics.wait.record(start - ready_at);
        metrics.run.record(end - start);
        state.record_demand(|| end);
    }
    state
}

/// Gives a busy sender a moment to send the next task, which saves it a system call.
fn spin_for_work<'a>(scheduler: &'a Arc<Scheduler>, mut state: Guard<'a>) -> Guard<'a> {
    state.workers.searching += 1;
    scheduler.dispatch(state);
    sync::spin_briefly();
    let mut state = scheduler.lock();
    state.workers.searching -= 1;
    state
}

/// Decides whether an idle thread retires, and if not, when it must wake by itself.
fn plan_sleep(state: &mut State, idle_since: &mut Option<Instant>) -> ControlFlow<(), Option<Instant>> {
    if let Some(due) = state.unwatched_due() {
        return ControlFlow::Continue(Some(due));
    }
    if state.workers.len() <= state.limits.keep {
        return ControlFlow::Continue(None);
    }
    let now = sync::now();
    let keep_alive = state.limits.keep_alive;
    let since = idle_since.get_or_insert(now);
    if now - *since >= keep_alive {
        if state
            .idle_policy
            .as_ref()
            .is_none_or(|idle_policy| state.workers.len() > idle_policy.threads_to_keep())
        {
            return ControlFlow::Break(());
        }
        *since = now;
    }
    ControlFlow::Continue(since.checked_add(keep_alive))
}

fn sleep<'a>(mut state: Guard<'a>, parker: &Parker, deadline: Option<Instant>) -> Guard<'a> {
    state.workers.mark_asleep(parker, deadline);
    state.record_transition(Transition::SleptOrLeft);
    state = match deadline {
        Some(deadline) => sync::wait_until(parker, state, deadline),
        None => sync::wait(parker, state),
    };
    state.workers.mark_awake(parker);
    state.record_transition(Transition::Woke);
    state
}
