use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::plan::Plan;
use crate::run::Runner;
use crate::schedule::Scheduler;
use crate::stage::{Action, SinkWriter, StageId, with_inner};
use crate::tally::Tally;
use crate::{Backpressure, Graph, JobError, Runtime, StepReport, StepSnapshot, Stop, Tap, Threading, Writer};

/// How long the end of a cancelled job waits for a writer, which may be stuck on a full pipe.
const WRITER_PATIENCE: Duration = Duration::from_millis(500);

/// Sources that wait for news come back within this time.
const SOURCE_PATIENCE: Duration = Duration::from_millis(250);

/// A graph that is running. Dropping it cancels it.
pub struct Job {
    runner: Arc<Runner>,
    steps: Vec<Arc<Tally>>,
    keepers: Vec<StageId>,
}

/// The time from one checkpoint to the next.
pub struct Epoch {
    /// The messages that sources have brought.
    pub admitted: usize,
    /// How long the job was short of work because it had to run dry.
    pub slack: Duration,
}

impl Job {
    /// Starts `graph`. The threads that it has to itself are named `name/step`.
    pub fn start(name: &str, graph: Graph, threading: &Threading, runtime: Arc<dyn Runtime>) -> Self {
        Self::start_with_allowance(name, graph, threading, runtime, usize::MAX)
    }

    /// Like [`Self::start`], but after about `allowance` messages the sources wait for a [checkpoint](Self::checkpoint).
    pub fn start_with_allowance(
        name: &str,
        graph: Graph,
        threading: &Threading,
        runtime: Arc<dyn Runtime>,
        allowance: usize,
    ) -> Self {
        let (plan, steps) = Plan::new(name, graph, threading, &*runtime);
        let runner = Runner::new(&plan, None, runtime);
        runner.update(|scheduler| scheduler.limit_intake(allowance));
        let keepers =
            (0..plan.stages.len()).filter(|&id| matches!(plan.stages[id].action, Action::Keep { .. }));
        Self { runner, steps, keepers: keepers.collect() }
    }

    /// Waits for the job to be over, for at most `patience`, and says whether it is.
    pub fn wait(&self, patience: Duration) -> bool {
        let mut scheduler = self.runner.scheduler.lock();
        self.runner.over.wait_while_for(&mut scheduler, |scheduler| !scheduler.is_over(), patience);
        scheduler.is_over()
    }

    /// Makes the sources wait for a checkpoint, though their allowance is not used up.
    pub fn close_intake(&self) {
        self.runner.update(|scheduler| scheduler.intake.close());
    }

    /// Gives up on this checkpoint for now, and lets `allowance` more messages in.
    pub fn reopen_intake(&self, allowance: usize) {
        self.runner.update(|scheduler| scheduler.intake.reopen(allowance));
        self.runner.over.notify_all();
    }

    /// The time since the last checkpoint, so far.
    pub fn epoch(&self) -> Epoch {
        self.runner.scheduler.lock().intake.epoch()
    }

    /// Waits at most `patience` for the job to run dry behind its closed intake. If it does, the keepers and writers
    /// save their state, and `then` is called while nothing moves. It gives the next allowance.
    pub fn checkpoint(&self, patience: Duration, then: impl FnOnce(Epoch) -> usize) {
        let mut scheduler = self.runner.scheduler.lock();
        let is_ready = |scheduler: &Scheduler| {
            scheduler.intake.is_closed() && scheduler.is_still() && scheduler.is_whole()
        };
        self.runner.over.wait_while_for(
            &mut scheduler,
            |scheduler| !is_ready(scheduler) && !scheduler.is_over(),
            patience,
        );
        if !is_ready(&scheduler) {
            return;
        }
        scheduler.intake.is_frozen = true;
        let epoch = scheduler.intake.epoch();
        drop(scheduler);
        let allowance = self.save_steps().map(|()| then(epoch));
        self.runner.update(|scheduler| {
            scheduler.limit_intake(*allowance.as_ref().unwrap_or(&1));
            allowance.err().into_iter().for_each(|halt| scheduler.abandon(halt));
        });
        self.runner.over.notify_all();
    }

