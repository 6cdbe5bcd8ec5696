//! How jobs share threads.
//!
//! The pool `general` has threads for several jobs, and each job gets a share of it: as many as there are CPUs. So a light
//! job finds a free thread beside one that computes, and the system gives it a CPU at once. A job that asks for a number of
//! threads gets a pool of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use flyball_engine::{
    Change, Executor, GENERAL_POOL, Locks, Memory, Observer, Permission, PoolQuota, PoolRules, Preference,
    Preferences, Runtime, SharedPool, ThreadRuntime, Threading,
};
use flyball_flow::{ChangeLog, Pools, cpus};
use flyball_pool::Size;
use flyball_store::Fence;
use parking_lot::Mutex;

use super::error::InvalidSubmission;

/// With more jobs than this that compute, they take turns in the queue.
const MAX_SHARES: usize = 4;
/// Stands for the settings file among the jobs that declare a pool.
const SETTINGS_FILE: &str = "";

pub(super) struct SharedPools {
    pub threads: Arc<ThreadRuntime>,
    general: SharedPool,
    threads_per_share: usize,
    named: Mutex<HashMap<String, NamedPool>>,
    monitors_steps: bool,
    /// Whether any job that was at rest has got work.
    has_any_woken: AtomicBool,
}

struct NamedPool {
    rules: PoolRules,
    /// The jobs that declare it.
    jobs: Vec<String>,
}

/// The process's threads as one job sees them.
pub(super) struct JobRuntime {
    pools: Arc<SharedPools>,
    job: String,
    general: SharedPool,
    /// The name of `general`, if the job has that to itself.
    own_general: Option<String>,
    is_elastic: bool,
    changes: Arc<ChangeLog>,
    /// Present if the job may work only while no other server can have taken it over.
    fence: Option<Fence>,
}

fn named_pools(pools: &Pools) -> impl Iterator<Item = (&str, PoolRules)> {
    pools.iter().filter(|&(name, _)| name != GENERAL_POOL)
}

impl SharedPools {
    /// `config` and `pools` are those of the settings file.
    pub fn new(
        config: Preference,
        pools: &Pools,
        monitors_steps: bool,
        changes: Arc<ChangeLog>,
    ) -> Arc<Self> {
        let threading = Threading::decide(Preferences { config, ..Preferences::default() }, cpus(), true);
        let (mut rules, is_elastic) = pools.general(&threading);
        if is_elastic {
            rules.size = Size::auto_up_to(MAX_SHARES * threading.threads);
        }
        let threads = Arc::new(ThreadRuntime::new(true, changes));
        let shared = Self {
            general: threads.declare(GENERAL_POOL, rules),
            threads,
            threads_per_share: threading.threads,
            named: Mutex::default(),
            monitors_steps,
            has_any_woken: AtomicBool::new(false),
        };
        shared.declare(SETTINGS_FILE, pools);
        Arc::new(shared)
    }

    /// Whether any job that was at rest has got work since the last call.
    pub fn take_wake_up(&self) -> bool {
        self.has_any_woken.swap(false, Acquire)
    }

    /// Refuses pools that a job other than `job` has declared differently.
    pub fn check(&self, job: &str, pools: &Pools) -> Result<(), InvalidSubmission> {
        let named = self.named.lock();
        for (name, rules) in named_pools(pools) {
            if let Some(known) = named.get(name)
                && known.rules != rules
                && let Some(other) = known.jobs.iter().find(|other| *other != job)
            {
                return Err(InvalidSubmission::PoolConflict { job: other.clone(), pool: name.into() });
            }
        }
        Ok(())
    }

    fn declare(&self, job: &str, pools: &Pools) {
        let mut named = self.named.lock();
        for (name, rules) in named_pools(pools) {
            self.threads.declare(name, rules);
            let pool = named.entry(name.into()).or_insert(NamedPool { rules, jobs: Vec::new() });
            pool.jobs.push(job.into());
        }
    }

    /// `preference` is what the submission and the flow say of threading.
    pub fn join(
        self: &Arc<Self>,
        job: &str,
        pools: &Pools,
        threading: &Threading,
        preference: Preference,
        changes: Arc<ChangeLog>,
        fence: Option<Fence>,
    ) -> Arc<JobRuntime> {
        self.declare(job, pools);
        let (rules, is_elastic) = pools.general(threading);
        let needs_own_general = preference.threads.is_some()
            || preference.elastic == Some(false)
            || (rules.queue.is_some() && self.general.gate.is_none());
        let own_general = needs_own_general.then(|| format!("{job}/{GENERAL_POOL}"));
        let general = match &own_general {
            Some(name) => self.threads.declare(name, rules),
            // The order of a pool's own queue must hold.
            None if self.general.gate.is_some() => self.general.clone(),
            None => {
                let timers = self.threads.io_threads(&format!("{job}/timers"), 1);
                let share = PoolQuota::new(self.general.executor.clone(), self.threads_per_share, timers);
                SharedPool { executor: Arc::new(share), gate: None }
            }
        };
        Arc::new(JobRuntime {
            pools: self.clone(),
            job: job.into(),
            general,
            own_general,
            is_elastic,
            changes,
            fence,
        })
    }
}

impl JobRuntime {
    pub fn tick(&self, cpus: usize) {
        if self.is_elastic
            && let Some(name) = &self.own_general
        {
            self.pools.threads.resize_towards_cpus(name, cpus);
        }
    }

    /// Gives up the pools that no other job declares.
    pub fn release_pools(&self) {
        let threads = &self.pools.threads;
        let mut named = self.pools.named.lock();
        for pool in named.values_mut() {
            pool.jobs.retain(|job| *job != self.job);
        }
        for (name, _) in named.extract_if(|_, pool| pool.jobs.is_empty()) {
            threads.forget(&name);
        }
        if let Some(name) = &self.own_general {
            threads.forget(name);
        }
    }
}

impl Runtime for JobRuntime {
    fn pool(&self, name: &str, threads: usize) -> SharedPool {
        if name == GENERAL_POOL { self.general.clone() } else { self.pools.threads.pool(name, threads) }
    }

    fn thread(&self, name: &str) -> Arc<dyn Executor> {
        self.pools.threads.thread(name)
    }

    fn io_threads(&self, name: &str, threads: usize) -> Arc<dyn Executor> {
        self.pools.threads.io_threads(name, threads)
    }

    fn timer(&self) -> Option<Arc<dyn Executor>> {
        self.pools.threads.timer()
    }

    fn memory(&self) -> Option<Memory> {
        self.pools.threads.memory()
    }

    fn locks(&self) -> &Arc<Locks> {
        self.pools.threads.locks()
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn permission(&self) -> Permission {
        match &self.fence {
            Some(fence) if fence.is_lost() => Permission::Revoked,
            Some(fence) if !fence.is_valid() => Permission::InDoubt,
            _ => Permission::Granted,
        }
    }

    fn job_became_active(&self) {
        self.pools.has_any_woken.store(true, Release);
    }

    fn record(&self, change: Change) {
        self.changes.changed(change);
    }

    fn is_monitored(&self) -> bool {
        self.pools.monitors_steps
    }
}
