//! A flow from its start to its end.

mod changes;
mod stall;
mod standalone;

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flyball_component::state::RunState;
use flyball_component::{FlowInfo, FlowResource, Logger, Progress};
use flyball_engine::{Job, JobError, Runtime, StopKind, Threading};
use parking_lot::Mutex;

use crate::checkpoint::{Checkpoints, Ending};
use crate::load::{Flow, FlowSummary};
pub use changes::{ChangeLog, TimedChange};
use stall::StallDetector;
pub use standalone::{FinishedRun, StandaloneRun, cpus};

/// How often [`Running::tick`] is to be called.
pub const TICK: Duration = Duration::from_millis(50);

/// How long a flow with checkpoints that is told to stop goes on with all that it has read. If that is enough, its last
/// checkpoint has everything, and the next run repeats nothing.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a flow that is told to stop waits for the messages that its buffers would keep.
const BUFFERED_TIMEOUT: Duration = Duration::from_secs(5);

/// A flow that has been started.
pub struct Running {
    /// Its steps.
    pub job: Job,
    /// How to read their counts.
    pub summary: FlowSummary,
    /// How far it has come.
    pub progress: Progress,
    /// What its steps share.
    pub info: Arc<FlowInfo>,
    /// When it started.
    pub started: Instant,
    /// What being told to stop means. None if nothing is gained by finishing what is in progress.
    stop: Option<StopKind>,
    checkpoints: Option<Box<Checkpoints>>,
    resources: Vec<Arc<dyn FlowResource>>,
    log: Logger,
    stall: Mutex<StallDetector>,
    state: Arc<RunState>,
    stopped_at: OnceLock<Instant>,
    /// It runs only while there is something to save.
    checkpoint_thread: Mutex<Option<JoinHandle<()>>>,
}

/// How a flow has ended.
pub struct Outcome {
    /// Why it did not come to its end.
    pub error: Option<JobError>,
    /// With those of the runs that it has gone on from.
    pub dead_letters: u64,
}

impl Running {
    /// Starts a flow that has been [claimed](Flow::claim). The threads that it has to itself are named `name/step`.
    pub fn start(
        name: &str,
        flow: Flow,
        threading: &Threading,
        runtime: Arc<dyn Runtime>,
        log: Logger,
    ) -> Arc<Self> {
        let state = flow.state().clone();
        let info = flow.info().clone();
        let Flow { graph, summary, progress, checkpoints, resources, .. } = flow;
        let checkpoints = checkpoints.into_inner();
        let stop = if summary.is_open_ended() {
            Some(StopKind::Normal)
        } else {
            graph.waits().then_some(StopKind::Early)
        };
        let started = Instant::now();
        let job = if state.is_periodic() {
            let state = state.clone();
            Job::start_with_barriers(name, graph, threading, runtime, move || state.notify())
        } else {
            Job::start(name, graph, threading, runtime)
        };
        let running = Arc::new(Self {
            job,
            summary,
            progress,
            info,
            started,
            stop,
            checkpoints,
            resources,
            log,
            stall: Mutex::default(),
            state,
            stopped_at: OnceLock::new(),
            checkpoint_thread: Mutex::default(),
        });
        running.ensure_checkpoint_thread(true);
        running
    }

    /// Lets time pass for it. Says whether it has had work since the last call, or has ended.
    pub fn tick(self: &Arc<Self>) -> bool {
        let is_active = self.job.tick();
        if is_active {
            self.stall.lock().observe(self.job.blocking_step(), &self.log);
        }
        if let Some(reason) = self.state.sync_failure() {
            self.job.fail(reason);
        }
        if let Some((time, stop)) = self.stopped_at.get().zip(self.stop) {
            if time.elapsed() > DRAIN_TIMEOUT {
                self.job.stop_intake(stop);
            }
            if time.elapsed() > BUFFERED_TIMEOUT {
                self.job.leave_buffered();
            }
        }
        self.ensure_checkpoint_thread(is_active);
        is_active
    }

    fn ensure_checkpoint_thread(self: &Arc<Self>, is_active: bool) {
        let Some(checkpoints) = self.checkpoints.as_ref().filter(|checkpoints| checkpoints.is_periodic())
        else {
            return;
        };
        if !is_active && !checkpoints.is_behind(&self.job) {
            return;
        }
        // It is locked for long only when the flow has ended.
        let Some(mut thread) = self.checkpoint_thread.try_lock() else { return };
        if thread.as_ref().is_some_and(|thread| !thread.is_finished()) || self.job.wait(Duration::ZERO) {
            return;
        }
        let this = self.clone();
        match std::thread::Builder::new().name("checkpoints".into()).spawn(move || this.take_checkpoints()) {
            Ok(started) => *thread = Some(started),
            Err(error) => self.job.fail(format!("cannot start the thread for checkpoints: {error}")),
        }
    }

    fn take_checkpoints(&self) {
        let Some(checkpoints) = &self.checkpoints else { return };
        checkpoints.take_while_running(&self.job, &self.log);
    }

    fn dead_letters(&self) -> u64 {
        self.summary.dead_letters(&self.job.report())
    }

    /// Reads no more input, and finishes what is in progress if that is of any use.
    pub fn stop(&self) {
        self.stopped_at.get_or_init(Instant::now);
        match self.stop {
            Some(StopKind::Normal) if self.state.is_periodic() => self.job.stop_sources(),
            Some(stop) => self.job.stop_intake(stop),
            None => self.job.cancel(),
        }
    }

    /// Publishes its output and takes its last checkpoint. A flow that is not over is cancelled.
    pub fn finish(&self) -> Outcome {
        self.job.cancel();
        self.state.notify();
        let _ = self.checkpoint_thread.lock().take().map(JoinHandle::join);
        let mut dead_letters = self.dead_letters();
        let has_dropped = self.job.has_dropped();
        let mut result = self.job.finish();
        if let Some(checkpoints) = &self.checkpoints {
            let ending = match result {
                Ok(()) if !has_dropped => Ending::Complete,
                Ok(()) | Err(JobError::Cancelled) => Ending::Stopped,
                Err(_) => Ending::Failed,
            };
            let saved = checkpoints.finish(&self.job, ending, dead_letters);
            result = result.and(saved.map_err(|error| JobError::Fatal(error.to_string())));
            dead_letters += checkpoints.earlier_dead_letters();
        }
        result = result.and(self.state.sync(&[]).map_err(JobError::Fatal));
        self.state.end();
        self.job.close_sources();
        for resource in &self.resources {
            resource.release();
        }
        Outcome { error: result.err().filter(|error| !matches!(error, JobError::OutputClosed)), dead_letters }
    }
}

impl Outcome {
    /// What has stopped the flow, with advice.
    pub fn failure(&self, summary: &FlowSummary) -> Option<String> {
        self.error.as_ref().map(|error| match error {
            JobError::Unhandled { .. } if summary.dead_letter().is_none() => {
                format!("{error}. To set failed messages aside and go on, give the flow a `dead_letter` file")
            }
            _ => error.to_string(),
        })
    }

    /// Like [`Self::failure`], and dead letters count as one.
    pub fn problem(&self, summary: &FlowSummary) -> Option<String> {
        self.failure(summary).or_else(|| {
            let path = summary.dead_letter().filter(|_| self.dead_letters > 0)?;
            let messages = if self.dead_letters == 1 { "message" } else { "messages" };
            Some(format!("{} {messages} failed and went to {}", self.dead_letters, path.display()))
        })
    }
}
