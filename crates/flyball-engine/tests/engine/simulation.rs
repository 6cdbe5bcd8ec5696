//! A runtime on one thread, whose clock and order of events come from a seed.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use flyball_engine::{
    Change, Executor, Graph, Job, Locks, Model, PoolGate, Preference, Preferences, Runtime, SharedPool, Task,
    Threading,
};
use parking_lot::Mutex;

pub struct Simulation {
    me: Weak<Self>,
    pool: OnceLock<Arc<dyn Executor>>,
    gate: Arc<PoolGate>,
    locks: Arc<Locks>,
    state: Mutex<State>,
}

struct State {
    random: fastrand::Rng,
    now: Instant,
    tasks: Vec<(Instant, String, Task)>,
    stalled: Option<String>,
    running: String,
    changes: Vec<Change>,
}

struct Worker(Weak<Simulation>, String, usize);

pub fn threading(model: Model, threads: usize, elastic: bool) -> Threading {
    let flow = Preference { model: Some(model), threads: NonZeroUsize::new(threads), elastic: Some(elastic) };
    Threading::decide(Preferences { flow, ..Preferences::default() }, NonZeroUsize::new(2).unwrap(), false)
}

impl Simulation {
    pub fn new(seed: u64) -> Arc<Self> {
        let random = fastrand::Rng::with_seed(seed);
        let now = Instant::now();
        let state = Mutex::new(State {
            random,
            now,
            tasks: Vec::new(),
            stalled: None,
            running: String::new(),
            changes: Vec::new(),
        });
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            pool: OnceLock::new(),
            gate: PoolGate::new(2, false),
            locks: Arc::default(),
            state,
        })
    }

    pub fn start(self: &Arc<Self>, graph: Graph, threading: &Threading) -> Job {
        Job::start("job", graph, threading, self.clone())
    }

    /// Keeps the thread with this name from running, as if it were stuck in a system call.
    pub fn stall(&self, thread: Option<&str>) {
        self.state.lock().stalled = thread.map(String::from);
    }

    /// Moves the clock on, for a step that blocks its thread.
    pub fn pass(&self, time: Duration) {
        self.state.lock().now += time;
    }

    pub fn changes(&self) -> Vec<Change> {
        self.state.lock().changes.clone()
    }

    pub fn current_thread(&self) -> String {
        self.state.lock().running.clone()
    }

    /// Runs any one task that is due, after moving the clock on if none is. False if there is no task.
    pub fn step(&self) -> bool {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let free = |index: &usize| state.stalled.as_ref() != Some(&state.tasks[*index].1);
        let free: Vec<_> = (0..state.tasks.len()).filter(free).collect();
        let Some(first) = free.iter().map(|&index| state.tasks[index].0).min() else { return false };
        state.now = state.now.max(first);
        let due: Vec<_> = free.into_iter().filter(|&index| state.tasks[index].0 <= state.now).collect();
        let chosen = due[state.random.usize(..due.len())];
        // A writer's batches take turns, so they have to start in order, as they do on a real thread.
        let is_before = |&&index: &&usize| state.tasks[index].1 == state.tasks[chosen].1;
        let oldest = *due.iter().find(is_before).unwrap();
        let (_, thread, task) =
            state.tasks.remove(if state.tasks[chosen].1.ends_with(".io") { oldest } else { chosen });
        state.running = thread;
        drop(guard);
        task();
        true
    }

    /// Runs `job` as far as it can go, with a tick now and then and whenever nothing else is left to do.
    pub fn run_with_ticks(&self, job: &Job) {
        loop {
            (0..40).take_while(|_| self.step()).for_each(drop);
            job.tick();
            if !self.step() {
                return;
            }
        }
    }

    pub fn run_until_idle(&self) {
        while self.step() {}
    }
}

impl Runtime for Simulation {
    /// The pool named `gated` has two permits.
    fn pool(&self, name: &str, threads: usize) -> SharedPool {
        let executor =
            self.pool.get_or_init(|| Arc::new(Worker(self.me.clone(), "pool".into(), threads))).clone();
        SharedPool { executor, gate: (name == "gated").then(|| self.gate.clone()) }
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        Arc::new(Worker(self.me.clone(), name.into(), 1))
    }

    fn locks(&self) -> &Arc<Locks> {
        &self.locks
    }

    fn record(&self, change: Change) {
        self.state.lock().changes.push(change);
    }

    /// Work mostly seems quick and now and then slow, so that batches grow, shrink and are handed back.
    fn now(&self) -> Instant {
        let mut state = self.state.lock();
        let longest = if state.random.u8(..50) == 0 { 5000 } else { 20 };
        let passed = Duration::from_micros(state.random.u64(..longest));
        state.now += passed;
        state.now
    }
}

impl Executor for Worker {
    fn threads(&self) -> usize {
        self.2
    }

    fn run(&self, _priority: f64, task: Task) {
        self.run_after(Duration::ZERO, task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        let simulation = self.0.upgrade().unwrap();
        let mut state = simulation.state.lock();
        let due = state.now + wait;
        state.tasks.push((due, self.1.clone(), task));
    }
}
