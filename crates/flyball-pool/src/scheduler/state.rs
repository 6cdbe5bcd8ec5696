//! Everything that the pool's lock guards.

use std::time::{Duration, Instant};

use super::crew::Crew;
use super::governor::Governor;
use super::queue::Queue;
use super::tuner::Tuner;
use super::warmth::{Shift, Warmth};
use super::{Job, Placement};
use crate::control::Attempt;
use crate::monitor::{DemandGauge, DurationHistogram, Snapshot, Timings};
use crate::size::Limits;
use crate::sync;

/// Stands in for a delay too long for the clock.
const A_CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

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
    pub crew: Crew,
    /// Set while senders wait: they are woken once a queue of this capacity would have room.
    pub senders_mark: Option<usize>,
    pub done: u64,
    pub rejected: u64,
    /// Present while the size is `auto`.
    pub warmth: Option<Box<Warmth>>,
    /// Present once the size has been tuned. It outlasts a resize, as running tasks may still report to it.
    tuner: Option<Box<Tuner>>,
    pub governor: Governor,
    /// Present if the pool is monitored.
    pub meter: Option<Box<Meter>>,
}

pub(super) struct Meter {
    pub wait: DurationHistogram,
    pub run: DurationHistogram,
    demand: DemandGauge,
}

impl Meter {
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
            crew: Crew::default(),
            senders_mark: None,
            done: 0,
            rejected: 0,
            warmth: None,
            tuner: None,
            governor: Governor::Absent,
            meter: monitored.then(|| Box::new(Meter::new(sync::now()))),
        };
        state.set_limits(limits);
        state
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        let warmth = self.warmth.take();
        self.warmth = limits.auto.then(|| warmth.unwrap_or_else(|| Box::new(Warmth::new(sync::now()))));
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
            (self.limits.core, self.limits.max) = (threads, threads);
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
        self.backlog() > 0 || self.senders_mark.is_some()
    }

    #[inline]
    pub fn needs_governor(&self) -> bool {
        let is_busy = |tuner: &Tuner| self.demand() > tuner.cpus() || self.senders_mark.is_some();
        self.limits.tuned && self.phase != Phase::Stopped && self.tuner.as_deref().is_some_and(is_busy)
    }

    /// Ready tasks that no thread is on its way to.
    pub fn backlog(&self) -> usize {
        self.queue.ready().saturating_sub(self.crew.coming)
    }

    pub fn demand(&self) -> usize {
        self.queue.ready() + self.crew.running
    }

    /// Whether one more task would find a thread, or a place in a queue of this capacity.
    pub fn has_room(&self, capacity: usize) -> bool {
        self.demand() < self.limits.max.saturating_add(capacity)
    }

    pub fn wake_senders_below(&mut self, mark: usize) {
        self.senders_mark = self.senders_mark.max(Some(mark));
    }

    /// Whether a delayed task could come due with nobody to notice. A thread that is coming will either
    /// set its alarm or ask again.
    pub fn needs_timekeeper(&self) -> bool {
        self.crew.coming == 0 && self.unwatched_due().is_some()
    }

    /// When the next delayed task is due, unless a sleeper will be up by then.
    pub fn unwatched_due(&self) -> Option<Instant> {
        self.queue.next_due().filter(|&due| !self.crew.is_up_by(due))
    }

    #[inline]
    pub fn enqueue(&mut self, mut job: Job, Placement { priority, delay }: Placement) {
        // Tasks that came due while every thread was busy were ready before this one.
        self.release_due();
        if delay.is_zero() {
            let ready_at = self.meter.is_some().then(sync::now);
            job.ready_at = ready_at;
            self.queue.push(job, priority);
            self.record_demand(|| ready_at.unwrap_or_else(sync::now));
        } else {
            let due = sync::now() + delay.min(A_CENTURY);
            job.ready_at = self.meter.is_some().then_some(due);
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
    pub fn rouse_all(&mut self) {
        while let Some(bell) = self.crew.call() {
            bell.notify_one();
        }
    }

    pub fn stop_if_drained(&mut self) -> bool {
        let drained = self.phase == Phase::Draining && self.demand() + self.queue.delayed() == 0;
        if drained {
            self.phase = Phase::Stopped;
            self.rouse_all();
        }
        drained
    }

    /// A caller that has just read the clock passes that time on, to keep a reading out of the lock.
    #[inline]
    pub fn record_demand(&mut self, now: impl FnOnce() -> Instant) {
        let demand = self.demand();
        if let Some(meter) = self.meter.as_mut().filter(|meter| meter.demand.level() != demand) {
            meter.demand.set(demand, now());
        }
    }

    /// Tells an `auto` pool's model that the number of threads awake has changed.
    pub fn record_shift(&mut self, shift: Shift) {
        if let Some(warmth) = &mut self.warmth {
            warmth.record(shift, self.crew.awake(), sync::now());
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            threads: self.crew.len(),
            max_threads: self.limits.max,
            threads_started: self.crew.ever_started,
            threads_refused: self.crew.ever_refused,
            running: self.crew.running,
            queued: self.queue.ready(),
            delayed: self.queue.delayed(),
            done: self.done,
            rejected: self.rejected,
            timings: self.meter.as_ref().map(|meter| meter.timings(sync::now())),
        }
    }
}
