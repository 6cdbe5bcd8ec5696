//! Everything that the pool's lock guards.

use std::time::{Duration, Instant};

use super::idle_policy::{IdlePolicy, Transition};
use super::queue::Queue;
use super::supervisor::Supervisor;
use super::tuner::Tuner;
use super::worker_set::WorkerSet;
use super::{Job, TaskOptions};
use crate::control::Attempt;
use crate::monitor::{DemandGauge, DurationHistogram, Snapshot, Timings};
use crate::size::Limits;
use crate::sync;

/// Stands in for a delay too long for the clock.
const MAX_DELAY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// Only work that resumes is accepted.
    Draining,
    Stopped,
}

pub(super) struct State {
    pub phase: Phase,
    pub limits: Limits,
    pub queue: Queue<Job>,
    pub workers: WorkerSet,
    /// Set while senders wait: they are woken once a queue of this capacity would have room.
    pub sender_watermark: Option<usize>,
    pub done: u64,
    pub rejected: u64,
    /// Present while the size is `auto`.
    pub idle_policy: Option<Box<IdlePolicy>>,
    /// Present once the size has been tuned. It outlasts a resize, as running tasks may still report to it.
    tuner: Option<Box<Tuner>>,
    pub supervisor: Supervisor,
    /// Present if the pool is monitored.
    pub metrics: Option<Box<Metrics>>,
}

pub(super) struct Metrics {
    pub wait: DurationHistogram,
    pub run: DurationHistogram,
    demand: DemandGauge,
}

impl Metrics {
    fn new(now: Instant) -> Self {
        Self { wait: DurationHistogram::new(), run: DurationHistogram::new(), demand: DemandGauge::new(now) }
    }

    fn timings(&self, now: Instant) -> Timings {
        Timings { wait: self.wait.clone(), run: self.run.clone(), demand: self.demand.histogram(now) }
    }
}

impl State {
    pub fn new(limits: Limits, monitored: bool) -> Self {
        let mut state = Self {
            phase: Phase::Open,
            limits,
            queue: Queue::default(),
            workers: WorkerSet::default(),
            sender_watermark: None,
            done: 0,
            rejected: 0,
            idle_policy: None,
            tuner: None,
            supervisor: Supervisor::Absent,
            metrics: monitored.then(|| Box::new(Metrics::new(sync::now()))),
        };
        state.set_limits(limits);
        state
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        if limits.auto {
            self.idle_policy.get_or_insert_with(|| Box::new(IdlePolicy::new(sync::now())));
        } else {
            self.idle_policy = None;
        }
        if limits.tuned {
            self.tuner.get_or_insert_with(|| Box::new(Tuner::new(limits.max, sync::now())));
            self.follow_tuner();
        }
    }

    /// The tuner, while it sets the size.
    #[inline]
    pub fn tuner(&mut self) -> Option<&mut Tuner> {
        self.tuner.as_deref_mut().filter(|_| self.limits.tuned)
    }

    pub fn follow_tuner(&mut self) {
        if let Some(threads) = self.tuner().map(|tuner| tuner.threads()) {
            self.limits.core = threads;
            self.limits.max = threads;
        }
    }

    #[inline]
    pub fn begin_attempt(&mut self) -> Option<Attempt> {
        let work_waits = self.limits.tuned && self.work_waits();
        self.tuner()?.task_starts(work_waits, sync::now)
    }

    pub fn end_attempt(&mut self, attempt: Attempt) {
        if let Some(tuner) = &mut self.tuner {
            tuner.task_ends(attempt, sync::now());
        }
        self.follow_tuner();
    }

    /// Whether a task or its sender is waiting for a thread.
    #[inline]
    pub fn work_waits(&self) -> bool {
        self.backlog() > 0 || self.sender_watermark.is_some()
    }

    #[inline]
    pub fn needs_supervisor(&self) -> bool {
        let is_busy = |tuner: &Tuner| self.demand() > tuner.cpus() || self.sender_watermark.is_some();
        self.limits.tuned && self.phase != Phase::Stopped && self.tuner.as_deref().is_some_and(is_busy)
    }

    /// Ready tasks for which no thread is searching.
    pub fn backlog(&self) -> usize {
        self.queue.ready().saturating_sub(self.workers.searching)
    }

    pub fn demand(&self) -> usize {
        self.queue.ready() + self.workers.running
    }

    /// Whether one more task would find a thread, or room in a queue of this capacity.
    pub fn has_room(&self, capacity: usize) -> bool {
        self.demand() < self.limits.max.saturating_add(capacity)
    }

    pub fn wake_senders_below(&mut self, watermark: usize) {
        self.sender_watermark = self.sender_watermark.max(Some(watermark));
    }

    /// Whether a delayed task could come due with nobody to notice. A searching thread will either
    /// set its deadline or ask again.
    pub fn needs_timer(&self) -> bool {
        self.workers.searching == 0 && self.unwatched_due().is_some()
    }

    /// When the next delayed task is due, unless a sleeper will wake by then.
    pub fn unwatched_due(&self) -> Option<Instant> {
        self.queue.next_due().filter(|&due| !self.workers.wakes_by(due))
    }

    #[inline]
    pub fn enqueue(&mut self, mut job: Job, TaskOptions { priority, delay }: TaskOptions) {
        // Tasks that came due while every thread was busy were ready before this one.
        self.release_due();
        if delay.is_zero() {
            let ready_at = self.metrics.is_some().then(sync::now);
            job.ready_at = ready_at;
            self.queue.push(job, priority);
            self.record_demand(|| ready_at.unwrap_or_else(sync::now));
        } else {
            let due = sync::now() + delay.min(MAX_DELAY);
            job.ready_at = self.metrics.is_some().then_some(due);
            self.queue.push_delayed(job, priority, due);
        }
    }

    #[inline]
    pub fn release_due(&mut self) {
        if self.queue.delayed() > 0 {
            self.queue.release_due(sync::now());
        }
    }

    /// Makes every sleeper look at the phase and the limits again.
    pub fn wake_all(&mut self) {
        while let Some(parker) = self.workers.pop_sleeper() {
            parker.notify_one();
        }
    }

    pub fn stop_if_drained(&mut self) -> bool {
        let drained = self.phase == Phase::Draining && self.demand() + self.queue.delayed() == 0;
        if drained {
            self.phase = Phase::Stopped;
            self.wake_all();
        }
        drained
    }

    /// A caller that has just read the clock passes that time on, so that the clock is not read under the
    /// lock.
    #[inline]
    pub fn record_demand(&mut self, now: impl FnOnce() -> Instant) {
        let demand = self.demand();
        if let Some(metrics) = &mut self.metrics
            && metrics.demand.level() != demand
        {
            metrics.demand.set(demand, now());
        }
    }

    /// Tells an `auto` pool's idle policy that the number of threads awake has changed.
    pub fn record_transition(&mut self, transition: Transition) {
        if let Some(idle_policy) = &mut self.idle_policy {
            idle_policy.record(transition, self.workers.awake(), sync::now());
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            threads: self.workers.len(),
            max_threads: self.limits.max,
            threads_started: self.workers.ever_started,
            threads_refused: self.workers.ever_refused,
            running: self.workers.running,
            queued: self.queue.ready(),
            delayed: self.queue.delayed(),
            done: self.done,
            rejected: self.rejected,
            timings: self.metrics.as_ref().map(|metrics| metrics.timings(sync::now())),
        }
    }
}
