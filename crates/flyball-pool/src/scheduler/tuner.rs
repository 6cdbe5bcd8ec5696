//! The tuner: how many threads an `auto` pool lets run. It is pure: the time and the state of the threads
//! are passed in.
//!
//! While threads compute, the answer is the CPU count and no task is timed. Once they block, tasks are timed
//! and the [`Controller`] decides.

use std::time::{Duration, Instant};

use crate::control::{Attempt, Change, Controller, Outcome, Reason};

/// The ceiling, unless there are more CPUs.
const MAX_THREADS: usize = 512;

/// Tasks shorter than this do not block. If their threads do, it is on the pool's own lock.
const SHORTEST_BLOCKING_TASK: f64 = 30e-6;

/// The pool has stalled once nothing has finished for this many usual tasks, and for the shortest stall.
const STALL_IN_TASKS: f64 = 4.0;
const SHORTEST_STALL: Duration = Duration::from_millis(20);

/// The weight of one observation in the short-term and in the long-term averages.
const SHORT_TERM: f64 = 0.3;
const LONG_TERM: f64 = 0.03;

/// Shares of threads that want a CPU. Work blocks if the short-term share is below the first or the
/// long-term one below the second, and computes if the short-term one is above the third.
const MOSTLY_BLOCKED: f64 = 0.45;
const SOMETIMES_BLOCKED: f64 = 0.9;
const COMPUTING: f64 = 0.97;

/// One observation of a busy pool.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub running: usize,
    /// Tasks finished since the pool began.
    pub done: u64,
    pub work_waits: bool,
    /// The share of the running threads that are on a CPU or waiting for one.
    pub runnable: f64,
}

pub(super) struct Tuner {
    cpus: usize,
    controller: Controller,
    tasks_block: bool,
    short_term_runnable: f64,
    long_term_runnable: f64,
    /// Averages whose ratio is the usual length of a task.
    thread_seconds: f64,
    completions: f64,
    done: u64,
    progressed_at: Instant,
    /// How long the present stall had lasted when the pool last grew for it.
    stall_at_last_growth: Duration,
}

impl Tuner {
    pub fn new(cpus: usize, now: Instant) -> Self {
        Self {
            cpus,
            controller: Controller::within(cpus, cpus..=cpus.max(MAX_THREADS), now),
            tasks_block: false,
            short_term_runnable: 1.0,
            long_term_runnable: 1.0,
            thread_seconds: 0.0,
            completions: 0.0,
            done: 0,
            progressed_at: now,
            stall_at_last_growth: Duration::ZERO,
        }
    }

    pub fn cpus(&self) -> usize {
        self.cpus
    }

    pub fn threads(&self) -> usize {
        self.controller.level()
    }

    pub fn take_change(&mut self) -> Option<Change> {
        self.controller.take_change()
    }

    /// Marks the start of a series of observations, so that the quiet before it is not taken for a stall.
    pub fn begin_observing(&mut self, done: u64, now: Instant) {
        self.done = done;
        self.progressed_at = now;
        self.stall_at_last_growth = Duration::ZERO;
    }

    #[inline]
    pub fn task_starts(&mut self, work_waits: bool, now: impl FnOnce() -> Instant) -> Option<Attempt> {
        self.tasks_block.then(|| {
            let now = now();
            self.controller.set_backlog(work_waits, now);
            self.controller.started(now)
        })
    }

    pub fn task_ends(&mut self, attempt: Attempt, now: Instant) {
        let outcome = if self.tasks_block { Outcome::Success } else { Outcome::Failed };
        self.controller.finished(attempt, outcome, now);
    }

    pub fn review(&mut self, observation: Observation, now: Instant) {
        let stall = self.follow_progress(observation, now);
        let tiny = stall < SHORTEST_STALL && self.mean_task_seconds() < SHORTEST_BLOCKING_TASK;
        let runnable = if tiny { 1.0 } else { observation.runnable };
        self.short_term_runnable += SHORT_TERM * (runnable - self.short_term_runnable);
        self.long_term_runnable += LONG_TERM * (runnable - self.long_term_runnable);
        if self.short_term_runnable > COMPUTING {
            return self.shrink(now);
        }
        let mostly_blocked = self.short_term_runnable < MOSTLY_BLOCKED;
        self.tasks_block |= mostly_blocked || self.long_term_runnable < SOMETIMES_BLOCKED;
        self.controller.set_backlog(observation.work_waits && self.tasks_block, now);
        self.controller.tick(now);
        if mostly_blocked && observation.runnable == 0.0 && observation.work_waits && self.should_grow(stall)
        {
            self.stall_at_last_growth = stall;
            self.controller.restart_at(2 * self.threads(), Reason::Blocked);
        }
    }

