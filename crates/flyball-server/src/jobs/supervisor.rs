//! The one thread that lets time pass for all jobs. One without work costs it next to nothing.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_steps::{Running, TICK, cpus};

use super::pools::JobRuntime;
use super::{Job, Jobs};
use crate::history::{BEAT, Reading};

/// A flow that runs.
struct Charge {
    running: Arc<Running>,
    job: Arc<Job>,
    runtime: Option<Arc<JobRuntime>>,
    /// Whether its next reading could differ from the last.
    has_news: bool,
    /// Whether it needs each tick.
    is_awake: bool,
}

pub(super) fn start(jobs: Weak<Jobs>) -> std::io::Result<()> {
    std::thread::Builder::new().name("supervisor".into()).spawn(move || supervise(&jobs)).map(drop)
}

fn supervise(jobs: &Weak<Jobs>) {
    let (mut charges, mut generation, mut beat, cpus) = (Vec::new(), 0, Instant::now(), cpus().get());
    while let Some(jobs) = jobs.upgrade() {
        let latest = jobs.generation.load(Relaxed);
        if std::mem::replace(&mut generation, latest) != latest {
            charges = jobs.list().into_iter().filter_map(Charge::of).collect();
        }
        let now = Instant::now();
        let is_stirred = jobs.host.as_ref().is_some_and(|host| host.pools.is_stirred.swap(false, Acquire));
        let looks_at_all = is_stirred || now - beat >= BEAT;
        charges.retain_mut(|charge| !(looks_at_all || charge.is_awake) || charge.tick(&jobs, cpus));
        if now - beat >= BEAT {
            charges.iter_mut().filter(|charge| charge.has_news).for_each(|charge| charge.take_reading(now));
            jobs.read_pools(now, now - std::mem::replace(&mut beat, now));
        }
        drop(jobs);
        std::thread::sleep(TICK);
    }
}

impl Charge {
    fn of(job: Arc<Job>) -> Option<Self> {
        let state = job.state.lock();
        let (running, runtime) =
            state.live.as_ref().map(|live| (live.running.clone(), live.runtime.clone()))?;
        drop(state);
        Some(Self { running, job, runtime, has_news: true, is_awake: true })
    }

    /// Says whether it needs more.
    fn tick(&mut self, jobs: &Arc<Jobs>, cpus: usize) -> bool {
        // A run that is only shown gets its ticks from its owner.
        let Some(runtime) = &self.runtime else {
            self.has_news = true;
            return true;
        };
        let is_active = self.running.tick();
        self.is_awake = is_active || self.running.job.has_keepers();
        if !is_active {
            return true;
        }
        self.has_news = true;
        runtime.tick(cpus);
        if !self.running.job.wait(Duration::ZERO) {
            return true;
        }
        let (jobs, job) = (jobs.clone(), self.job.clone());
        std::thread::Builder::new().name("ending".into()).spawn(move || jobs.conclude(&job)).is_err()
    }

    fn take_reading(&mut self, now: Instant) {
        let mut state = self.job.state.lock();
        state.take_reading(now);
        self.has_news = !state.history.is_still() || state.view.bottleneck.is_some();
    }
}

impl Jobs {
    fn read_pools(&self, now: Instant, elapsed: Duration) {
        let (snapshots, mut histories) = (self.threads.snapshots(), self.pool_histories.lock());
        histories.retain(|name, _| snapshots.binary_search_by(|(known, _)| known.cmp(name)).is_ok());
        for (name, pool) in snapshots {
            let (done, history) = histories.entry(name).or_default();
            let rate =
                pool.done.saturating_sub(std::mem::replace(done, pool.done)) as f32 / elapsed.as_secs_f32();
            history.add(now, [Reading { level: pool.threads as f32, rate }].into());
        }
    }
}
