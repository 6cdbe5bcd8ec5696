//! Finds the step that holds a job back.

use std::sync::Arc;
use std::time::Duration;

use crate::StepReport;
use crate::run::Runner;
use crate::stage::{Action, called_by};
use crate::tally::Tally;

/// A job's steps at one instant, in the order of [`Job::report`](crate::Job::report).
#[derive(Clone, Default)]
pub struct Backpressure {
    /// Each one's counts.
    pub steps: Vec<StepReport>,
    /// The messages that wait for each. Those inside other steps have none.
    pub queued: Vec<usize>,
    stations: Vec<Station>,
}

#[derive(Clone)]
struct Station {
    held_up: Duration,
    /// The steps that it runs.
    steps: Vec<usize>,
    is_source: bool,
}

impl Backpressure {
    pub(crate) fn of(runner: &Runner, steps: &[Arc<Tally>]) -> Self {
        let (stages, loads) = (&runner.stages, Vec::from_iter(runner.scheduler.lock().loads()));
        let step_of = |stage: usize| steps.iter().position(|step| Arc::ptr_eq(step, &stages[stage].step));
        let (mut queued, mut stations) = (vec![0; steps.len()], Vec::new());
        for (stage, held_up, waiting) in loads {
            step_of(stage).into_iter().for_each(|step| queued[step] += waiting);
            let steps = called_by(stage, stages).into_iter().filter_map(step_of).collect();
            stations.push(Station {
                held_up,
                steps,
                is_source: matches!(stages[stage].action, Action::Pull(..)),
            });
        }
        Self { steps: steps.iter().map(|step| step.report()).collect(), queued, stations }
    }

    /// The name of the step that has held the job back most, in a run that has taken `elapsed`.
    pub fn bottleneck(&self, elapsed: Duration) -> Option<&str> {
        let slowest = self.stations.iter().max_by_key(|station| station.held_up);
        let suspects = slowest.filter(|station| station.held_up > elapsed / 5);
        let suspects =
            suspects.map_or_else(|| (0..self.steps.len()).collect(), |station| station.steps.clone());
        suspects
            .into_iter()
            .map(|step| &self.steps[step])
            .max_by_key(|step| step.busy)
            .map(|step| &*step.name)
    }

    /// The step that messages have waited for during most of the time since `earlier`, which was `elapsed` ago.
    pub fn bottleneck_since(&self, earlier: &Self, elapsed: Duration) -> Option<&str> {
        let stations = self.stations.iter().zip(&earlier.stations).filter(|(now, _)| !now.is_source);
        let (held_up, station) = stations
            .map(|(now, then)| (now.held_up - then.held_up, now))
            .max_by_key(|&(held_up, _)| held_up)?;
        let busiest =
            station.steps.iter().max_by_key(|&&step| self.steps[step].busy - earlier.steps[step].busy)?;
        (held_up > elapsed / 3).then(|| &*self.steps[*busiest].name)
    }
}
