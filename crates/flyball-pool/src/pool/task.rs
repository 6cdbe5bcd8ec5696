//! Sending a task with a priority or a delay.

use std::time::Duration;

use crate::handle::with_handle;
use crate::scheduler::{Priority, SubmitMode, TaskOptions};
use crate::{Declined, Pool, Rejected, TaskHandle};

/// A priority and a delay for tasks. See [`Pool::task`].
#[derive(Debug, Clone, Copy)]
#[must_use = "nothing is sent until `spawn`, `execute`, `offer` or `resume` is called"]
pub struct TaskBuilder<'pool> {
    pub(super) pool: &'pool Pool,
    pub(super) options: TaskOptions,
}

impl TaskBuilder<'_> {
    /// Sets the priority (default 0). The highest goes first, equals go in order of arrival, and NaN counts
    /// as minus infinity. Low priorities wait for as long as higher ones keep coming.
    pub fn priority(mut self, priority: f64) -> Self {
        self.options.priority = Priority::new(priority);
        self
    }

    /// Keeps the task out of the queue until `delay` has passed. Until then it holds no thread and takes
    /// no room. Of several that are due, the longest overdue joins the queue first.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.options.delay = delay;
        self
    }

    /// Like [`Pool::spawn`].
    ///
    /// # Errors
    ///
    /// See [`Rejected`].
    pub fn spawn<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (task, handle) = with_handle(task);
        self.execute(task)?;
        Ok(handle)
    }

    /// Like [`Pool::execute`].
    ///
    /// # Errors
    ///
    /// See [`Rejected`].
    pub fn execute(self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.pool
            .scheduler
            .submit(task, self.options, SubmitMode::Blocking)
            .map_err(|declined| declined.reason)
    }

    /// Like [`Pool::offer`].
    ///
    /// # Errors
    ///
    /// See [`Declined`].
    pub fn offer<F: FnOnce() + Send + 'static>(self, task: F) -> Result<(), Declined<F>> {
        self.pool.scheduler.submit(task, self.options, SubmitMode::NonBlocking)
    }

    /// Like [`Pool::resume`].
    pub fn resume(self, task: impl FnOnce() + Send + 'static) {
        self.pool.scheduler.resume(Box::new(task), self.options);
    }
}