    fn save_steps(&self) -> Result<(), JobError> {
        self.save_keepers();
        with_inner(&self.runner.stages).into_iter().try_for_each(|stage| match &stage.action {
            Action::Write { writer, .. } => writer
                .lock()
                .as_mut()
                .and_then(SinkWriter::as_stream)
                .map_or(Ok(()), |writer| writer.checkpoint()),
            _ => Ok(()),
        })
    }

    fn save_keepers(&self) {
        for stage in with_inner(&self.runner.stages) {
            if let Action::Keep { keeper, .. } = &stage.action {
                keeper.lock().checkpoint();
            }
        }
    }

    /// Whether being told to stop has made it drop messages that can be had again.
    pub fn has_dropped(&self) -> bool {
        self.runner.scheduler.lock().has_dropped
    }

    /// The counts of the step that the sources are waiting for, if they are.
    pub fn blocker(&self) -> Option<StepReport> {
        let blocker = self.runner.scheduler.lock().blocker(&self.runner.stages)?;
        Some(self.runner.stages[blocker].step.report())
    }

    /// Lets levels and queues change with time. Call it about every 50 ms. It says whether the job has had work since the
    /// last call, and costs next to nothing if not.
    pub fn tick(&self) -> bool {
        let is_due = |&keeper: &StageId| self.runner.stages[keeper].is_due();
        let is_active = self.runner.is_stirred.load(Relaxed) || self.keepers.iter().any(is_due);
        if is_active {
            self.runner.tick();
        }
        is_active
    }

    /// Whether it may need a tick although it is at rest, since a step of it has deadlines.
    pub fn has_keepers(&self) -> bool {
        !self.keepers.is_empty()
    }

    /// Reads no more input, and lets the messages that are in progress finish. Of those that only wait for
    /// their first call or delay, it drops the ones that can be had again.
    pub fn stop_intake(&self, stop: Stop) {
        self.runner.update(|scheduler| scheduler.stop_intake(stop, &self.runner.stages));
    }

    /// What each step has done so far, what waits for it, and how much it has held the job back.
    pub fn backpressure(&self) -> Backpressure {
        Backpressure::of(&self.runner, &self.steps)
    }

    /// Starts to take samples of what the step with this name sends.
    pub fn tap(&self, step: &str) -> Option<Tap> {
        self.steps.iter().find(|known| known.name == step).cloned().map(Tap::open)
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

    /// Commits the writers of a job that ran to its end. A job that is not over is cancelled.
    pub fn finish(&self) -> Result<(), JobError> {
        let committed = self.commit();
        self.clear();
        committed
    }

    fn commit(&self) -> Result<(), JobError> {
        self.cancel();
        let halted = self.runner.scheduler.lock().halted();
        halted.map_or(Ok(()), Err)?;
        self.save_keepers();
        let mut writers: Vec<_> = self.take_writers().collect();
        writers.iter_mut().filter(|(_, is_inner)| *is_inner).try_for_each(|(writer, _)| writer.finish())?;
        writers.iter_mut().try_for_each(|(writer, _)| writer.prepare())?;
        writers.iter_mut().try_for_each(|(writer, _)| writer.commit())?;
        self.runner.stages.iter().try_for_each(|stage| match &stage.action {
            // One that is still blocked in a read has not come to an end.
            Action::Pull(source, _) => {
                source.try_lock_for(SOURCE_PATIENCE).map_or(Ok(()), |mut source| source.commit())
            }
            _ => Ok(()),
        })
    }

    fn take_writers(&self) -> impl Iterator<Item = (Box<dyn Writer>, bool)> {
        with_inner(&self.runner.stages).into_iter().filter_map(|stage| match &stage.action {
            Action::Write { writer, is_inner, .. } => match writer.try_lock_for(WRITER_PATIENCE)?.take()? {
                SinkWriter::Stream(writer) => Some((writer, *is_inner)),
                SinkWriter::Batch(_) => None,
            },
            _ => None,
        })
    }

    fn clear(&self) {
        self.cancel();
        self.runner.suspensions.cancel_all();
        // A source that is blocked in a read keeps the stages alive, so the writers are dropped here.
        self.take_writers().for_each(drop);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.clear();
    }
}
