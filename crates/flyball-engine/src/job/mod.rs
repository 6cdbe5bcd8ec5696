//! The handle to a running graph.
//!
//! A job commits only when it is told to [finish](Job::finish). Dropping it cancels it.

mod backpressure;
mod checkpoint;
mod commit;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::error::JobError;
use crate::execution::Runner;
use crate::graph::Graph;
use crate::metrics::{StepMetrics, StepReport, StepSnapshot};
use crate::plan::plan;
use crate::runtime::Runtime;
use crate::scheduler::StopKind;
use crate::stage::StageId;
use crate::tap::Tap;
use crate::threading::Threading;
pub use backpressure::Backpressure;

/// A graph that is running. Dropping it cancels it.
pub struct Job {
    runner: Arc<Runner>,
    steps: Vec<Arc<StepMetrics>>,
    stateful_stages: Vec<StageId>,
}

impl Job {
    /// Starts `graph`. The threads that it has to itself are named `name/step`.
    pub fn start(name: &str, graph: Graph, threading: &Threading, runtime: Arc<dyn Runtime>) -> Self {
        let job = Self::new(name, graph, threading, runtime);
        job.runner.update(|_| {});
        job
    }

    fn new(name: &str, graph: Graph, threading: &Threading, runtime: Arc<dyn Runtime>) -> Self {
        let (plan, steps) = plan(name, graph, threading, &*runtime);
        let stateful_stages =
            (0..plan.stages.len()).filter(|&id| plan.stages[id].action.is_stateful()).collect();
        let runner = Runner::for_job(&plan, runtime);
        Self { runner, steps, stateful_stages }
    }

    /// Waits for the job to be over, for at most `timeout`, and says whether it is.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut scheduler = self.runner.scheduler.lock();
        self.runner.state_changed.wait_while_for(&mut scheduler, |scheduler| !scheduler.is_over(), timeout);
        scheduler.is_over()
    }

    /// Whether being told to stop has made it drop messages that can be had again.
    pub fn has_dropped(&self) -> bool {
        self.runner.scheduler.lock().has_dropped
    }

    /// How often the scheduler has looked at a queue, which is a measure of its work.
    pub fn scheduler_visits(&self) -> u64 {
        self.runner.scheduler.lock().visits
    }

    /// The counts of the step that the sources are waiting for, if they are.
    pub fn blocking_step(&self) -> Option<StepReport> {
        let blocker = self.runner.scheduler.lock().blocking_stage(&self.runner.stages)?;
        Some(self.runner.stages[blocker].step.report())
    }

    /// Lets concurrency limits and queues change with time. Call it about every 50 ms. It says whether the job has had work since the
    /// last call, and costs next to nothing if not.
    pub fn tick(&self) -> bool {
        let is_due = |&id: &StageId| self.runner.stages[id].is_due();
        let is_active = self.runner.is_active.load(Relaxed) || self.stateful_stages.iter().any(is_due);
        if is_active {
            self.runner.tick();
        }
        is_active
    }

    /// Whether it may need a tick although it is idle, since a step of it has deadlines.
    pub fn has_stateful_steps(&self) -> bool {
        !self.stateful_stages.is_empty()
    }

    /// Reads no more input, and lets all that has been read finish.
    pub fn stop_sources(&self) {
        self.runner.update(|scheduler| scheduler.stop_sources(&self.runner.stages));
    }

    /// Reads no more input, and lets the messages that are in progress finish. Of those that only wait for
    /// their first call or delay, it drops the ones that can be had again.
    pub fn stop_intake(&self, stop: StopKind) {
        self.runner.update(|scheduler| scheduler.stop_intake(stop, &self.runner.stages));
    }

    /// After a stop, no longer waits for the messages that buffers keep for the next run.
    pub fn leave_buffered(&self) {
        self.runner.update(|scheduler| scheduler.leave_buffered(&self.runner.stages));
    }

    /// What each step has done so far, what waits for it, and how much it has held the job back.
    pub fn backpressure(&self) -> Backpressure {
        Backpressure::measure(&self.runner, &self.steps)
    }

    /// Starts to take samples of what the step with this name sends.
    pub fn tap(&self, step: &str) -> Option<Tap> {
        let metrics = self.steps.iter().find(|known| &*known.name == step)?;
        Some(Tap::open(metrics.taps.clone()))
    }

    /// Abandons the messages that are under way. The job is then over.
    pub fn cancel(&self) {
        self.runner.update(|scheduler| scheduler.abandon(JobError::Cancelled));
    }

    /// Like [`Self::cancel`], for a reason that the job's end will give.
    pub fn fail(&self, reason: String) {
        self.runner.update(|scheduler| scheduler.abandon(JobError::Fatal(reason)));
    }

    /// Each step's counts, in the order of the graph, and then those of the steps inside them.
    pub fn report(&self) -> Vec<StepReport> {
        self.steps.iter().map(|step| step.report()).collect()
    }

    /// A function that gives each step's measurements, in the same order, if the runtime is monitored.
    /// It goes on working when the job has ended.
    pub fn probe(&self) -> impl Fn(Instant) -> Vec<StepSnapshot> + Send + use<> {
        let steps = self.steps.clone();
        move |now| steps.iter().filter_map(|step| step.snapshot(now)).collect()
    }
}
