//! Executors: the threads that tasks run on.
//!
//! Handing a task to an executor never blocks and never fails.

mod gate;
mod share;

use std::sync::Arc;
use std::time::Duration;

pub use gate::PoolGate;
pub(crate) use gate::PoolPermit;
pub use share::PoolQuota;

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

    /// Whether it searches for the best number of threads.
    fn is_tuned(&self) -> bool {
        false
    }
}

/// A pool that jobs share by name.
#[derive(Clone)]
pub struct SharedPool {
    /// Its threads.
    pub executor: Arc<dyn Executor>,
    /// Present if it has rules for its queue. A step that names it then sends each message as a task.
    pub gate: Option<Arc<PoolGate>>,
}
