//! Finds the step that holds a job back.

use std::sync::Arc;
use std::time::Duration;

use crate::execution::Runner;
use crate::metrics::{StepMetrics, StepReport};
use crate::stage::{StageId, chained_stages};

/// A job's steps at one instant, in the order of [`Job::report`](crate::Job::report).
#[derive(Clone, Default)]
pub struct Backpressure {
    /// Each one's counts.
    pub steps: Vec<StepReport>,
    /// The messages that wait for each. Those inside other steps have none.
    pub queued: Vec<usize>,
    chains: Vec<ChainSnapshot>,
}

#[derive(Clone)]
struct ChainSnapshot {
    /// How long the job has had to wait for it.
    blocking_time: Duration,
    /// The steps that it runs.
    steps: Vec<usize>,
    is_source: bool,
}

impl Backpressure {
    pub(super) fn measure(runner: &Runner, steps: &[Arc<StepMetrics>]) -> Self {
        let stages = &runner.stages;
        let loads = runner.scheduler.lock().loads();
        let step_of = |stage: StageId| steps.iter().position(|step| Arc::ptr_eq(step, &stages[stage].step));
        let mut queued = vec![0; steps.len()];
        let mut chains = Vec::new();
        for load in loads {
            if let Some(step) = step_of(load.head) {
                queued[step] += load.queued;
            }
            chains.push(ChainSnapshot {
                blocking_time: load.blocking_time,
                steps: chained_stages(load.head, stages).into_iter().filter_map(step_of).collect(),
                is_source: stages[load.head].action.is_pull(),
            });
        }
        Self { steps: steps.iter().map(|step| step.report()).collect(), queued, chains }
    }

    /// The name of the step that has held the job back most, in a run that has taken `elapsed`.
    pub fn bottleneck(&self, elapsed: Duration) -> Option<&str> {
        let candidates = match self.chains.iter().max_by_key(|chain| chain.blocking_time) {
            Some(slowest) if slowest.blocking_time > elapsed / 5 => slowest.steps.clone(),
            _ => (0..self.steps.len()).collect(),
        };
        let busiest = candidates.into_iter().max_by_key(|&step| self.steps[step].busy)?;
        Some(&self.steps[busiest].name)
    }

    /// The step that messages have waited for during most of the time since `earlier`, which was `elapsed` ago.
    pub fn bottleneck_since(&self, earlier: &Self, elapsed: Duration) -> Option<&str> {
        let pairs = self.chains.iter().zip(&earlier.chains).filter(|(now, _)| !now.is_source);
        let blocking_times = pairs.map(|(now, then)| (now, now.blocking_time - then.blocking_time));
        let (slowest, blocking_time) = blocking_times.max_by_key(|&(_, time)| time)?;
        if blocking_time <= elapsed / 3 {
            return None;
        }
        let busy_since = |&step: &usize| self.steps[step].busy - earlier.steps[step].busy;
        let busiest = slowest.steps.iter().copied().max_by_key(busy_since)?;
        Some(&self.steps[busiest].name)
    }
}
