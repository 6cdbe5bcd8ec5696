//! The set of a pool's worker threads. Each is running a task, searching for one, or asleep.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::activity::SystemThread;
use crate::sync::Condvar;
use crate::sync::thread::ThreadId;

/// What one thread sleeps on. It also identifies that thread among the sleepers.
pub(super) type Parker = Arc<Condvar>;

struct Sleeper {
    parker: Parker,
    /// When it will wake without being notified.
    deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct WorkerSet {
    threads: Vec<ThreadId>,
    /// The threads that have begun to run, in the order in which they will be sampled.
    started: VecDeque<(ThreadId, SystemThread)>,
    /// A stack: the last to sleep is the first woken, so its cache is warm and the others can retire.
    sleepers: Vec<Sleeper>,
    /// Threads that will look at the queue before they do anything else.
    pub searching: usize,
    pub running: usize,
    pub ever_started: u64,
    pub ever_refused: u64,
    /// When the system last refused a thread, if it has granted none since.
    pub refused_at: Option<Instant>,
}

impl WorkerSet {
    pub fn len(&self) -> usize {
        self.threads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    pub fn contains(&self, thread: ThreadId) -> bool {
        self.threads.contains(&thread)
    }

    pub fn awake(&self) -> usize {
        self.threads.len() - self.sleepers.len()
    }

    pub fn add(&mut self, thread: ThreadId) {
        self.threads.push(thread);
        self.searching += 1;
    }

    pub fn mark_started(&mut self, thread: ThreadId, system_thread: SystemThread) {
        self.started.push_back((thread, system_thread));
        self.searching -= 1;
    }

    /// The next threads to sample, round-robin.
    pub fn next_sample(&mut self, limit: usize) -> Vec<SystemThread> {
        let sample = Vec::from_iter(self.started.iter().take(limit).map(|&(_, system_thread)| system_thread));
        self.started.rotate_left(sample.len());
        sample
    }

    pub fn remove(&mut self, thread: ThreadId) {
        self.started.retain(|(known, _)| *known != thread);
        self.threads.retain(|known| *known != thread);
    }

    pub fn mark_asleep(&mut self, parker: &Parker, deadline: Option<Instant>) {
        self.sleepers.push(Sleeper { parker: Arc::clone(parker), deadline });
    }

    /// Whether some sleeper's deadline is no later than `due`.
    pub fn wakes_by(&self, due: Instant) -> bool {
        self.sleepers.iter().any(|sleeper| sleeper.deadline.is_some_and(|deadline| deadline <= due))
    }

    /// Accounts for a thread that has woken, whether or not it was notified.
    pub fn mark_awake(&mut self, parker: &Parker) {
        match self.sleepers.iter().position(|sleeper| Arc::ptr_eq(&sleeper.parker, parker)) {
            Some(index) => drop(self.sleepers.remove(index)),
            None => self.searching -= 1,
        }
    }

    /// Counts the latest sleeper as searching. The caller must notify it.
    pub fn pop_sleeper(&mut self) -> Option<Parker> {
        let sleeper = self.sleepers.pop()?;
        self.searching += 1;
        Some(sleeper.parker)
    }
}
