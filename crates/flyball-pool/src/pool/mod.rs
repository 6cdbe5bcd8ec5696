//! The pool, and the builders of a pool and of a task.

mod builder;
mod task;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::builder::{Builder, UnstartedPool};
pub use self::task::TaskBuilder;
use crate::monitor::Snapshot;
use crate::scheduler::{Scheduler, TaskOptions};
use crate::{BuildError, Declined, Rejected, Scope, Size, TaskHandle};

/// A pool of threads. Share it by reference or in an [`Arc`].
///
/// Dropping it never waits: accepted tasks still run, and then the threads end. To wait for them, call
/// [`shutdown`](Self::shutdown).
pub struct Pool {
    scheduler: Arc<Scheduler>,
}

impl Pool {
    /// Begins the settings of a new pool.
    ///
    /// ```
    /// use std::time::Duration;
    /// use flyball_pool::{Pool, Size, WhenFull};
    ///
    /// let imports = Pool::builder()
    ///     .name("imports")
    ///     .size(Size::elastic(4, 32, Duration::from_secs(10)))
    ///     .capacity(1000)
    ///     .when_full(WhenFull::Reject)
    ///     .build()?
    ///     .start();
    /// assert_eq!(imports.threads(), 32);
    /// # Ok::<(), flyball_pool::BuildError>(())
    /// ```
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Queues a task and returns a handle to its result. If the task panics, only that handle fails.
    ///
    /// # Errors
    ///
    /// See [`Rejected`].
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.task().spawn(task)
    }

    /// Queues a task that has no result. If it panics, the panic hook reports that and the thread goes on.
    ///
    /// # Errors
    ///
    /// See [`Rejected`].
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.task().execute(task)
    }

    /// Like [`execute`](Self::execute), but never waits, whatever the pool's [`WhenFull`](crate::WhenFull):
    /// a task that does not fit is handed back.
    ///
    /// ```
    /// # let pool = flyball_pool::Pool::builder().build()?.start();
    /// if let Err(declined) = pool.offer(|| println!("sent")) {
    ///     (declined.task)(); // The sender does the work itself.
    /// }
    /// # Ok::<(), flyball_pool::BuildError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// See [`Declined`].
    pub fn offer<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), Declined<F>> {
        self.task().offer(task)
    }

    /// Queues the next part of work that was accepted earlier. This never waits, and the task is accepted
    /// even when the queue is full or the pool is draining. Only a pool that has stopped drops it.
    pub fn resume(&self, task: impl FnOnce() + Send + 'static) {
        self.task().resume(task);
    }

    /// Like [`resume`](Self::resume), once `delay` has passed.
    pub fn resume_after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) {
        self.task().delay(delay).resume(task);
    }

    /// Begins a task with a priority or a delay.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let pool = flyball_pool::Pool::builder().build()?.start();
    /// let retry = pool.task().priority(9.5).delay(Duration::from_millis(5)).spawn(|| "sent")?;
    /// assert_eq!(retry.join()?, "sent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder { pool: self, options: TaskOptions::default() }
    }

    /// Runs `body`, whose tasks may borrow from the caller, and waits for them all.
    ///
    /// Scoped tasks are never rejected and always run. One of the pool's own threads runs its scope's tasks
    /// instead of waiting for them, so scopes nest even on one thread. Any other caller runs them only if
    /// the pool has stopped or can get no thread.
    ///
    /// ```
    /// use flyball_pool::Pool;
    ///
    /// fn sum(pool: &Pool, numbers: &[u64]) -> u64 {
    ///     if numbers.len() <= 100 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let mut left_sum = 0;
    ///     let right_sum = pool.scope(|scope| {
    ///         scope.spawn(|| left_sum = sum(pool, left));
    ///         sum(pool, right)
    ///     });
    ///     left_sum + right_sum
    /// }
    ///
    /// let pool = Pool::builder().threads(1).build()?.start();
    /// assert_eq!(sum(&pool, &Vec::from_iter(1..=1000)), 500_500);
    /// # Ok::<(), flyball_pool::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Once every task has ended, with the panic of `body`, or else of the first task that panicked.
    pub fn scope<'env, T>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
        Scope::run(&self.scheduler, body)
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.scheduler.settings.name
    }

    /// The most threads that may run now. [`snapshot`](Self::snapshot) has the number alive.
    pub fn threads(&self) -> usize {
        self.scheduler.max_threads()
    }

    /// Changes the rule for the number of threads. New ones start at once if tasks wait, and those over the
    /// new limit end after their current task.
    ///
    /// # Errors
    ///
    /// If the size allows no thread or `core` is above `max`. The pool then stays as it was.
    pub fn resize(&self, size: Size) -> Result<(), BuildError> {
        self.scheduler.resize(size.limits()?);
        Ok(())
    }

    /// The pool's counts, all from the same instant.
    pub fn snapshot(&self) -> Snapshot {
        self.scheduler.snapshot()
    }

    /// Rejects new tasks and waits until the accepted ones have run, including delayed tasks, each at its
    /// time, and whatever they [`resume`](Self::resume). Called from one of the pool's own threads, it does
    /// not wait.
    pub fn shutdown(&self) {
        self.scheduler.close();
        self.scheduler.wait_until_stopped();
    }

    /// Rejects new tasks and drops the queued and delayed ones. It does not wait for those that are
    /// running; [`shutdown`](Self::shutdown) afterwards does.
    pub fn shutdown_now(&self) {
        self.scheduler.stop();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.scheduler.close();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .field("threads", &self.threads())
            .finish_non_exhaustive()
    }
}
