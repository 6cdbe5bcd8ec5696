//! The runtime: the threads, clock and locks that jobs borrow from the machine.
//!
//! The engine gets these from nowhere else, so a test can simulate them all.

mod threads;

use std::sync::Arc;
use std::time::Instant;

use crate::change::Change;
use crate::executor::{Executor, SharedPool};
use crate::locks::Locks;
use crate::memory::Memory;
pub use threads::{PoolRules, QueueRules, ThreadRuntime};

/// Whether a job may do its work.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    /// It may.
    Granted,
    /// Another process may be running it, so it waits.
    InDoubt,
    /// Another process has taken it over.
    Revoked,
}

/// Everything that a job needs from the machine, so that tests can simulate it.
pub trait Runtime: Send + Sync {
    /// The pool with this name. If it has no size yet, it gets `threads`.
    fn pool(&self, name: &str, threads: usize) -> SharedPool;

    /// A new thread, which ends when it is dropped.
    fn thread(&self, name: &str) -> Arc<dyn Executor>;

    /// Like [`Self::thread`], for up to so many `threads` that may be given up while they have nothing to do. The
    /// default has only one.
    fn io_threads(&self, name: &str, _threads: usize) -> Arc<dyn Executor> {
        self.thread(name)
    }

    /// One thread for all jobs, on which they wait for long so that their own can be given up. Its tasks must be quick.
    fn timer(&self) -> Option<Arc<dyn Executor>> {
        None
    }

    /// The locks that all jobs share.
    fn locks(&self) -> &Arc<Locks>;

    /// The time.
    fn now(&self) -> Instant;

    /// How much memory is left, if that is known.
    fn memory(&self) -> Option<Memory> {
        None
    }

    /// Asked before each piece of work.
    fn permission(&self) -> Permission {
        Permission::Granted
    }

    /// Hears that a job which was idle has work, and so needs its [ticks](crate::Job::tick) again.
    fn job_became_active(&self) {}

    /// Takes note of a setting that the engine has changed.
    fn record(&self, _change: Change) {}

    /// Whether steps keep the histograms that monitors read.
    fn is_monitored(&self) -> bool {
        false
    }
}
