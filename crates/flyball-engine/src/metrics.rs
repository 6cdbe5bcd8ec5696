//! What is counted and timed for each step.
//!
//! Counting takes no lock. Only a monitored job keeps histograms, which do.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flyball_pool::monitor::{DemandGauge, DemandHistogram, DurationHistogram};
use parking_lot::Mutex;
use serde::Serialize;

use crate::change::Setting;
use crate::limit::{ConcurrencyLimit, LimitCause};
use crate::obstacles::{FailedAttempts, Obstacles};
use crate::runtime::Runtime;
use crate::tap::Taps;
use crate::tuner::Tuner;

/// A step's name, counters and concurrency limit, shared by its stages.
#[derive(Default)]
pub(crate) struct StepMetrics {
    pub name: Arc<str>,
    limit: OnceLock<Arc<ConcurrencyLimit>>,
    tuner: OnceLock<Box<Mutex<Tuner>>>,
    pub limit_cause: LimitCause,
    /// Whether it is inside another step, and each run of that has the whole limit to itself.
    pub is_limit_per_run: bool,
    /// Whether that limit has ever held a message back.
    pub has_filled_a_run: AtomicBool,
    pub obstacles: Obstacles,
    busy_nanos: AtomicU64,
    activity: Activity,
    pub received: AtomicU64,
    pub sent: AtomicU64,
    pub failed: AtomicU64,
    in_progress: AtomicUsize,
    /// For a sink, the writes that are under way.
    pub writes: AtomicUsize,
    peak_in_progress: AtomicUsize,
    monitor: Option<Mutex<Monitor>>,
    pub taps: Arc<Taps>,
}

/// The time in which a step has had anything in progress, in nanoseconds.
#[derive(Default)]
struct Activity {
    /// That of the periods which have ended.
    total: AtomicU64,
    first_start: OnceLock<Instant>,
    /// When the current period began, after `first_start`.
    since: AtomicU64,
}

impl Activity {
    fn offset(&self, now: Instant) -> u64 {
        now.saturating_duration_since(*self.first_start.get_or_init(|| now)).as_nanos() as u64
    }
}

struct Monitor {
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
    /// What has decided that.
    #[serde(skip)]
    pub limit_cause: LimitCause,
    /// Present if its limit holds for each message of the step around it, and not for all of them together.
    #[serde(skip)]
    pub run_limit: Option<RunLimit>,
    /// The lock that the last message to wait has waited for, unless the step was at its limit too.
    #[serde(skip)]
    pub awaited_lock: Option<Arc<str>>,
    /// Present if its last attempt has failed.
    #[serde(skip)]
    pub failed_attempts: Option<FailedAttempts>,
    /// The messages in progress now.
    #[serde(skip)]
    pub running: usize,
    /// For a sink, whether a write is under way. Its messages are not among those that are `running`.
    #[serde(skip)]
    pub is_writing: bool,
    /// The time that its messages have been in progress, added up.
    #[serde(skip)]
    pub busy: Duration,
}

/// The concurrency limit of a step within one run of the step around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunLimit {
    /// The most messages of one run that may be in progress.
    pub level: usize,
    /// Whether that has ever held a message back.
    pub has_held_back: bool,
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
    /// From when each message was queued until work on it started.
    pub wait: DurationHistogram,
    /// The time for each message, as the mean of its batch.
    pub run: DurationHistogram,
    /// The time spent at each number of messages running plus queued.
    pub demand: DemandHistogram,
}

impl StepMetrics {
    pub fn new(name: &str, monitored_from: Option<Instant>) -> Self {
        let monitor = monitored_from.map(|now| Monitor {
            queued: 0,
            wait: DurationHistogram::default(),
            run: DurationHistogram::default(),
            demand: DemandGauge::new(now),
        });
        Self { name: name.into(), monitor: monitor.map(Mutex::new), ..Self::default() }
    }

    /// Only the first call counts, so a step of several stages shows the limit of its first.
    pub fn set_limit(&self, limit: &Arc<ConcurrencyLimit>) {
        self.limit.get_or_init(|| limit.clone());
    }

    pub fn limit(&self) -> &ConcurrencyLimit {
        self.limit.get_or_init(|| ConcurrencyLimit::fixed(1, None))
    }

    /// Gives the step a tuner. It sets the level only if the step's limit is tuned, and otherwise just the rate.
    pub fn set_tuner(&self, tuner: Tuner) {
        self.tuner.get_or_init(|| Box::new(Mutex::new(tuner)));
    }

