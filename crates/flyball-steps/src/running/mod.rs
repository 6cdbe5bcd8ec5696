//! A flow from its start to its end.

mod changes;
mod solitary;
mod stall;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flyball_engine::{Job, JobError, Runtime, Stop, Threading};
use parking_lot::Mutex;

use crate::checkpoint::{Checkpoints, Ending};
use crate::workflows::WorkflowRegistration;
use crate::{Flow, FlowSummary, Log, Progress};
pub use changes::{Changes, Timed};
pub use solitary::{StandaloneRun, cpus};
use stall::Stall;

/// How often [`Running::tick`] is to be called.
pub const TICK: Duration = Duration::from_millis(50);

/// A flow that has been started.
pub struct Running {
    /// Its steps.
    pub job: Job,
    /// How to read their counts.
    pub outline: FlowSummary,
    /// How far it has come.
    pub progress: Progress,
    /// When it started.
    pub started: Instant,
    /// What being told to stop means. None if nothing is gained by finishing what is in progress.
    stop: Option<Stop>,
    checkpoints: Arc<Checkpoints>,
    tenancy: Arc<WorkflowRegistration>,
    log: Arc<dyn Log>,
    stall: Mutex<Stall>,
    /// Whether it has had work since its last checkpoint. Only then does it have a thread that takes them.
    is_unsaved: AtomicBool,
    saver: Mutex<Option<JoinHandle<()>>>,
}

/// How a flow has ended.
pub struct Outcome {
    /// Why it did not come to its end.
    pub halt: Option<JobError>,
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
        log: Arc<dyn Log>,
    ) -> Arc<Self> {
        let Flow { graph, outline, progress, checkpoints, tenancy, .. } = flow;
        let stop =
            if outline.is_open_ended() { Some(Stop::Normal) } else { graph.waits().then_some(Stop::Early) };
        let started = Instant::now();
        let job = Job::start_with_allowance(name, graph, threading, runtime, checkpoints.first_allowance());
        let (stall, is_unsaved, saver) = Default::default();
        let running = Arc::new(Self {
            job,
            outline,
            progress,
            started,
            stop,
            checkpoints,
            tenancy,
            log,
            stall,
            is_unsaved,
            saver,
        });
        running.keep_saving(true);
        running
    }

    /// Lets time pass for it. Says whether it has had work since the last call, or has ended.
    pub fn tick(self: &Arc<Self>) -> bool {
        let is_active = self.job.tick();
        if is_active {
            self.stall.lock().watch(self.job.blocker(), &*self.log);
        }
        self.keep_saving(is_active);
        is_active
    }

    fn keep_saving(self: &Arc<Self>, is_active: bool) {
        if !self.checkpoints.is_periodic()
            || !(is_active || self.is_unsaved.load(Relaxed) || self.checkpoints.has_pending())
        {
            return;
        }
        self.is_unsaved.store(true, Relaxed);
        // It is locked for long only when the flow has ended.
        let Some(mut saver) = self.saver.try_lock() else { return };
        if saver.as_ref().is_some_and(|saver| !saver.is_finished()) || self.job.wait(Duration::ZERO) {
            return;
        }
        let this = self.clone();
        let save = move || {
            let dead_letters = || this.outline.dead_letters(&this.job.report());
            this.checkpoints
                .take_while_running(&this.job, dead_letters, || this.is_unsaved.store(false, Relaxed));
        };
        match std::thread::Builder::new().name("checkpoints".into()).spawn(save) {
            Ok(thread) => *saver = Some(thread),
            Err(error) => self.job.fail(format!("cannot start the thread for checkpoints: {error}")),
        }
    }

    /// Reads no more input, and finishes what is in progress if that is of any use.
    pub fn stop(&self) {
        self.stop.map_or_else(|| self.job.cancel(), |stop| self.job.stop_intake(stop));
    }

    /// Publishes its output and takes its last checkpoint. A flow that is not over is cancelled.
    pub fn finish(&self) -> Outcome {
        self.job.cancel();
        let _ = self.saver.lock().take().map(JoinHandle::join);
        let (letters, has_dropped) = (self.outline.dead_letters(&self.job.report()), self.job.has_dropped());
        let finished = self.job.finish();
        let ending = match finished {
            Ok(()) if !has_dropped => Ending::Whole,
            Ok(()) | Err(JobError::Cancelled) => Ending::Stopped,
            Err(_) => Ending::Failed,
        };
        let concluded =
            self.checkpoints.conclude(ending, letters).map_err(|error| JobError::Fatal(error.to_string()));
        self.tenancy.end();
        let halt = finished.and(concluded).err().filter(|halt| !matches!(halt, JobError::OutputClosed));
        Outcome { halt, dead_letters: letters + self.checkpoints.earlier_dead_letters() }
    }
}

impl Outcome {
    /// What has stopped the flow, with advice.
    pub fn failure(&self, outline: &FlowSummary) -> Option<String> {
        self.halt.as_ref().map(|halt| match halt {
            JobError::Unhandled { .. } if outline.dead_letter().is_none() => {
                format!("{halt}. To set failed messages aside and go on, give the flow a `dead_letter` file")
            }
            _ => halt.to_string(),
        })
    }

    /// Like [`Self::failure`], and dead letters count as one.
    pub fn verdict(&self, outline: &FlowSummary) -> Result<(), String> {
        let letters = outline.dead_letter().filter(|_| self.dead_letters > 0).map(|path| {
            let messages = if self.dead_letters == 1 { "message" } else { "messages" };
            format!("{} {messages} failed and went to {}", self.dead_letters, path.display())
        });
        self.failure(outline).or(letters).map_or(Ok(()), Err)
    }
}
