//! What is counted and timed for each step.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flyball_pool::control::Controller;
use flyball_pool::monitor::{DemandGauge, DemandHistogram, DurationHistogram};
use parking_lot::Mutex;
use serde::Serialize;

use crate::level::Level;
use crate::tap::Taps;
use crate::{Change, Runtime, Setting};

/// A step's name and counters, shared by its stages.
#[derive(Default)]
pub(crate) struct Tally {
    pub name: String,
    level: OnceLock<Arc<Level>>,
    busy_nanos: AtomicU64,
    pub received: AtomicU64,
    pub sent: AtomicU64,
    pub failed: AtomicU64,
    in_progress: AtomicUsize,
    peak: AtomicUsize,
    watch: Option<Mutex<Watch>>,
    pub taps: Taps,
}

struct Watch {
    queued: usize,
    wait: DurationHistogram,
    run: DurationHistogram,
    demand: DemandGauge,
}

/// What one step has done so far.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// The step's name.
    pub name: String,
    /// Messages that it has dealt with; for a source, records read.
    pub received: u64,
    /// Messages that left by any port but `error`, whether or not a step reads it.
    pub sent: u64,
    /// Messages that failed in it.
    pub failed: u64,
    /// The most messages that were in progress in it at once.
    pub peak_concurrency: usize,
    /// The most that may be in progress now.
    #[serde(skip)]
    pub level: usize,
    /// The messages in progress now.
    #[serde(skip)]
    pub running: usize,
    /// The time that its messages have been in progress, added up.
    #[serde(skip)]
    pub busy: Duration,
}

/// One step of a monitored job at one instant, in the words of a pool's snapshot. A task is one message.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepSnapshot {
    /// The step's name.
    pub name: String,
    /// The most threads that may run it at once.
    pub threads: usize,
    /// The most messages that may be in progress.
    pub level: usize,
    /// Messages in progress.
    pub running: usize,
    /// Messages that wait for it. A step that is a plain call from the one before has none.
    pub queued: usize,
    /// Messages that it has dealt with.
    pub done: u64,
    /// Messages that failed in it.
    pub failed: u64,
    /// From when each message was queued until its turn came.
    pub wait: DurationHistogram,
    /// The time for each message, as the mean of its batch.
    pub run: DurationHistogram,
    /// The time spent at each number of messages running plus queued.
    pub demand: DemandHistogram,
}

impl Tally {
    pub fn new(name: String, monitored_from: Option<Instant>) -> Self {
        let watch = monitored_from.map(|now| {
            let (wait, run) = Default::default();
            Mutex::new(Watch { queued: 0, wait, run, demand: DemandGauge::new(now) })
        });
        Self { name, watch, ..Self::default() }
    }

    pub fn set_level(&self, level: &Arc<Level>) {
        self.level.get_or_init(|| level.clone());
    }

    pub fn level(&self) -> &Level {
        self.level.get_or_init(|| Level::fixed(1, None))
    }

    pub fn in_progress(&self) -> usize {
        self.in_progress.load(Relaxed)
    }

    /// Tells the step's controller something, if it has one, and records any change that comes of it.
    pub fn tell<T>(&self, runtime: &dyn Runtime, event: impl FnOnce(&mut Controller) -> T) -> Option<T> {
        self.level().tell(event, |decision| {
            runtime.record(Change::decided(&self.name, Setting::Concurrency, decision))
        })
    }

    pub fn enqueue(&self, messages: usize, now: Instant) {
        self.watch(now, |watch| watch.queued += messages);
    }

    pub fn dequeue(&self, messages: usize, since: Instant, now: Instant) {
        self.watch(now, |watch| {
            watch.queued = watch.queued.saturating_sub(messages);
            watch.wait.record_many(now - since, messages as u64);
        });
    }

    pub fn enter(&self, now: Instant) {
        self.peak.fetch_max(self.in_progress.fetch_add(1, Relaxed) + 1, Relaxed);
        self.watch(now, |_| {});
    }

    pub fn leave(&self, messages: usize, entered: Instant, now: Instant) {
        self.in_progress.fetch_sub(1, Relaxed);
        self.received.fetch_add(messages as u64, Relaxed);
        self.busy_nanos.fetch_add((now - entered).as_nanos() as u64, Relaxed);
        let each = || (now - entered).checked_div(messages as u32).unwrap_or(Duration::ZERO);
        self.watch(now, |watch| watch.run.record_many(each(), messages as u64));
    }

    pub fn report(&self) -> StepReport {
        StepReport {
            name: self.name.clone(),
            received: self.received.load(Relaxed),
            sent: self.sent.load(Relaxed),
            failed: self.failed.load(Relaxed),
            peak_concurrency: self.peak.load(Relaxed),
            level: self.level().get(),
            running: self.in_progress(),
            busy: Duration::from_nanos(self.busy_nanos.load(Relaxed)),
        }
    }

    pub fn snapshot(&self, now: Instant) -> Option<StepSnapshot> {
        let watch = self.watch.as_ref()?.lock();
        Some(StepSnapshot {
            name: self.name.clone(),
            threads: self.level().threads(),
            level: self.level().get(),
            running: self.in_progress.load(Relaxed),
            queued: watch.queued,
            done: self.received.load(Relaxed),
            failed: self.failed.load(Relaxed),
            wait: watch.wait.clone(),
            run: watch.run.clone(),
            demand: watch.demand.histogram(now),
        })
    }

    #[inline]
    fn watch(&self, now: Instant, change: impl FnOnce(&mut Watch)) {
        let Some(mut watch) = self.watch.as_ref().map(Mutex::lock) else { return };
        change(&mut watch);
        let demand = watch.queued + self.in_progress.load(Relaxed);
        watch.demand.set(demand, now);
    }
}
