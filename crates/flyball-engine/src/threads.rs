//! Real threads and the real clock.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_pool::monitor::Snapshot;
use flyball_pool::{Builder, Pool, Size};
use parking_lot::Mutex;

use crate::{Executor, Gate, Runtime, SharedPool, Task};

/// The runtime of a process.
pub struct Threads {
    is_monitored: bool,
    warn: Warn,
    pools: Mutex<BTreeMap<String, (Arc<Pooled>, SharedPool)>>,
    everyone: Mutex<Vec<Weak<Pooled>>>,
}

type Warn = Arc<dyn Fn(&str, &str) + Send + Sync>;

/// How a named pool is sized and what it does when it is busy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoolRules {
    /// Its threads.
    pub size: Size,
    /// Its queue. Without this, messages travel in batches and the queue is as long as the steps need.
    pub queue: Option<QueueRules>,
}

/// A bounded queue of messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QueueRules {
    /// How many may wait for a thread.
    pub capacity: usize,
    /// Whether one that does not fit fails, in place of holding up its sender.
    pub rejects: bool,
}

struct Pooled(Pool);

impl Default for Threads {
    fn default() -> Self {
        Self::new(false, |_, _| {})
    }
}

impl Threads {
    /// `warn` is given the name of a pool and what the operator should know about it.
    pub fn new(is_monitored: bool, warn: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        Self { is_monitored, warn: Arc::new(warn), pools: Mutex::default(), everyone: Mutex::default() }
    }

    /// Gives the pool with this name, which gets `rules` if it is new. Panics if they allow no thread.
    pub fn declare(&self, name: &str, rules: PoolRules) -> SharedPool {
        let start = || {
            let builder = Pool::builder().size(rules.size).monitored(self.is_monitored);
            let pooled = self.start(name, builder.capacity(rules.queue.map_or(usize::MAX, |queue| queue.capacity)));
            let threads = pooled.0.threads();
            let gate = rules.queue.map(|queue| Gate::new(threads.saturating_add(queue.capacity), queue.rejects));
            (pooled.clone(), SharedPool { executor: pooled, threads, gate })
        };
        self.pools.lock().entry(name.into()).or_insert_with(start).1.clone()
    }

    /// Each named pool at this instant.
    pub fn snapshots(&self) -> Vec<(String, Snapshot)> {
        let snapshot = |(name, (pooled, shared)): (&String, &(Arc<Pooled>, SharedPool))| {
            let mut snapshot = pooled.0.snapshot();
            snapshot.rejected += shared.gate.as_ref().map_or(0, |gate| gate.rejected());
            (name.clone(), snapshot)
        };
        self.pools.lock().iter().map(snapshot).collect()
    }

    /// The name of a pool or thread whose work cannot go on, because the system has refused it even one thread.
    pub fn starved(&self) -> Option<String> {
        let is_starved = |pooled: &Arc<Pooled>| {
            let Snapshot { threads, threads_refused, queued, delayed, .. } = pooled.0.snapshot();
            threads == 0 && threads_refused > 0 && queued + delayed > 0
        };
        self.everyone.lock().iter().filter_map(Weak::upgrade).find(is_starved).map(|pooled| pooled.0.name().into())
    }

    fn start(&self, name: &str, builder: Builder) -> Arc<Pooled> {
        let (name, warn) = (name.replace('\0', " "), self.warn.clone());
        let builder = builder.name(&name).on_thread_refused(move |refusal| warn(&name, &refusal.to_string()));
        let pooled = Arc::new(Pooled(builder.build().expect("sizes are checked when they are read").start()));
        let mut everyone = self.everyone.lock();
        everyone.retain(|earlier| earlier.strong_count() > 0);
        everyone.push(Arc::downgrade(&pooled));
        pooled
    }
}

impl Runtime for Threads {
    fn pool(&self, name: &str, threads: usize) -> SharedPool {
        self.declare(name, PoolRules { size: Size::fixed(threads), queue: None })
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        self.start(name, Pool::builder().threads(1))
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn is_monitored(&self) -> bool {
        self.is_monitored
    }
}

impl Executor for Pooled {
    fn run(&self, priority: f64, task: Task) {
        self.0.task().priority(priority).resume(task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        self.0.resume_after(wait, task);
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // What is left are the timers of cancelled messages.
        self.0.shutdown_now();
    }
}
