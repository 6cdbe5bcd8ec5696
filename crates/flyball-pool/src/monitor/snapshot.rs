//! What a pool reports about itself.

use super::{DemandHistogram, DurationHistogram};

/// A pool at one instant. Totals count from its start. See [`Pool::snapshot`](crate::Pool::snapshot).
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// Threads alive, busy or idle.
    pub threads: usize,
    /// The most threads that may run.
    pub max_threads: usize,
    /// Threads started so far, including those that have retired.
    pub threads_started: u64,
    /// Times that the system refused to start a thread.
    pub threads_refused: u64,
    /// Tasks running.
    pub running: usize,
    /// Tasks ready and waiting for a thread.
    pub queued: usize,
    /// Tasks waiting for their time.
    pub delayed: usize,
    /// Tasks that have ended, by returning or by a panic.
    pub done: u64,
    /// Tasks turned away by [`WhenFull::Reject`](crate::WhenFull::Reject).
    pub rejected: u64,
    /// Present if the pool is [monitored](crate::Builder::monitored).
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub timings: Option<Timings>,
}

/// The measurements that need a clock.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Timings {
    /// From when each task was accepted, or came due, until it started.
    pub wait: DurationHistogram,
    /// From when each task started until it ended.
    pub run: DurationHistogram,
    /// The time spent at each number of tasks running plus queued.
    pub demand: DemandHistogram,
}
