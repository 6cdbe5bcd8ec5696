//! The time of day, and the simulation that tests of flows run in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{Executor, Locks, Runtime, SharedPool, Task};
use jiff::Timestamp;
use parking_lot::Mutex;

/// The system's, unless it has a simulation.
#[derive(Clone, Default)]
pub(crate) struct Clock(pub Option<Simulation>);

/// One thread for all pools, and time that leaps to whatever is next.
#[derive(Clone)]
pub(crate) struct Simulation(Arc<World>);

struct World {
    start: (Instant, Timestamp),
    locks: Arc<Locks>,
    agenda: Mutex<Agenda>,
}

#[derive(Default)]
struct Agenda {
    elapsed: Duration,
    tasks: BTreeMap<(Duration, u64), Task>,
    count: u64,
    /// The earliest that a step has asked about and that is yet to come.
    deadline: Option<Duration>,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |simulation| simulation.0.start.1 + simulation.elapsed())
    }

    /// `time` is in microseconds since 1970.
    pub fn has_passed(&self, time: i64) -> bool {
        let left = time - self.now().as_microsecond();
        if let Some(simulation) = self.0.as_ref().filter(|_| left > 0) {
            let mut agenda = simulation.0.agenda.lock();
            let due = agenda.elapsed + Duration::from_micros(left as u64);
            agenda.deadline = Some(agenda.deadline.map_or(due, |earlier| earlier.min(due)));
        }
        left <= 0
    }
}

impl Simulation {
    pub fn starting_at(time: Timestamp) -> Self {
        Self(Arc::new(World {
            start: (Instant::now(), time),
            locks: Arc::default(),
            agenda: Mutex::default(),
        }))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.agenda.lock().elapsed
    }

    /// Runs a task whose time has come, if there is one.
    pub fn run_one(&self) -> bool {
        let mut agenda = self.0.agenda.lock();
        let now = agenda.elapsed;
        let task =
            agenda.tasks.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove());
        drop(agenda);
        task.map(|task| task()).is_some()
    }

    /// Moves to the next task or deadline, if there is one.
    pub fn leap(&self) -> bool {
        let mut agenda = self.0.agenda.lock();
        let next =
            agenda.deadline.take().into_iter().chain(agenda.tasks.keys().next().map(|&(due, _)| due)).min();
        agenda.elapsed = agenda.elapsed.max(next.unwrap_or_default());
        next.is_some()
    }

    /// Tasks hold their job, which holds this.
    pub fn clear(&self) {
        let _tasks = std::mem::take(&mut self.0.agenda.lock().tasks);
    }
}

impl Executor for Simulation {
    fn run(&self, _priority: f64, task: Task) {
        self.run_after(Duration::ZERO, task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        let mut agenda = self.0.agenda.lock();
        agenda.count += 1;
        let key = (agenda.elapsed + wait, agenda.count);
        agenda.tasks.insert(key, task);
    }

    fn threads(&self) -> usize {
        1
    }
}

impl Runtime for Simulation {
    fn pool(&self, name: &str, _threads: usize) -> SharedPool {
        SharedPool { executor: self.thread(name), gate: None }
    }

    fn thread(&self, _name: &str) -> Arc<dyn Executor> {
        Arc::new(self.clone())
    }

    fn locks(&self) -> &Arc<Locks> {
        &self.0.locks
    }

    fn now(&self) -> Instant {
        self.0.start.0 + self.elapsed()
    }
}
