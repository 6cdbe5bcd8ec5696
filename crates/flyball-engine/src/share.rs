//! One job's part of a pool that many use.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Executor, Task};

/// Runs at most so many tasks at once on a pool. The others wait here, and not in front of other jobs' tasks.
#[derive(Clone)]
pub struct Share(Arc<Inner>);

struct Inner {
    pool: Arc<dyn Executor>,
    /// A thread of the job's own, so that its timers end with it.
    timers: Arc<dyn Executor>,
    most: usize,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    running: usize,
    waiting: VecDeque<Task>,
}

impl Share {
    /// A share of `most` of the threads of `pool`.
    pub fn new(pool: Arc<dyn Executor>, most: usize, timers: Arc<dyn Executor>) -> Self {
        Self(Arc::new(Inner { pool, timers, most, line: Mutex::default() }))
    }

    /// The next task joins the back of the pool's queue, which is how jobs take turns.
    fn start(self, task: Task) {
        let pool = self.0.pool.clone();
        let run = move || {
            task();
            let mut line = self.0.line.lock();
            let next = line.waiting.pop_front();
            line.running -= usize::from(next.is_none());
            drop(line);
            if let Some(next) = next {
                self.start(next);
            }
        };
        pool.run(0.0, Box::new(run));
    }
}

impl Executor for Share {
    fn run(&self, _priority: f64, task: Task) {
        let mut line = self.0.line.lock();
        if line.running == self.0.most {
            return line.waiting.push_back(task);
        }
        line.running += 1;
        drop(line);
        self.clone().start(task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        self.0.timers.run_after(wait, task);
    }

    fn threads(&self) -> usize {
        self.0.most
    }
}
