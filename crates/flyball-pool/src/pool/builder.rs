//! The builder of a pool. Its settings are checked first, and the pool is started later.

use std::sync::Arc;

use crate::control::Change;
use crate::scheduler::Scheduler;
use crate::settings::{Handler, Settings, WhenFull};
use crate::size::Limits;
use crate::{BuildError, Pool, Size, ThreadRefused};

/// The settings of a pool. See [`Pool::builder`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Builder {
    settings: Settings,
}

impl Builder {
    /// Names the pool (default `pool`). Its threads are `<name>-1`, `<name>-2` and so on, and no number is
    /// used twice. The thread of a pool that may have only one is just `<name>`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = name.into();
        self
    }

    /// Sets the rule for the number of threads (default [`Size::auto`]).
    pub fn size(mut self, size: Size) -> Self {
        self.settings.size = size;
        self
    }

    /// Short for `size(Size::fixed(threads))`.
    pub fn threads(self, threads: usize) -> Self {
        self.size(Size::fixed(threads))
    }

    /// Sets each thread's stack size (default: that of [`std::thread`]).
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Sets how many tasks may wait for a thread (default 65,536). With 0, a task is accepted only when a
    /// thread can take it at once.
    pub fn capacity(mut self, tasks: usize) -> Self {
        self.settings.capacity = tasks;
        self
    }

    /// Sets what happens to a task that does not fit (default [`WhenFull::Wait`]).
    pub fn when_full(mut self, when_full: WhenFull) -> Self {
        self.settings.when_full = when_full;
        self
    }

    /// Sets whether snapshots have [`Timings`](crate::monitor::Timings) (default false), which cost a few
    /// readings of the clock for each task.
    pub fn monitored(mut self, monitored: bool) -> Self {
        self.settings.monitored = monitored;
        self
    }

    /// Sets who is told when the system refuses to start a thread (default: standard error).
    /// Of several refusals in a row, only the first is reported.
    pub fn on_thread_refused(mut self, report: impl Fn(&ThreadRefused) + Send + Sync + 'static) -> Self {
        self.settings.on_thread_refused = Handler(Arc::new(report));
        self
    }

    /// Sets who is told when a [`Size::auto`] pool changes how many threads may run. `report` runs on the
    /// thread that watches the pool, so it should be quick.
    pub fn on_resize(mut self, report: impl Fn(&Change) + Send + Sync + 'static) -> Self {
        self.settings.on_resize = Handler(Arc::new(report));
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    ///
    /// If the size allows no thread, `core` is above `max`, or the name cannot be a thread's.
    pub fn build(self) -> Result<UnstartedPool, BuildError> {
        if self.settings.name.contains('\0') {
            return Err(BuildError::InvalidName(self.settings.name));
        }
        Ok(UnstartedPool { limits: self.settings.size.limits()?, settings: self.settings })
    }
}

/// Checked settings, so that a program can find every error before it starts anything.
#[derive(Debug, Clone)]
#[must_use = "call `start` to get the pool"]
pub struct UnstartedPool {
    settings: Settings,
    limits: Limits,
}

impl UnstartedPool {
    /// Opens the pool for tasks. This is cheap: threads start when tasks need them.
    pub fn start(self) -> Pool {
        Pool { scheduler: Arc::new(Scheduler::new(self.settings, self.limits)) }
    }
}
