//! A task as the queue holds it.

use std::time::{Duration, Instant};

use super::Priority;
use crate::unwind;

pub(crate) trait Work: Send + 'static {
    fn run(self: Box<Self>);

    /// Whether running it, or dropping it, would do nothing.
    fn is_spent(&self) -> bool {
        false
    }
}

impl<F: FnOnce() + Send + 'static> Work for F {
    fn run(self: Box<Self>) {
        self();
    }
}

pub(super) struct Job {
    work: Box<dyn Work>,
    /// Set only if the pool is monitored.
    pub ready_at: Option<Instant>,
}

impl Job {
    pub fn new(work: Box<dyn Work>) -> Self {
        Self { work, ready_at: None }
    }

    pub fn run(self) {
        unwind::contain(|| self.work.run());
    }

    pub fn is_spent(&self) -> bool {
        self.work.is_spent()
    }
}

/// What decides when a job runs.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct TaskOptions {
    pub priority: Priority,
    pub delay: Duration,
}
