//! The time of day, and the simulation that tests of flows run in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{Executor, Locks, Runtime, SharedPool, Task};
use jiff::Timestamp;
use parking_lot::Mutex;

/// The time of day: the system's, or that of a simulation.
#[derive(Clone, Default)]
pub struct Clock(Option<Simulation>);

/// One thread for all pools, and time that jumps to whatever is next.
#[derive(Clone)]
pub struct Simulation(Arc<Shared>);

struct Shared {
    start: (Instant, Timestamp),
    locks: Arc<Locks>,
    timers: Mutex<Timers>,
}

#[derive(Default)]
struct Timers {
    elapsed: Duration,
    tasks: BTreeMap<(Duration, u64), Task>,
    count: u64,
    /// The earliest that a step has asked about and that is yet to come.
    deadline: Option<Duration>,
}

impl Clock {
    /// The clock of `simulation`.
    pub fn simulated(simulation: Simulation) -> Self {
        Self(Some(simulation))
    }

    /// Whether time is simulated, so that real timers must not be used.
    pub fn is_simulated(&self) -> bool {
        self.0.is_some()
    }

    /// The time.
    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |simulation| simulation.0.start.1 + simulation.elapsed())
    }

    /// `time` is in microseconds since 1970.
    pub fn has_passed(&self, time: i64) -> bool {
        let left = time - self.now().as_microsecond();
        if let Some(simulation) = self.0.as_ref().filter(|_| left > 0) {
            let mut timers = simulation.0.timers.lock();
            let due = timers.elapsed + Duration::from_micros(left as u64);
            timers.deadline = Some(timers.deadline.map_or(due, |earlier| earlier.min(due)));
        }
        left <= 0
    }
}

impl Simulation {
    /// A simulation whose clock shows `time`.
    pub fn starting_at(time: Timestamp) -> Self {
        Self(Arc::new(Shared {
            start: (Instant::now(), time),
            locks: Arc::default(),
            timers: Mutex::default(),
        }))
    }

    /// The simulated time since the start.
    pub fn elapsed(&self) -> Duration {
        self.0.timers.lock().elapsed
    }

    /// Runs a task whose time has come, if there is one.
    pub fn run_one(&self) -> bool {
        let mut timers = self.0.timers.lock();
        let now = timers.elapsed;
        let task =
            timers.tasks.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove());
        drop(timers);
        task.map(|task| task()).is_some()
    }

    /// Moves to the next task or deadline, if there is one.
    pub fn advance(&self) -> bool {
        let mut timers = self.0.timers.lock();
        let next =
            timers.deadline.take().into_iter().chain(timers.tasks.keys().next().map(|&(due, _)| due)).min();
        timers.elapsed = timers.elapsed.max(next.unwrap_or_default());
        next.is_some()
    }

    /// Tasks hold their job, which holds this.
    pub fn clear(&self) {
        let _tasks = std::mem::take(&mut self.0.timers.lock().tasks);
    }
}

impl Executor for Simulation {
    fn run(&self, _priority: f64, task: Task) {
        self.run_after(Duration::ZERO, task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        let mut timers = self.0.timers.lock();
        timers.count += 1;
        let key = (timers.elapsed + wait, timers.count);
        timers.tasks.insert(key, task);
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
