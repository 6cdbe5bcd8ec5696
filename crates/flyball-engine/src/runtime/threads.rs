//! The runtime with real threads and the real clock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use flyball_pool::monitor::Snapshot;
use flyball_pool::{Builder, Pool, Size};
use parking_lot::Mutex;

use super::Runtime;
use crate::change::{Change, Observer, Setting};
use crate::executor::{Executor, PoolGate, SharedPool, Task};
use crate::locks::Locks;
use crate::memory::Memory;

const IO_KEEP_ALIVE: Duration = Duration::from_millis(500);

/// The runtime of a process.
pub struct ThreadRuntime {
    is_monitored: bool,
    observer: Arc<dyn Observer>,
    pools: Mutex<BTreeMap<String, NamedPool>>,
    /// Named pools and single threads alike.
    executors: Mutex<Vec<Weak<PoolExecutor>>>,
    locks: Arc<Locks>,
    timer: OnceLock<Arc<dyn Executor>>,
}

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

#[derive(Clone)]
struct NamedPool {
    executor: Arc<PoolExecutor>,
    gate: Option<Arc<PoolGate>>,
}

struct PoolExecutor {
    pool: Pool,
    is_tuned: bool,
    was_saturated: AtomicBool,
}

impl Default for ThreadRuntime {
    fn default() -> Self {
        Self::new(false, Arc::new(()))
    }
}

impl ThreadRuntime {
    /// A runtime with no pools yet.
    pub fn new(is_monitored: bool, observer: Arc<dyn Observer>) -> Self {
        Self {
            is_monitored,
            observer,
            pools: Mutex::default(),
            executors: Mutex::default(),
            locks: Arc::default(),
            timer: OnceLock::new(),
        }
    }

    /// Moves the pool `name` towards one thread for each CPU, if it was fully busy at this call and the one
    /// before. Its steps never block, so no search is needed: fewer threads leave CPUs idle, and more compete for them.
    pub fn resize_towards_cpus(&self, name: &str, cpus: usize) {
        let Some(NamedPool { executor, .. }) = self.pools.lock().get(name).cloned() else { return };
        let from = executor.pool.threads();
        let is_saturated = from != cpus && executor.pool.snapshot().running >= from.min(cpus + 1);
        let was_saturated = executor.was_saturated.swap(is_saturated, Relaxed);
        if !(was_saturated && is_saturated) {
            return;
        }
        let (to, reason) = if from < cpus {
            (cpus.min(2 * from), "all were busy, and CPUs were free")
        } else {
            (cpus, "more were computing than there are CPUs")
        };
        executor.pool.resize(Size::auto_up_to(to)).expect("there is at least one CPU");
        self.record(Change { name: name.into(), setting: Setting::Threads, from, to, reason: reason.into() });
    }

    /// Gives the pool with this name, which gets `rules` if it is new. Panics if they allow no thread.
    pub fn declare(&self, name: &str, rules: PoolRules) -> SharedPool {
        let mut pools = self.pools.lock();
        let pool = pools.entry(name.into()).or_insert_with(|| self.start_named(name, rules));
        SharedPool { executor: pool.executor.clone(), gate: pool.gate.clone() }
    }

    /// Lets the pool with this name end once no job uses it. The name can then be declared anew.
    pub fn forget(&self, name: &str) {
        let _pool = self.pools.lock().remove(name);
    }

    /// Each named pool at this instant.
    pub fn snapshots(&self) -> Vec<(String, Snapshot)> {
        let mut snapshots = Vec::new();
        for (name, NamedPool { executor, gate }) in self.pools.lock().iter() {
            let mut snapshot = executor.pool.snapshot();
            if let Some(gate) = gate {
                snapshot.rejected += gate.rejected();
            }
            snapshots.push((name.clone(), snapshot));
        }
        snapshots
    }

    /// The name of a pool or thread whose work cannot go on, because the system has refused it even one thread.
    pub fn starved(&self) -> Option<String> {
        let executors = self.executors.lock();
        let starved = executors.iter().filter_map(Weak::upgrade).find(|executor| executor.is_starved())?;
        Some(starved.pool.name().into())
    }

    fn start_named(&self, name: &str, rules: PoolRules) -> NamedPool {
        let pool_name = name.to_string();
        let observer = self.observer.clone();
        let report_resize = move |decision: &_| {
            observer.changed(Change::from_controller(&pool_name, Setting::Threads, *decision))
        };
        let builder = Pool::builder()
            .monitored(self.is_monitored)
            .on_resize(report_resize)
            .capacity(rules.queue.map_or(usize::MAX, |queue| queue.capacity));
        let executor = self.start(name, rules.size, builder);
        let threads = executor.pool.threads();
        let gate =
            rules.queue.map(|queue| PoolGate::new(threads.saturating_add(queue.capacity), queue.rejects));
        NamedPool { executor, gate }
    }

    fn start(&self, name: &str, size: Size, builder: Builder) -> Arc<PoolExecutor> {
        let name = name.replace('\0', " ");
        let observer = self.observer.clone();
        let builder =
            builder.name(&name).on_thread_refused(move |refusal| observer.warn(&name, &refusal.to_string()));
        let pool = builder.size(size).build().expect("sizes are checked when they are read").start();
        let executor =
            Arc::new(PoolExecutor { pool, is_tuned: size == Size::auto(), was_saturated: false.into() });
        let mut executors = self.executors.lock();
        if executors.len() == executors.capacity() {
            executors.retain(|earlier| earlier.strong_count() > 0);
        }
        executors.push(Arc::downgrade(&executor));
        executor
    }
}

impl PoolExecutor {
    fn is_starved(&self) -> bool {
        let Snapshot { threads, threads_refused, queued, delayed, .. } = self.pool.snapshot();
        threads == 0 && threads_refused > 0 && queued + delayed > 0
    }
}

impl Runtime for ThreadRuntime {
    fn pool(&self, name: &str, threads: usize) -> SharedPool {
        self.declare(name, PoolRules { size: Size::fixed(threads), queue: None })
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        self.start(name, Size::fixed(1), Pool::builder())
    }

    fn io_threads(&self, name: &str, threads: usize) -> Arc<dyn Executor> {
        // A pool grows past its first thread only when its queue is full.
        let builder = if threads > 1 { Pool::builder().capacity(0) } else { Pool::builder() };
        self.start(name, Size::elastic(0, threads, IO_KEEP_ALIVE), builder)
    }

    fn timer(&self) -> Option<Arc<dyn Executor>> {
        Some(self.timer.get_or_init(|| self.io_threads("timer", 1)).clone())
    }

    fn locks(&self) -> &Arc<Locks> {
        &self.locks
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn memory(&self) -> Option<Memory> {
        Memory::now()
    }

    fn record(&self, change: Change) {
        self.observer.changed(change);
    }

    fn is_monitored(&self) -> bool {
        self.is_monitored
    }
}

impl Executor for PoolExecutor {
    fn run(&self, priority: f64, task: Task) {
        self.pool.task().priority(priority).resume(task);
    }

    fn run_after(&self, wait: Duration, task: Task) {
        self.pool.resume_after(wait, task);
    }

    fn threads(&self) -> usize {
        self.pool.threads()
    }

    fn is_tuned(&self) -> bool {
        self.is_tuned
    }
}

impl Drop for PoolExecutor {
    fn drop(&mut self) {
        // What is left are the timers of cancelled messages.
        self.pool.shutdown_now();
    }
}
