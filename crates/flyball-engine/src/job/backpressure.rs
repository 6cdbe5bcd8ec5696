//! Finds the step that holds a job back.
//!
//! That is the step that was at work, or had messages waiting, for the longest time. Waiting alone would not do: when
//! a sender lets in only a few messages at a time, nothing queues in front of even the slowest step.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::execution::Runner;
use crate::metrics::{StepMetrics, StepReport};
use crate::stage::{Stage, chained_stages, with_inner_stages};

/// A job's steps at one instant, in the order of [`Job::report`](crate::Job::report).
#[derive(Clone, Default)]
pub struct Backpressure {
    /// Each one's counts.
    pub steps: Vec<StepReport>,
    /// The messages that wait for each. Those inside other steps have none.
    pub queued: Vec<usize>,
    /// For how long each has had anything in progress.
    active_times: Vec<Duration>,
    /// The step that each is directly inside of.
    enclosing: Vec<Option<usize>>,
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

/// What a chain has done in some period.
struct Candidate {
    /// Its step that was at work longest.
    step: usize,
    active_time: Duration,
    blocking_time: Duration,
}

impl Candidate {
    /// Of two steps that were at work all the time, the one that messages waited for wins.
    fn score(&self) -> Duration {
        self.active_time.max(self.blocking_time) + self.blocking_time / 4
    }
}

impl Backpressure {
    pub(super) fn measure(runner: &Runner, steps: &[Arc<StepMetrics>]) -> Self {
        let stages = &runner.stages;
        let scheduler = runner.scheduler.lock();
        let loads = scheduler.loads();
        drop(scheduler);

        let positions: HashMap<_, _> =
            steps.iter().enumerate().map(|(position, step)| (Arc::as_ptr(step), position)).collect();
        let step_of = |stage: &Stage| positions.get(&Arc::as_ptr(&stage.step)).copied();
        let mut queued = vec![0; steps.len()];
        let mut chains = Vec::new();
        for load in loads {
            if let Some(step) = step_of(&stages[load.head]) {
                queued[step] += load.queued;
            }
            let chained = chained_stages(load.head, stages);
            chains.push(ChainSnapshot {
                blocking_time: load.blocking_time,
                steps: chained.into_iter().filter_map(|stage| step_of(&stages[stage])).collect(),
                is_source: stages[load.head].action.is_pull(),
            });
        }
        let mut enclosing = vec![None; steps.len()];
        for stage in with_inner_stages(stages) {
            let Some(scope) = &stage.scope else { continue };
            for inner in scope.plan.stages.iter().filter_map(step_of) {
                enclosing[inner] = step_of(stage);
            }
        }
        let mut reports: Vec<_> = steps.iter().map(|step| step.report()).collect();
        add_up_runs(&mut reports, &enclosing);
        let now = runner.runtime.now();
        Self {
            steps: reports,
            queued,
            active_times: steps.iter().map(|step| step.active_time(now)).collect(),
            enclosing,
            chains,
        }
    }

    /// The name of the step that has held the job back most, in a run that has taken `elapsed`.
    pub fn bottleneck(&self, elapsed: Duration) -> Option<&str> {
        let start = Self::default();
        let slowest = self.candidates(&start, elapsed).max_by_key(Candidate::score)?;
        let source =
            self.chains.iter().filter(|chain| chain.is_source).max_by_key(|chain| chain.blocking_time);
        let step = match source {
            Some(source) if source.blocking_time > (2 * slowest.score()).max(elapsed / 5) => {
                *source.steps.first()?
            }
            _ => self.innermost(slowest.step, &start),
        };
        Some(&self.steps[step].name)
    }

    /// The step that could take no more during most of the time since `earlier`, which was `elapsed` ago.
    pub fn bottleneck_since(&self, earlier: &Self, elapsed: Duration) -> Option<&str> {
        let is_full = |step: usize| {
            let StepReport { running, level, .. } = self.steps[step];
            level == 1 || running >= level
        };
        let holds_back = |candidate: &Candidate| {
            candidate.blocking_time > elapsed / 3
                || (candidate.active_time > elapsed * 2 / 3
                    && (is_full(candidate.step) || is_full(self.innermost(candidate.step, earlier))))
        };
        let slowest = self.candidates(earlier, elapsed).filter(holds_back).max_by_key(Candidate::score)?;
        Some(&self.steps[self.innermost(slowest.step, earlier)].name)
    }

    /// The step with this name, and then the steps around it, from the inside out.
    pub fn with_enclosing(&self, name: &str) -> Vec<&StepReport> {
        let first = self.steps.iter().position(|step| step.name == name);
        std::iter::successors(first, |&step| self.enclosing[step]).map(|step| &self.steps[step]).collect()
    }

    /// Whether the step at `position` has steps inside it.
    pub fn has_inner_steps(&self, position: usize) -> bool {
        self.enclosing.contains(&Some(position))
    }

    /// The steps inside the one with this name, at any depth.
    pub fn inside(&self, name: &str) -> Vec<&StepReport> {
        let is_inside = |&step: &usize| {
            let mut around = std::iter::successors(self.enclosing[step], |&outer| self.enclosing[outer]);
            around.any(|outer| self.steps[outer].name == name)
        };
        (0..self.steps.len()).filter(is_inside).map(|step| &self.steps[step]).collect()
    }

    fn candidates(&self, earlier: &Self, elapsed: Duration) -> impl Iterator<Item = Candidate> {
        self.chains.iter().enumerate().filter(|(_, chain)| !chain.is_source).filter_map(move |(id, chain)| {
            let step = chain.steps.iter().copied().max_by_key(|&step| self.active_since(step, earlier))?;
            let blocked_before = earlier.chains.get(id).map_or(Duration::ZERO, |then| then.blocking_time);
            Some(Candidate {
                step,
                active_time: self.active_since(step, earlier).min(elapsed),
                blocking_time: chain.blocking_time.saturating_sub(blocked_before),
            })
        })
    }

    /// Goes into a step with steps inside for as long as one of those accounts for most of its time.
    fn innermost(&self, step: usize, earlier: &Self) -> usize {
        let inner = (0..self.steps.len()).filter(|&inner| self.enclosing[inner] == Some(step));
        match inner.max_by_key(|&inner| self.active_since(inner, earlier)) {
            Some(inner) if self.active_since(inner, earlier) > self.active_since(step, earlier) / 2 => {
                self.innermost(inner, earlier)
            }
            _ => step,
        }
    }

    fn active_since(&self, step: usize, earlier: &Self) -> Duration {
        self.active_times[step].saturating_sub(earlier.active_times.get(step).copied().unwrap_or_default())
    }
}

/// Makes the level of each step that has a limit for each run that of all runs together. Outer steps come first.
fn add_up_runs(steps: &mut [StepReport], enclosing: &[Option<usize>]) {
    for (inner, outer) in enclosing.iter().enumerate() {
        let Some((limit, outer)) = steps[inner].run_limit.zip(*outer) else { continue };
        // Most runs have only one message, whatever their limit.
        let per_run = if limit.has_held_back { limit.level } else { 1 };
        steps[inner].level = steps[outer].level.saturating_mul(per_run).max(steps[inner].running);
    }
}
