use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::plan::Plan;
use crate::run::Runner;
use crate::stage::{Action, called_by, with_inner};
use crate::tally::Tally;
use crate::{Graph, Halt, Runtime, StepReport, StepSnapshot, Stop, Threading, Writer};

/// How long the end of a cancelled job waits for a writer, which may be stuck on a full pipe.
const WRITER_PATIENCE: Duration = Duration::from_millis(500);

/// A graph that is running. Dropping it cancels it.
pub struct Job {
    runner: Arc<Runner>,
    steps: Vec<Arc<Tally>>,
}

impl Job {
    /// Starts `graph`. The threads that it has to itself are named `name/step`.
    pub fn start(name: &str, graph: Graph, threading: &Threading, runtime: Arc<dyn Runtime>) -> Self {
        let (plan, steps) = Plan::new(name, graph, threading, &*runtime);
        let runner = Runner::new(&plan, None, runtime);
        runner.update(|_| {});
        Self { runner, steps }
    }

    /// Waits for the job to be over, for at most `patience`, and says whether it is.
    pub fn wait(&self, patience: Duration) -> bool {
        let mut scheduler = self.runner.scheduler.lock();
        self.runner.over.wait_while_for(&mut scheduler, |scheduler| !scheduler.is_over(), patience);
        scheduler.is_over()
    }

    /// Lets levels and queues change with time. Call it about every 50 ms.
    pub fn tick(&self) {
        self.runner.tick();
    }

    /// Reads no more input, and lets the messages that are in progress finish. Of those that only wait for
    /// their first call or delay, it drops the ones that can be had again.
    pub fn stop_intake(&self, stop: Stop) {
        self.runner.update(|scheduler| scheduler.stop_intake(stop, &self.runner.stages));
    }

    /// The name of the step that has held the job back most, in a run that has taken `elapsed`.
    pub fn bottleneck(&self, elapsed: Duration) -> Option<String> {
        let stages = &self.runner.stages;
        let slowest = self.runner.scheduler.lock().slowest().filter(|&(_, held_up)| held_up > elapsed / 5);
        let suspects =
            slowest.map_or_else(|| (0..stages.len()).collect(), |(station, _)| called_by(station, stages));
        suspects
            .into_iter()
            .map(|id| stages[id].step.report())
            .max_by_key(|step| step.busy)
            .map(|step| step.name)
    }

    /// Abandons the messages that are under way. The job is then over.
    pub fn cancel(&self) {
        self.runner.update(|scheduler| scheduler.abandon(Halt::Cancelled));
    }

    /// Like [`Self::cancel`], for a reason that the job's end will give.
    pub fn fail(&self, reason: String) {
        self.runner.update(|scheduler| scheduler.abandon(Halt::Broken(reason)));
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

    /// Commits the writers of a job that ran to its end. A job that is not over is cancelled.
    pub fn finish(self) -> Result<(), Halt> {
        self.cancel();
        let halted = self.runner.scheduler.lock().halted();
        halted.map_or(Ok(()), Err)?;
        let mut writers: Vec<_> = self.take_writers().collect();
        writers.iter_mut().filter(|(_, is_inner)| *is_inner).try_for_each(|(writer, _)| writer.finish())?;
        writers.iter_mut().try_for_each(|(writer, _)| writer.prepare())?;
        writers.iter_mut().try_for_each(|(writer, _)| writer.commit())?;
        self.runner.stages.iter().try_for_each(|stage| match &stage.action {
            // One that is still blocked in a read has not come to an end.
            Action::Pull(source, _) => source.try_lock().map_or(Ok(()), |mut source| source.commit()),
            _ => Ok(()),
        })
    }

    fn take_writers(&self) -> impl Iterator<Item = (Box<dyn Writer>, bool)> {
        with_inner(&self.runner.stages).into_iter().filter_map(|stage| match &stage.action {
            Action::Write { writer, is_inner, .. } => {
                Some((writer.try_lock_for(WRITER_PATIENCE)?.take()?, *is_inner))
            }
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
