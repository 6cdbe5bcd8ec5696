//! What can go wrong with a pool.

use std::{fmt, io};

/// Settings that no pool can have.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The pool would have no thread to run tasks on.
    #[error("a pool needs at least 1 thread, but was given 0")]
    NoThreads,
    /// The pool would keep more threads than it may have.
    #[error("`core` ({core}) is above `max` ({max}); lower `core` or raise `max`")]
    #[non_exhaustive]
    CoreAboveMax {
        /// The threads to keep.
        core: usize,
        /// The most threads allowed.
        max: usize,
    },
    /// The system cannot give this name to a thread.
    #[error("the pool name {0:?} holds a NUL character, so it cannot name a thread")]
    InvalidName(String),
}

/// Why a pool did not accept a task. The task has not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejected {
    /// The queue is full, and the task was only offered or the pool has
    /// [`WhenFull::Reject`](crate::WhenFull::Reject).
    #[error("the pool's threads are all busy and its queue is full")]
    Full,
    /// The pool is shutting down, or has done so.
    #[error("the pool is shut down")]
    ShutDown,
    /// The pool has no thread and the system refused to start one.
    #[error("the pool has no thread, and the system refused to start one")]
    NoThread,
}

/// A task that [`Pool::offer`](crate::Pool::offer) handed back.
#[derive(thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Declined<F> {
    /// Why the pool did not accept it.
    pub reason: Rejected,
    /// The task, untouched.
    pub task: F,
}

impl<F> fmt::Debug for Declined<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Declined").field("reason", &self.reason).finish_non_exhaustive()
    }
}

/// The system refused to start a thread. The pool carries on with those it has.
#[derive(Debug, thiserror::Error)]
#[error("the system refused to start thread `{thread}`: {cause}")]
#[non_exhaustive]
pub struct ThreadRefused {
    /// The name that the thread would have had.
    pub thread: String,
    /// What the system said.
    pub cause: io::Error,
}

/// Why a task has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// The task panicked, with this message.
    #[error("the task panicked: {0}")]
    Panicked(String),
    /// [`Pool::shutdown_now`](crate::Pool::shutdown_now) dropped the task before it started.
    #[error("the pool was shut down before the task started")]
    Cancelled,
}
