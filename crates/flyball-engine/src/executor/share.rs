//! One job's quota of the threads of a pool that many jobs use.
//!
//! Tasks over the quota wait here, and so never in front of other jobs' tasks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Executor, Task};

/// Runs a limited number of tasks at once on a pool.
#[derive(Clone)]
pub struct PoolQuota(Arc<Inner>);

struct Inner {
    pool: Arc<dyn Executor>,
    /// A thread of the job's own, so that its timers end with it.
    timers: Arc<dyn Executor>,
    max_threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: usize,
    waiting: VecDeque<Task>,
}

impl PoolQuota {
    /// A share of `max_threads` of the threads of `pool`.
    pub fn new(pool: Arc<dyn Executor>, max_threads: usize, timers: Arc<dyn Executor>) -> Self {
        Self(Arc::new(Inner { pool, timers, max_threads, state: Mutex::default() }))
    }

    fn start(self, task: Task) {
        let pool = self.0.pool.clone();
        let run = move || {
            task();
            self.start_next();
        };
        pool.run(0.0, Box::new(run));
    }

    /// The next task joins the back of the pool's queue, which is what makes jobs alternate.
    fn start_next(self) {
        let mut state = self.0.state.lock();
        let Some(next) = state.waiting.pop_front() else {
            state.running -= 1;
            return;
        };
        drop(state);
        self.start(next);
    }
}

impl Executor for PoolQuota {
    fn run(&self, _priority: f64, task: Task) {
        let mut state = self.0.state.lock();
        if state.running == self.0.max_threads {
            state.waiting.push_back(task);
            return;
        }
        state.running += 1;
        drop(state);
        self.clone().start(task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        self.0.timers.run_after(wait, task);
    }

    fn threads(&self) -> usize {
        self.0.max_threads
    }
}
