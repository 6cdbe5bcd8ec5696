//! The thread that watches an `auto` pool while it has more work than CPUs. The workers cannot do that
//! themselves, because it matters most when all of them are blocked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::activity::{self, CpuMeter};
use super::dispatch::PAUSE_AFTER_REFUSAL;
use super::state::{Phase, State};
use super::tuner::Look;
use super::{Guard, Scheduler};
use crate::sync::{self, Condvar};
use crate::unwind;

const INTERVAL: Duration = Duration::from_millis(10);

/// The governor ends after this many looks at a pool that does not need it.
const QUIET_LOOKS: u32 = 20;

/// Each look asks about at most this many threads, taking them in turns.
const THREADS_ASKED: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Governor {
    Absent,
    Watching,
    Refused(Instant),
}

impl Scheduler {
    #[inline]
    pub(super) fn summon_governor(self: &Arc<Self>, state: &mut State) {
        if !matches!(state.governor, Governor::Watching) && state.needs_governor() {
            self.start_governor(state);
        }
    }

    #[cold]
    fn start_governor(self: &Arc<Self>, state: &mut State) {
        let now = sync::now();
        if matches!(state.governor, Governor::Refused(then) if now < then + PAUSE_AFTER_REFUSAL) {
            return;
        }
        let scheduler = Arc::clone(self);
        // Without a governor the pool only keeps its size, so a refusal is not worth a warning.
        let started =
            sync::start_thread(format!("{}-governor", self.settings.name), None, move || scheduler.govern());
        state.governor = if started.is_ok() { Governor::Watching } else { Governor::Refused(now) };
    }

    fn govern(self: &Arc<Self>) {
        let (never_rung, mut cpu_meter) = (Condvar::new(), CpuMeter::default());
        let mut state = self.lock();
        let mut quiet_looks = 1;
        loop {
            let done = state.done;
            if let Some(tuner) = state.tuner().filter(|_| quiet_looks > 0) {
                tuner.begin_looking(done, sync::now());
            }
            state = sync::wait_until(&never_rung, state, sync::now() + INTERVAL);
            if state.needs_governor() {
                quiet_looks = 0;
                state = self.review(state, &mut cpu_meter);
            } else {
                quiet_looks += 1;
            }
            state = self.announce(state);
            if state.phase == Phase::Stopped || quiet_looks > QUIET_LOOKS && !state.needs_governor() {
                state.governor = Governor::Absent;
                return;
            }
        }
    }

    fn review<'a>(&'a self, mut state: Guard<'a>, cpu_meter: &mut CpuMeter) -> Guard<'a> {
        let asked = state.crew.take_turns(THREADS_ASKED);
        // Sleepers are asked too, and must not count as blocked.
        let awake_share = state.crew.awake().max(1) as f64 / state.crew.len().max(1) as f64;
        let cpus = state.tuner().map_or(1, |tuner| tuner.cpus());
        drop(state);
        let runnable = activity::runnable_share(&asked)
            .map(|share| (share / awake_share).min(1.0))
            .or_else(|| cpu_meter.busy_share(cpus, sync::now()))
            .unwrap_or(1.0);
        let mut state = self.lock();
        let look =
            Look { running: state.crew.running, done: state.done, work_waits: state.work_waits(), runnable };
        if let Some(tuner) = state.tuner() {
            tuner.review(look, sync::now());
        }
        state.follow_tuner();
        state
    }

    fn announce<'a>(self: &'a Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        let change = state.tuner().and_then(|tuner| tuner.take_change());
        self.dispatch(state);
        if let Some(change) = change {
            unwind::contain(|| (self.settings.on_resize.0)(&change));
        }
        self.lock()
    }
}
