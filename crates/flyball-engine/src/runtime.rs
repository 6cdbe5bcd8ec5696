//! What jobs borrow from the machine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Change, Gate, Locks};

/// The pool of the `dynamic` steps that name no other.
pub const GENERAL_POOL: &str = "general";

/// A piece of work for an [`Executor`].
pub type Task = Box<dyn FnOnce() + Send>;

/// One or more threads. No method blocks, refuses or runs the task itself; the engine bounds
/// how many tasks it has outstanding.
pub trait Executor: Send + Sync {
    /// Runs `task` as soon as a thread is free and no task with a higher priority waits.
    fn run(&self, priority: f64, task: Task);

    /// Runs `task` once `wait` has passed.
    fn run_after(&self, wait: Duration, task: Task);

    /// The most threads that it may have now.
    fn threads(&self) -> usize;
}

/// A pool that jobs share by name.
#[derive(Clone)]
pub struct SharedPool {
    /// Its threads.
    pub executor: Arc<dyn Executor>,
    /// Present if it has rules for its queue. A step that names it then sends each message as a task.
    pub gate: Option<Arc<Gate>>,
}

/// Everything that a job needs from the machine, so that tests can simulate it.
pub trait Runtime: Send + Sync {
    /// The pool with this name. If it has no size yet, it gets `threads`.
    fn pool(&self, name: &str, threads: usize) -> SharedPool;

    /// A new thread, which ends when it is dropped.
    fn thread(&self, name: &str) -> Arc<dyn Executor>;

    /// Like [`Self::thread`], for one that runs no expression, and so may be given up while it has nothing to do.
    fn io_thread(&self, name: &str) -> Arc<dyn Executor> {
        self.thread(name)
    }

    /// The locks that all jobs share.
    fn locks(&self) -> &Arc<Locks>;

    /// The time.
    fn now(&self) -> Instant;

    /// Hears that a job which was at rest has work, and so needs its [ticks](crate::Job::tick) again.
    fn stirred(&self) {}

    /// Takes note of a change of level.
    fn record(&self, _change: Change) {}

    /// Whether steps keep the histograms that monitors read.
    fn is_monitored(&self) -> bool {
        false
    }
}
