//! The state that a pool's handle and its threads share, under one lock.

mod crew;
mod dispatch;
mod queue;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::crew::Crew;
pub(crate) use self::queue::Priority;
use self::queue::Queue;
use crate::Builder;
use crate::size::Limits;
use crate::sync::{self, Condvar, Mutex, MutexGuard};

pub(crate) type Task = Box<dyn FnOnce() + Send>;

/// Stands in for a delay too long for the clock.
const A_CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) struct Scheduler {
    pub settings: Builder,
    state: Mutex<State>,
    room: Condvar,
    emptied: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Only work that resumes is accepted.
    Draining,
    Stopped,
}

struct State {
    phase: Phase,
    limits: Limits,
    queue: Queue<Task>,
    crew: Crew,
    senders_wait: bool,
    /// When the system refused a thread, if it has granted none since.
    refused_at: Option<Instant>,
}

impl State {
    fn backlog(&self) -> usize {
        self.queue.ready().saturating_sub(self.crew.coming)
    }

    fn demand(&self) -> usize {
        self.queue.ready() + self.crew.running
    }

    fn needs_timekeeper(&self) -> bool {
        self.queue.next_due().is_some_and(|due| self.crew.coming == 0 && !self.crew.is_up_by(due))
    }

    fn rouse_all(&mut self) {
        while let Some(bell) = self.crew.call() {
            bell.notify_one();
        }
    }

    fn stop_if_drained(&mut self) -> bool {
        let drained = self.phase == Phase::Draining && self.demand() + self.queue.delayed() == 0;
        if drained {
            self.phase = Phase::Stopped;
            self.rouse_all();
        }
        drained
    }
}

impl Scheduler {
    pub fn new(settings: Builder, limits: Limits) -> Self {
        let state = State {
            phase: Phase::Open,
            limits,
            queue: Queue::default(),
            crew: Crew::default(),
            senders_wait: false,
            refused_at: None,
        };
        Self { settings, state: Mutex::new(state), room: Condvar::new(), emptied: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        sync::lock(&self.state)
    }

    fn has_room(&self, state: &State) -> bool {
        state.limits.has_room(state.demand(), self.settings.capacity)
    }

    pub fn max_threads(&self) -> usize {
        self.lock().limits.max
    }

    pub fn resume(self: &Arc<Self>, task: Task, delay: Duration) {
        let mut state = self.lock();
        if state.phase == Phase::Stopped {
            return;
        }
        if delay.is_zero() {
            state.queue.push(task, Priority::NORMAL);
        } else {
            state.queue.push_delayed(task, Priority::NORMAL, sync::now() + delay.min(A_CENTURY));
        }
        self.dispatch(state);
    }

    pub fn close(self: &Arc<Self>) {
        let mut state = self.lock();
        if state.phase == Phase::Open {
            state.phase = Phase::Draining;
            state.stop_if_drained();
        }
        self.dispatch(state);
    }

    pub fn stop(self: &Arc<Self>) {
        let mut state = self.lock();
        state.phase = Phase::Stopped;
        let abandoned = std::mem::take(&mut state.queue);
        state.rouse_all();
        self.dispatch(state);
        drop(abandoned);
    }
}
