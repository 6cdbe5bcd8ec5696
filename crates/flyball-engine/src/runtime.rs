//! The threads and the clock that jobs borrow.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flyball_pool::Pool;

/// A piece of work for an [`Executor`].
pub type Task = Box<dyn FnOnce() + Send>;

/// One or more threads. Neither method blocks, refuses or runs the task itself; the engine bounds
/// how many tasks it has outstanding.
pub trait Executor: Send + Sync {
    /// Runs `task` as soon as a thread is free.
    fn run(&self, task: Task);

    /// Runs `task` once `wait` has passed.
    fn run_after(&self, wait: Duration, task: Task);
}

/// Everything that a job needs from the machine, so that tests can simulate it.
pub trait Runtime: Send + Sync {
    /// The pool that `dynamic` steps share. The first job to ask gives it its size.
    fn pool(&self, threads: usize) -> Arc<dyn Executor>;

    /// A new thread, which ends when it is dropped.
    fn thread(&self, name: &str) -> Arc<dyn Executor>;

    /// The time.
    fn now(&self) -> Instant;
}

/// Real threads and the real clock.
#[derive(Default)]
pub struct Threads {
    general: OnceLock<Arc<dyn Executor>>,
}

impl Runtime for Threads {
    fn pool(&self, threads: usize) -> Arc<dyn Executor> {
        self.general.get_or_init(|| Pooled::start("general", threads)).clone()
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        Pooled::start(name, 1)
    }

    fn now(&self) -> Instant {
        Instant::now()
    }
}

struct Pooled(Pool);

impl Pooled {
    fn start(name: &str, threads: usize) -> Arc<dyn Executor> {
        let name = name.replace('\0', " ");
        let pool = Pool::builder().name(name).threads(threads).build();
        Arc::new(Self(pool.expect("a fixed pool of one or more threads is valid").start()))
    }
}

impl Executor for Pooled {
    fn run(&self, task: Task) {
        self.0.resume(task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        self.0.resume_after(wait, task);
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // What is left are the timers of cancelled messages.
        self.0.shutdown_now();
    }
}