    /// Gives an event to the step's tuner, if it has one, and records any change that comes of it.
    #[inline]
    pub fn tune<T>(&self, runtime: &dyn Runtime, event: impl FnOnce(&mut Tuner) -> T) -> Option<T> {
        let mut tuner = self.tuner.get()?.lock();
        let answer = event(&mut tuner);
        let limit = self.limit();
        limit.follow_tuner(&tuner);
        for change in tuner.take_changes(&self.name) {
            if limit.is_tuned() || change.setting != Setting::Concurrency {
                runtime.record(change);
            }
        }
        Some(answer)
    }

    pub fn enqueue(&self, messages: usize, now: Instant) {
        self.update_monitor(now, |monitor| monitor.queued += messages);
    }

    pub fn dequeue(&self, messages: usize, queued_at: Instant, now: Instant) {
        self.update_monitor(now, |monitor| {
            monitor.queued = monitor.queued.saturating_sub(messages);
            monitor.wait.record_many(now - queued_at, messages as u64);
        });
    }

    pub fn enter(&self, now: Instant) {
        let in_progress = self.add_in_progress(now);
        self.peak_in_progress.fetch_max(in_progress, Relaxed);
    }

    /// Counts work that is over already, and so was beside nothing that is in progress now.
    pub fn record_done(&self, messages: usize, entered: Instant, now: Instant) {
        self.add_in_progress(entered);
        self.peak_in_progress.fetch_max(1, Relaxed);
        self.leave(messages, entered, now);
    }

    fn add_in_progress(&self, now: Instant) -> usize {
        let in_progress = self.in_progress.fetch_add(1, AcqRel) + 1;
        if in_progress == 1 {
            self.activity.since.store(self.activity.offset(now), Relaxed);
        }
        self.update_monitor(now, |_| {});
        in_progress
    }

    pub fn leave(&self, messages: usize, entered: Instant, now: Instant) {
        let elapsed = now - entered;
        // Read first, since the next period may begin as soon as this one has ended.
        let since = self.activity.since.load(Relaxed);
        if self.in_progress.fetch_sub(1, AcqRel) == 1 {
            self.activity.total.fetch_add(self.activity.offset(now).saturating_sub(since), Relaxed);
        }
        self.received.fetch_add(messages as u64, Relaxed);
        self.busy_nanos.fetch_add(elapsed.as_nanos() as u64, Relaxed);
        self.update_monitor(now, |monitor| {
            let per_message = elapsed.checked_div(messages as u32).unwrap_or(Duration::ZERO);
            monitor.run.record_many(per_message, messages as u64);
        });
    }

    /// For how long anything has been in progress, with what is in progress `now`.
    pub fn active_time(&self, now: Instant) -> Duration {
        let mut nanos = self.activity.total.load(Relaxed);
        if self.in_progress.load(Relaxed) > 0 {
            nanos += self.activity.offset(now).saturating_sub(self.activity.since.load(Relaxed));
        }
        Duration::from_nanos(nanos)
    }

    pub fn report(&self) -> StepReport {
        let level = self.limit().level();
        let has_held_back = self.has_filled_a_run.load(Relaxed);
        StepReport {
            name: self.name.to_string(),
            received: self.received.load(Relaxed),
            sent: self.sent.load(Relaxed),
            failed: self.failed.load(Relaxed),
            limit_cause: self.limit_cause,
            peak_concurrency: self.peak_in_progress.load(Relaxed),
            level,
            run_limit: self.is_limit_per_run.then_some(RunLimit { level, has_held_back }),
            awaited_lock: self.obstacles.awaited_lock(),
            failed_attempts: self.obstacles.failed_attempts(),
            running: self.in_progress.load(Relaxed),
            is_writing: self.writes.load(Relaxed) > 0,
            busy: Duration::from_nanos(self.busy_nanos.load(Relaxed)),
        }
    }

    pub fn snapshot(&self, now: Instant) -> Option<StepSnapshot> {
        let monitor = self.monitor.as_ref()?.lock();
        Some(StepSnapshot {
            name: self.name.to_string(),
            threads: self.limit().threads(),
            level: self.limit().level(),
            running: self.in_progress.load(Relaxed),
            queued: monitor.queued,
            done: self.received.load(Relaxed),
            failed: self.failed.load(Relaxed),
            wait: monitor.wait.clone(),
            run: monitor.run.clone(),
            demand: monitor.demand.histogram(now),
        })
    }

    /// Applies `change` if the job is monitored, and records the demand after it.
    #[inline]
    fn update_monitor(&self, now: Instant, change: impl FnOnce(&mut Monitor)) {
        let Some(monitor) = &self.monitor else { return };
        let mut monitor = monitor.lock();
        change(&mut monitor);
        let demand = monitor.queued + self.in_progress.load(Relaxed);
        monitor.demand.set(demand, now);
    }
}
