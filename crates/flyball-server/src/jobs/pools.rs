//! How jobs share threads.
//!
//! The pool `general` has threads for several jobs, and each job gets a share of it: as many as there are CPUs. So a light
//! job finds a free thread beside one that computes, and the system gives it a CPU at once. A job that asks for a number of
//! threads gets a pool of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};
use std::time::Instant;

use flyball_engine::{
    Change, Executor, GENERAL_POOL, Locks, Observer, PoolRules, Preference, Preferences, Runtime, Share,
    SharedPool, ThreadRuntime, Threading,
};
use flyball_pool::Size;
use flyball_steps::{Changes, Pools, cpus};
use parking_lot::Mutex;

/// With more jobs than this that compute, they take turns in the queue.
const SHARES: usize = 4;

pub(crate) struct SharedPools {
    pub threads: Arc<ThreadRuntime>,
    general: SharedPool,
    share: usize,
    /// The rules of each named pool, and the jobs that declare it.
    declared: Mutex<HashMap<String, (PoolRules, Vec<String>)>>,
    monitors_steps: bool,
    /// Whether any job that was at rest has got work.
    pub is_stirred: AtomicBool,
}

/// The process's threads as one job sees them.
pub(crate) struct JobRuntime {
    pools: Arc<SharedPools>,
    job: String,
    general: SharedPool,
    own_general: Option<String>,
    is_elastic: bool,
    changes: Arc<Changes>,
}

fn named(pools: &Pools) -> impl Iterator<Item = (&str, PoolRules)> {
    pools.iter().filter(|&(name, _)| name != GENERAL_POOL)
}

impl SharedPools {
    /// `config` and `pools` are those of the settings file.
    pub fn new(config: Preference, pools: &Pools, monitors_steps: bool, changes: Arc<Changes>) -> Arc<Self> {
        let threading = Threading::decide(Preferences { config, ..Preferences::default() }, cpus(), true);
        let (threads, (mut rules, is_elastic)) =
            (Arc::new(ThreadRuntime::new(true, changes)), pools.general(&threading));
        if is_elastic {
            rules.size = Size::auto_up_to(SHARES * threading.threads);
        }
        let general = threads.declare(GENERAL_POOL, rules);
        let this = Self {
            threads,
            general,
            share: threading.threads,
            declared: Mutex::default(),
            monitors_steps,
            is_stirred: false.into(),
        };
        this.declare("", pools);
        Arc::new(this)
    }

    /// Refuses pools that a job other than `job` has declared differently.
    pub fn check(&self, job: &str, pools: &Pools) -> Result<(), String> {
        let declared = self.declared.lock();
        let clash = named(pools).find_map(|(name, rules)| {
            let (_, users) = declared.get(name).filter(|(known, _)| *known != rules)?;
            Some((name, users.iter().find(|user| *user != job)?))
        });
        clash.map_or(Ok(()), |(name, other)| {
            Err(format!(
                "the job `{other}` declares the pool `{name}` differently; make them the same, or rename one"
            ))
        })
    }

    fn declare(&self, job: &str, pools: &Pools) {
        let mut declared = self.declared.lock();
        for (name, rules) in named(pools) {
            self.threads.declare(name, rules);
            declared.entry(name.into()).or_insert((rules, Vec::new())).1.push(job.into());
        }
    }

    /// `asked` is what the submission and the flow say of threading.
    pub fn join(
        self: &Arc<Self>,
        job: &str,
        pools: &Pools,
        threading: &Threading,
        asked: Preference,
        changes: Arc<Changes>,
    ) -> Arc<JobRuntime> {
        self.declare(job, pools);
        let (rules, is_elastic) = pools.general(threading);
        let has_own = asked.threads.is_some()
            || asked.elastic == Some(false)
            || (rules.queue.is_some() && self.general.gate.is_none());
        let own_general = has_own.then(|| format!("{job}/{GENERAL_POOL}"));
        let general = match &own_general {
            Some(name) => self.threads.declare(name, rules),
            // The order of a pool's own queue must hold.
            None if self.general.gate.is_some() => self.general.clone(),
            None => {
                let timers = self.threads.io_thread(&format!("{job}/timers"));
                SharedPool {
                    executor: Arc::new(Share::new(self.general.executor.clone(), self.share, timers)),
                    gate: None,
                }
            }
        };
        Arc::new(JobRuntime {
            pools: self.clone(),
            job: job.into(),
            general,
            own_general,
            is_elastic,
            changes,
        })
    }
}

impl JobRuntime {
    pub fn tick(&self, cpus: usize) {
        self.own_general
            .iter()
            .filter(|_| self.is_elastic)
            .for_each(|name| self.pools.threads.steer(name, cpus));
    }

    /// Gives up the pools that no other job declares.
    pub fn leave(&self) {
        let (threads, mut declared) = (&self.pools.threads, self.pools.declared.lock());
        declared.values_mut().for_each(|(_, users)| users.retain(|user| *user != self.job));
        declared.extract_if(|_, (_, users)| users.is_empty()).for_each(|(name, _)| threads.forget(&name));
        self.own_general.iter().for_each(|name| threads.forget(name));
    }
}

impl Runtime for JobRuntime {
    fn pool(&self, name: &str, threads: usize) -> SharedPool {
        if name == GENERAL_POOL { self.general.clone() } else { self.pools.threads.pool(name, threads) }
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        self.pools.threads.thread(name)
    }

    fn io_thread(&self, name: &str) -> Arc<dyn Executor> {
        self.pools.threads.io_thread(name)
    }

    fn locks(&self) -> &Arc<Locks> {
        self.pools.threads.locks()
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn stirred(&self) {
        self.pools.is_stirred.store(true, Release);
    }

    fn record(&self, change: Change) {
        self.changes.changed(change);
    }

    fn is_monitored(&self) -> bool {
        self.pools.monitors_steps
    }
}
