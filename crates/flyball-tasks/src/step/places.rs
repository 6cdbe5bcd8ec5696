//! The places that tasks run in. One that waits for a lock leaves its place, and gets the next that is free when it has the lock.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use flyball_engine::{Place, StepTuning};
use parking_lot::Mutex;

use crate::graph::TaskId;

/// A task that asks for more locks than this is taken to have only these.
const MAX_LOCKS: usize = 16;

pub(super) struct Places {
    state: Mutex<State>,
    clock: StepTuning,
}

#[derive(Default)]
struct State {
    tasks: HashMap<TaskId, Occupant>,
    occupied: usize,
    /// Oldest first. Some may have ended, or may be waiting for a lock again.
    returning: VecDeque<TaskId>,
    /// The tasks whose calls have overloaded a service since this was last taken.
    overloading: Vec<TaskId>,
    /// That of the graph.
    waker: Option<Waker>,
}

#[derive(Default)]
struct Occupant {
    /// None while it has a place.
    left_at: Option<Instant>,
    wants_to_return: bool,
    wakers: Vec<Waker>,
    stay: Stay,
}

/// What a task has done with locks.
#[derive(Default)]
pub(super) struct Stay {
    pub time_away: Duration,
    pub locks: Vec<Arc<str>>,
}

struct TaskPlace {
    places: Arc<Places>,
    task: TaskId,
}

impl Places {
    pub fn new(clock: StepTuning) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), clock })
    }

    /// Gives free places to the tasks that want theirs back, and says whether one is left. `waker` hears of any change.
    pub fn refill(&self, limit: usize, waker: &Waker) -> bool {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.waker = Some(waker.clone());
        let mut woken = Vec::new();
        while state.occupied < limit
            && let Some(task) = state.returning.pop_front()
        {
            if let Some(occupant) = state.tasks.get_mut(&task).filter(|occupant| occupant.wants_to_return) {
                occupant.end_absence(self.clock.now());
                woken.append(&mut occupant.wakers);
                state.occupied += 1;
            }
        }
        let has_room = state.occupied < limit;
        drop(guard);
        woken.into_iter().for_each(Waker::wake);
        has_room
    }

    pub fn take_overloading(&self) -> Vec<TaskId> {
        std::mem::take(&mut self.state.lock().overloading)
    }

    pub fn enter(self: &Arc<Self>, task: TaskId) -> Arc<dyn Place> {
        let mut state = self.state.lock();
        state.tasks.insert(task, Occupant::default());
        state.occupied += 1;
        Arc::new(TaskPlace { places: self.clone(), task })
    }

    pub fn exit(&self, task: TaskId) -> Stay {
        let mut state = self.state.lock();
        let Some(mut occupant) = state.tasks.remove(&task) else { return Stay::default() };
        state.occupied -= usize::from(occupant.left_at.is_none());
        occupant.end_absence(self.clock.now());
        occupant.stay
    }
}

impl Occupant {
    fn end_absence(&mut self, now: Instant) {
        self.wants_to_return = false;
        if let Some(left_at) = self.left_at.take() {
            self.stay.time_away += now - left_at;
        }
    }
}

impl TaskPlace {
    /// Says whether the task has its place, or has ended.
    fn ask_to_return(&self, waker: Option<&Waker>) -> bool {
        let mut state = self.places.state.lock();
        let Some(occupant) = state.tasks.get_mut(&self.task).filter(|occupant| occupant.left_at.is_some())
        else {
            return true;
        };
        occupant.wakers.extend(waker.cloned());
        if !std::mem::replace(&mut occupant.wants_to_return, true) {
            state.returning.push_back(self.task);
            wake_graph(state);
        }
        false
    }
}

impl Place for TaskPlace {
    fn note_locks(&self, names: &[Arc<str>]) {
        let mut state = self.places.state.lock();
        let Some(Occupant { stay: Stay { locks, .. }, .. }) = state.tasks.get_mut(&self.task) else { return };
        for name in names {
            if locks.len() < MAX_LOCKS && !locks.contains(name) {
                locks.push(name.clone());
            }
        }
    }

    fn note_overload(&self) {
        let mut state = self.places.state.lock();
        state.overloading.push(self.task);
        wake_graph(state);
    }

    fn leave(&self) {
        let mut state = self.places.state.lock();
        // A part of it that has its lock must not wait for one that has not.
        let Some(occupant) = state.tasks.get_mut(&self.task).filter(|occupant| occupant.wakers.is_empty())
        else {
            return;
        };
        occupant.wants_to_return = false;
        if occupant.left_at.is_none() {
            occupant.left_at = Some(self.places.clock.now());
            state.occupied -= 1;
            wake_graph(state);
        }
    }

    fn request_return(&self) {
        self.ask_to_return(None);
    }

    fn poll_return(&self, waker: &Waker) -> Poll<()> {
        if self.ask_to_return(Some(waker)) { Poll::Ready(()) } else { Poll::Pending }
    }
}

fn wake_graph(mut state: parking_lot::MutexGuard<'_, State>) {
    let waker = state.waker.take();
    drop(state);
    if let Some(waker) = waker {
        waker.wake();
    }
}
