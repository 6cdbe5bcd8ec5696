use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Serialize;

use crate::plan::{Plan, Staff};
use crate::run::Runner;
use crate::schedule::Scheduler;
use crate::stage::{Action, Tally};
use crate::{Graph, Halt, Runtime, Threading, Writer};

/// How long the end of a cancelled job waits for a writer, which may be stuck on a full pipe.
const WRITER_PATIENCE: Duration = Duration::from_millis(500);

/// A graph that is running. Dropping it cancels it.
pub struct Job {
    runner: Arc<Runner>,
    steps: Vec<Arc<Tally>>,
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
}

impl Job {
    /// Starts `graph`. The threads that it has to itself are named `name/step`.
    pub fn start(name: &str, graph: Graph, threading: &Threading, runtime: Arc<dyn Runtime>) -> Self {
        let Plan { stages, executors, steps } = Plan::new(graph, threading);
        let executors = executors.iter().map(|staff| match staff {
            Staff::Pool => runtime.pool(threading.threads),
            Staff::Thread(step) => runtime.thread(&format!("{name}/{step}")),
        });
        let runner = Runner::new(stages, executors.collect(), runtime);
        runner.update(|_| {});
        Self { runner, steps }
    }

    /// Waits for the job to be over, for at most `patience`, and says whether it is.
    pub fn wait(&self, patience: Duration) -> bool {
        let mut scheduler = self.runner.scheduler.lock();
        self.runner.over.wait_while_for(&mut scheduler, |scheduler| !scheduler.is_over(), patience);
        scheduler.is_over()
    }

    /// Reads no more input, and lets the messages that are under way finish.
    pub fn stop_intake(&self) {
        self.runner.update(|scheduler| scheduler.stop_intake(&self.runner.stages));
    }

    /// Abandons the messages that are under way. The job is then over.
    pub fn cancel(&self) {
        self.runner.update(Scheduler::cancel);
    }

    /// Each step's counts, in the order of the graph.
    pub fn report(&self) -> Vec<StepReport> {
        let report = |step: &Arc<Tally>| StepReport {
            name: step.name.clone(),
            received: step.received.load(Relaxed),
            sent: step.sent.load(Relaxed),
            failed: step.failed.load(Relaxed),
            peak_concurrency: step.peak.load(Relaxed),
        };
        self.steps.iter().map(report).collect()
    }

    /// Commits the writers of a job that ran to its end. A job that is not over is cancelled.
    pub fn finish(self) -> Result<(), Halt> {
        self.cancel();
        let halted = self.runner.scheduler.lock().halted();
        halted.map_or_else(|| self.take_writers().try_for_each(|mut writer| writer.commit()), Err)
    }

    fn take_writers(&self) -> impl Iterator<Item = Box<dyn Writer>> {
        self.runner.stages.iter().filter_map(|stage| match &stage.action {
            Action::Write { writer, .. } => writer.try_lock_for(WRITER_PATIENCE)?.take(),
            _ => None,
        })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
        self.runner.suspensions.cancel_all();
        // A source that is blocked in a read keeps the stages alive, so the writers are dropped here.
        self.take_writers().for_each(drop);
    }
}