    /// Returns how long nothing has finished.
    fn follow_progress(&mut self, observation: Observation, now: Instant) -> Duration {
        if observation.done > self.done {
            let thread_seconds = observation.running as f64 * (now - self.progressed_at).as_secs_f64();
            self.thread_seconds += SHORT_TERM * (thread_seconds - self.thread_seconds);
            self.completions += SHORT_TERM * ((observation.done - self.done) as f64 - self.completions);
            self.begin_observing(observation.done, now);
        }
        now - self.progressed_at
    }

    fn mean_task_seconds(&self) -> f64 {
        if self.completions > 0.0 { self.thread_seconds / self.completions } else { 0.0 }
    }

    /// The pool doubles each time the stall does, so one slow task does not send it to the ceiling.
    fn should_grow(&self, stall: Duration) -> bool {
        stall >= SHORTEST_STALL.max(2 * self.stall_at_last_growth)
            && stall.as_secs_f64() >= STALL_IN_TASKS * self.mean_task_seconds()
    }

    /// By halves, since work that partly blocks also looks CPU-bound when it has far too many threads.
    fn shrink(&mut self, now: Instant) {
        if self.tasks_block {
            self.long_term_runnable = 1.0;
            self.controller.restart_at(self.threads() / 2, Reason::CpuBound);
            self.controller.set_backlog(false, now);
            self.tasks_block = self.threads() > self.cpus;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPUS: usize = 4;

    struct Simulation {
        tuner: Tuner,
        now: Instant,
        done: u64,
    }

    impl Simulation {
        fn new() -> Self {
            let now = Instant::now();
            Self { tuner: Tuner::new(CPUS, now), now, done: 0 }
        }

        /// Every 10 ms, observes a pool in which `finishing` tasks end between observations.
        fn run(&mut self, millis: u32, runnable: f64, finishing: u64, work_waits: bool) -> usize {
            for _ in 0..millis / 10 {
                self.now += Duration::from_millis(10);
                self.done += finishing;
                let observation =
                    Observation { running: self.tuner.threads(), done: self.done, work_waits, runnable };
                self.tuner.review(observation, self.now);
            }
            self.tuner.threads()
        }

        fn times_tasks(&mut self) -> bool {
            self.tuner.task_starts(true, || self.now).is_some()
        }
    }

    #[test]
    fn long_computing_tasks_get_no_more_threads() {
        let mut simulation = Simulation::new();
        assert_eq!(simulation.run(60_000, 1.0, 0, true), CPUS);
        assert!(!simulation.times_tasks());
    }

    #[test]
    fn tiny_tasks_are_not_timed_even_if_their_threads_wait_for_the_lock() {
        let mut simulation = Simulation::new();
        assert_eq!(simulation.run(1000, 0.0, 50_000, true), CPUS);
        assert!(!simulation.times_tasks());
    }

    #[test]
    fn tasks_that_block_now_and_then_are_timed() {
        let mut simulation = Simulation::new();
        simulation.run(1000, 0.8, 10, true);
        assert!(simulation.times_tasks());
    }

    #[test]
    fn a_stalled_pool_grows_with_the_stall_up_to_the_ceiling() {
        let mut simulation = Simulation::new();
        let threads = [40, 40, 80, 60_000].map(|millis| simulation.run(millis, 0.0, 0, true));
        assert_eq!(threads, [8, 16, 32, MAX_THREADS]);
    }

    #[test]
    fn a_stall_with_no_work_waiting_adds_no_threads() {
        assert_eq!(Simulation::new().run(1000, 0.0, 0, false), CPUS);
    }

    #[test]
    fn work_that_turns_to_computing_goes_back_to_the_cpu_count() {
        let mut simulation = Simulation::new();
        simulation.run(60_000, 0.0, 0, true);
        assert_eq!(simulation.run(200, 1.0, 10, true), CPUS);
        assert!(!simulation.times_tasks());
    }
}
