//! The scheduler: the state that a pool and its threads share. Every decision is taken under one lock.

mod activity;
mod admission;
mod dispatch;
mod idle_policy;
mod job;
mod queue;
mod state;
mod supervisor;
mod tuner;
mod worker;
mod worker_set;

use std::sync::Arc;

pub(crate) use self::admission::SubmitMode;
use self::job::Job;
pub(crate) use self::job::{TaskOptions, Work};
pub(crate) use self::queue::Priority;
use self::state::{Phase, State};
use crate::monitor::Snapshot;
use crate::settings::Settings;
use crate::size::Limits;
use crate::sync::{self, Condvar, Mutex, MutexGuard, thread};
use crate::unwind;

type Guard<'a> = MutexGuard<'a, State>;

pub(crate) struct Scheduler {
    pub settings: Settings,
    state: Mutex<State>,
    /// Senders wait here while the queue is full.
    room: Condvar,
    /// Notified when the last thread leaves.
    emptied: Condvar,
}

impl Scheduler {
    pub fn new(settings: Settings, limits: Limits) -> Self {
        let state = Mutex::new(State::new(limits, settings.monitored));
        Self { settings, state, room: Condvar::new(), emptied: Condvar::new() }
    }

    #[inline]
    fn lock(&self) -> Guard<'_> {
        sync::lock_backing_off(&self.state)
    }

    /// Whether waiting for queued tasks could be in vain, because the caller holds one of the pool's
    /// threads or there is none.
    pub fn caller_must_help(&self) -> bool {
        let state = self.lock();
        state.workers.is_empty() || state.workers.contains(thread::current().id())
    }

    /// Takes back the tickets of a scope whose owner ran the tasks, or deep recursion would fill the queue.
    pub fn discard_spent(self: &Arc<Self>) {
        let mut state = self.lock();
        state.queue.trim_newest(Job::is_spent);
        self.dispatch(state);
    }

    pub fn max_threads(&self) -> usize {
        self.lock().limits.max
    }

    pub fn resize(self: &Arc<Self>, limits: Limits) {
        let mut state = self.lock();
        state.set_limits(limits);
        state.wake_all();
        self.dispatch(state);
    }

    pub fn snapshot(self: &Arc<Self>) -> Snapshot {
        let mut state = self.lock();
        state.release_due();
        let snapshot = state.snapshot();
        self.dispatch(state);
        snapshot
    }

    /// Begins to drain.
    pub fn close(self: &Arc<Self>) {
        let mut state = self.lock();
        if state.phase == Phase::Open {
            state.phase = Phase::Draining;
            state.stop_if_drained();
        }
        self.dispatch(state);
    }

    pub fn wait_until_stopped(self: &Arc<Self>) {
        let caller = thread::current().id();
        let mut state = self.lock();
        while !state.workers.is_empty() && !state.workers.contains(caller) {
            state = sync::wait(&self.emptied, state);
        }
        if state.workers.is_empty() && state.phase == Phase::Draining {
            // The system refuses every thread, so the caller stands in for one.
            state.workers.add(caller);
            drop(state);
            worker::work(self);
            self.wait_until_stopped();
        }
    }

    pub fn stop(self: &Arc<Self>) {
        let mut state = self.lock();
        state.phase = Phase::Stopped;
        let abandoned = std::mem::take(&mut state.queue);
        state.wake_all();
        self.dispatch(state);
        for job in abandoned.into_tasks() {
            unwind::contain(|| drop(job));
        }
    }
}
