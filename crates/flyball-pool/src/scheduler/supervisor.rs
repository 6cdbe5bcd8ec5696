//! The supervisor: a thread that samples an `auto` pool while it has more work than CPUs. The workers
//! cannot do that themselves, because it matters most when all of them are blocked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::activity::{self, CpuMeter};
use super::dispatch::PAUSE_AFTER_REFUSAL;
use super::state::{Phase, State};
use super::tuner::Observation;
use super::{Guard, Scheduler};
use crate::sync::{self, Condvar};
use crate::unwind;

const INTERVAL: Duration = Duration::from_millis(10);

/// The supervisor ends after this many intervals in which the pool does not need it.
const MAX_QUIET_INTERVALS: u32 = 20;

/// Each observation samples at most this many threads, round-robin.
const SAMPLE_SIZE: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Supervisor {
    Absent,
    Running,
    Refused(Instant),
}

impl Scheduler {
    #[inline]
    pub(super) fn ensure_supervisor(self: &Arc<Self>, state: &mut State) {
        if !matches!(state.supervisor, Supervisor::Running) && state.needs_supervisor() {
            self.start_supervisor(state);
        }
    }

    #[cold]
    fn start_supervisor(self: &Arc<Self>, state: &mut State) {
        let now = sync::now();
        if matches!(state.supervisor, Supervisor::Refused(then) if now < then + PAUSE_AFTER_REFUSAL) {
            return;
        }
        let scheduler = Arc::clone(self);
        // Without a supervisor the pool only keeps its size, so a refusal is not worth a warning.
        // The thread keeps the name under which it was released.
        let started = sync::start_thread(format!("{}-governor", self.settings.name), None, move || {
            scheduler.supervise()
        });
        state.supervisor = if started.is_ok() { Supervisor::Running } else { Supervisor::Refused(now) };
    }

    fn supervise(self: &Arc<Self>) {
        let never_notified = Condvar::new();
        let mut cpu_meter = CpuMeter::default();
        let mut state = self.lock();
        let mut quiet_intervals = 1;
        loop {
            let done = state.done;
            if quiet_intervals > 0
                && let Some(tuner) = state.tuner()
            {
                tuner.begin_observing(done, sync::now());
            }
            state = sync::wait_until(&never_notified, state, sync::now() + INTERVAL);
            if state.needs_supervisor() {
                quiet_intervals = 0;
                state = self.review(state, &mut cpu_meter);
            } else {
                quiet_intervals += 1;
            }
            state = self.report_resize(state);
            let is_unneeded = quiet_intervals > MAX_QUIET_INTERVALS && !state.needs_supervisor();
            if state.phase == Phase::Stopped || is_unneeded {
                state.supervisor = Supervisor::Absent;
                return;
            }
        }
    }

    fn review<'a>(&'a self, mut state: Guard<'a>, cpu_meter: &mut CpuMeter) -> Guard<'a> {
        let sample = state.workers.next_sample(SAMPLE_SIZE);
        // Sleepers are sampled too, and must not count as blocked.
        let awake_share = state.workers.awake().max(1) as f64 / state.workers.len().max(1) as f64;
        let cpus = state.tuner().map_or(1, |tuner| tuner.cpus());
        drop(state);
        let runnable = activity::runnable_share(&sample)
            .map(|share| (share / awake_share).min(1.0))
            .or_else(|| cpu_meter.busy_share(cpus, sync::now()))
            .unwrap_or(1.0);
        let mut state = self.lock();
        let observation = Observation {
            running: state.workers.running,
            done: state.done,
            work_waits: state.work_waits(),
            runnable,
        };
        if let Some(tuner) = state.tuner() {
            tuner.review(observation, sync::now());
        }
        state.follow_tuner();
        state
    }

    fn report_resize<'a>(self: &'a Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        let change = state.tuner().and_then(|tuner| tuner.take_change());
        self.dispatch(state);
        if let Some(change) = change {
            unwind::contain(|| (self.settings.on_resize.0)(&change));
        }
        self.lock()
    }
}
