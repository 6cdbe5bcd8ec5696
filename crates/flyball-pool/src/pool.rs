//! The pool's public face.

use std::sync::Arc;
use std::time::Duration;

use crate::Builder;
use crate::scheduler::Scheduler;

/// A pool of threads. Dropping it never waits: accepted tasks still run, and then the threads end.
pub struct Pool {
    pub(crate) scheduler: Arc<Scheduler>,
}

impl Pool {
    /// Begins the settings of a new pool.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Queues work that resumes: it never waits and is accepted even when the queue is full.
    pub fn resume(&self, task: impl FnOnce() + Send + 'static) {
        self.resume_after(Duration::ZERO, task);
    }

    /// Like [`resume`](Self::resume), once `delay` has passed.
    pub fn resume_after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) {
        self.scheduler.resume(Box::new(task), delay);
    }

    /// The most threads that may run now.
    pub fn threads(&self) -> usize {
        self.scheduler.max_threads()
    }

    /// Drops the queued and delayed tasks, and does not wait for those that are running.
    pub fn shutdown_now(&self) {
        self.scheduler.stop();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.scheduler.close();
    }
}
