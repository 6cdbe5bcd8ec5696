//! The one thread that lets time pass for all jobs. One without work costs it next to nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_flow::{Running, TICK, cpus};

use super::pools::JobRuntime;
use super::{Job, Jobs};
use crate::history::{SAMPLE_INTERVAL, Sample};

struct SupervisedFlow {
    running: Arc<Running>,
    job: Arc<Job>,
    runtime: Option<Arc<JobRuntime>>,
    /// Whether its next sample could differ from the last.
    needs_sample: bool,
    needs_each_tick: bool,
}

pub(super) fn start(jobs: Weak<Jobs>) -> std::io::Result<()> {
    std::thread::Builder::new().name("supervisor".into()).spawn(move || supervise(&jobs))?;
    Ok(())
}

fn supervise(jobs: &Weak<Jobs>) {
    let cpus = cpus().get();
    let mut flows = Vec::new();
    let mut seen_generation = 0;
    let mut sampled_at = Instant::now();
    while let Some(jobs) = jobs.upgrade() {
        let generation = jobs.generation.load(Relaxed);
        if generation != seen_generation {
            seen_generation = generation;
            flows = jobs.list().into_iter().filter_map(SupervisedFlow::of).collect();
        }
        let now = Instant::now();
        let is_sample_due = now - sampled_at >= SAMPLE_INTERVAL;
        let has_any_woken = jobs.launcher.as_ref().is_some_and(|launcher| launcher.pools.take_wake_up());
        flows.retain_mut(|flow| {
            let needs_tick = flow.needs_each_tick || has_any_woken || is_sample_due;
            if needs_tick { flow.tick(&jobs, cpus) } else { true }
        });
        if is_sample_due {
            for flow in flows.iter_mut().filter(|flow| flow.needs_sample) {
                flow.take_sample(now);
            }
            jobs.sample_pools(now, now - sampled_at);
            sampled_at = now;
        }
        drop(jobs);
        std::thread::sleep(TICK);
    }
}

impl SupervisedFlow {
    fn of(job: Arc<Job>) -> Option<Self> {
        let state = job.state.lock();
        let flow = state.flow.as_ref()?;
        let running = flow.running.clone();
        let runtime = flow.runtime.clone();
        drop(state);
        Some(Self { running, job, runtime, needs_sample: true, needs_each_tick: true })
    }

    /// Says whether it still needs supervising.
    fn tick(&mut self, jobs: &Arc<Jobs>, cpus: usize) -> bool {
        // A flow that is only shown gets its ticks from its owner.
        let Some(runtime) = &self.runtime else {
            self.needs_sample = true;
            return true;
        };
        let is_active = self.running.tick();
        self.needs_each_tick = is_active || self.running.job.has_stateful_steps();
        if !is_active {
            return true;
        }
        self.needs_sample = true;
        runtime.tick(cpus);
        if !self.running.job.wait(Duration::ZERO) {
            return true;
        }
        let jobs = jobs.clone();
        let job = self.job.clone();
        let finishing =
            std::thread::Builder::new().name("ending".into()).spawn(move || jobs.finish_flow(&job));
        // Without a thread, the next tick tries again.
        finishing.is_err()
    }

    fn take_sample(&mut self, now: Instant) {
        let mut state = self.job.state.lock();
        state.take_sample(now);
        self.needs_sample = !state.history.is_idle() || state.view.bottleneck.is_some();
    }
}

impl Jobs {
    fn sample_pools(&self, now: Instant, elapsed: Duration) {
        let snapshots = self.threads.snapshots();
        let mut histories = self.pool_histories.lock();
        histories.retain(|name, _| snapshots.binary_search_by(|(known, _)| known.cmp(name)).is_ok());
        for (name, snapshot) in snapshots {
            let pool = histories.entry(name).or_default();
            let rate = snapshot.done.saturating_sub(pool.tasks_done) as f32 / elapsed.as_secs_f32();
            pool.tasks_done = snapshot.done;
            pool.history.add(now, [Sample { level: snapshot.threads as f32, rate }].into());
        }
    }
}
