//! The roll of a pool's threads. Each is running a task, coming for one, or asleep.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::activity::SystemThread;
use crate::sync::Condvar;
use crate::sync::thread::ThreadId;

/// What one thread sleeps on. It also stands for that thread among the sleepers.
pub(super) type Bell = Arc<Condvar>;

struct Sleeper {
    bell: Bell,
    /// When it will wake without being rung.
    alarm: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Crew {
    members: Vec<ThreadId>,
    /// The members that have begun to run, in the order in which they will be asked about.
    arrived: VecDeque<(ThreadId, SystemThread)>,
    /// A stack: the last to sleep is the first woken, so its cache is warm and the others can retire.
    sleepers: Vec<Sleeper>,
    /// Threads that will look at the queue before they do anything else.
    pub coming: usize,
    pub running: usize,
    pub ever_started: u64,
    pub ever_refused: u64,
    /// When the system last refused a thread, if it has granted none since.
    pub refused_at: Option<Instant>,
}

impl Crew {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn includes(&self, thread: ThreadId) -> bool {
        self.members.contains(&thread)
    }

    pub fn awake(&self) -> usize {
        self.members.len() - self.sleepers.len()
    }

    pub fn join(&mut self, thread: ThreadId) {
        self.members.push(thread);
        self.coming += 1;
    }

    pub fn arrive(&mut self, thread: ThreadId, known_as: SystemThread) {
        self.arrived.push_back((thread, known_as));
        self.coming -= 1;
    }

    /// Up to `most` threads, and the next call gives the ones after them.
    pub fn take_turns(&mut self, most: usize) -> Vec<SystemThread> {
        let turns = Vec::from_iter(self.arrived.iter().take(most).map(|&(_, known_as)| known_as));
        self.arrived.rotate_left(turns.len());
        turns
    }

    pub fn leave(&mut self, thread: ThreadId) {
        self.arrived.retain(|(member, _)| *member != thread);
        self.members.retain(|member| *member != thread);
    }

    pub fn lie_down(&mut self, bell: &Bell, alarm: Option<Instant>) {
        self.sleepers.push(Sleeper { bell: Arc::clone(bell), alarm });
    }

    /// Whether some sleeper's alarm rings no later than `due`.
    pub fn is_up_by(&self, due: Instant) -> bool {
        self.sleepers.iter().any(|sleeper| sleeper.alarm.is_some_and(|alarm| alarm <= due))
    }

    /// Accounts for a thread that has woken, whether it was called or not.
    pub fn get_up(&mut self, bell: &Bell) {
        match self.sleepers.iter().position(|sleeper| Arc::ptr_eq(&sleeper.bell, bell)) {
            Some(place) => drop(self.sleepers.remove(place)),
            None => self.coming -= 1,
        }
    }

    /// Calls the latest sleeper. The caller must ring the bell.
    pub fn call(&mut self) -> Option<Bell> {
        let sleeper = self.sleepers.pop()?;
        self.coming += 1;
        Some(sleeper.bell)
    }
}
