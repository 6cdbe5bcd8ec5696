//! What the main thread does while a job runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_engine::{Job, StepReport, Stop, Threads};
use flyball_steps::{Level, Log};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::problem::Problem;

/// How often levels are reconsidered, signals looked for and progress shown.
const TICK: Duration = Duration::from_millis(50);
/// A stop that takes longer than this many ticks is explained.
const QUIET_TICKS: u32 = 10;

/// A step that holds the flow up for this many ticks, without getting a message through, is named.
const STALL_TICKS: u32 = 60;

#[derive(Default)]
struct Stall {
    /// The step, and the number of messages that it has passed on.
    blocker: Option<(String, u64)>,
    ticks: u32,
}

impl Stall {
    fn watch(&mut self, blocker: Option<StepReport>, log: &dyn Log) {
        let blocker = blocker.map(|step| (step.name, step.sent));
        self.ticks = if blocker == self.blocker { self.ticks.saturating_add(1) } else { 0 };
        self.blocker = blocker;
        if let Some((step, _)) = self.blocker.as_ref().filter(|_| self.ticks == STALL_TICKS) {
            log.write(
                Level::Warn,
                step,
                &format!(
                    "this step holds the flow up: nothing has got through it for {:?}, and intake is paused",
                    TICK * STALL_TICKS
                ),
            );
        }
    }
}

pub struct Signals(Arc<AtomicBool>);

pub struct Watch<'a> {
    pub job: &'a Job,
    pub runtime: &'a Threads,
    /// What a first signal means. None if nothing would be gained by finishing what is in progress.
    pub stop: Option<Stop>,
    /// The number of CPUs, if the pool `general` may change its size.
    pub elastic_to: Option<usize>,
    pub log: &'a dyn Log,
    pub cluster: Option<&'a flyball_store::Cluster>,
}

impl Signals {
    pub fn listen() -> Result<Self, Problem> {
        let arrived = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, arrived.clone())
                .map_err(|error| Problem::Failed(format!("cannot listen for signals: {error}")))?;
        }
        Ok(Self(arrived))
    }

    /// Whether one has come since the last call.
    pub fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

impl Watch<'_> {
    pub fn until_over(&self, signals: &Signals, show_progress: impl Fn()) {
        let (mut ticks_since_stop, mut stall) = (None, Stall::default());
        while !self.job.wait(TICK) {
            self.elastic_to.into_iter().for_each(|cpus| self.runtime.steer_general(cpus));
            self.job.tick();
            show_progress();
            stall.watch(self.job.blocker(), self.log);
            if let Some(error) = self.cluster.and_then(flyball_store::Cluster::failure) {
                self.job.fail(error.to_string());
            }
            if let Some(name) = self.runtime.starved() {
                self.job.fail(format!("`{name}` cannot get a thread; raise the limit on threads or memory"));
            }
            match (signals.take(), ticks_since_stop) {
                (true, None) if let Some(stop) = self.stop => self.job.stop_intake(stop),
                (true, _) => self.job.cancel(),
                (false, Some(QUIET_TICKS)) => {
                    self.log.write(
                        Level::Warn,
                        "flyball",
                        "finishing the messages in progress; signal again to abandon them",
                    );
                }
                (false, None) => continue,
                (false, Some(_)) => {}
            }
            ticks_since_stop = Some(ticks_since_stop.map_or(0, |ticks: u32| ticks.saturating_add(1)));
        }
    }
}
