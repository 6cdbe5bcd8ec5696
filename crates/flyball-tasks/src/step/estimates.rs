//! How long tasks should take, and so how long is left.

use std::collections::{HashMap, HashSet};

use super::tasks::Tasks;
use crate::graph::TaskId;
use crate::saved::{Durations, Status, TaskRecord};

/// How many durations are kept of tasks that the last graph did not have.
const MAX_OTHER_DURATIONS: usize = 2000;

pub(super) struct Estimates {
    /// For each task. One that is not to run takes none, and one that nothing is known of takes the mean.
    pub seconds: Vec<f64>,
    /// Whether they are more than guesses.
    is_informed: bool,
    /// Their sum for the tasks that have yet to end.
    work_left: f64,
    /// Their sum for the tasks that have run, and what those have really taken.
    expected: f64,
    measured: f64,
}

impl Estimates {
    pub fn new(tasks: &Tasks, learned: &Durations, records: &[Option<TaskRecord>]) -> Self {
        let learned: HashMap<&str, f64> = learned.iter().map(|(id, seconds)| (&**id, *seconds)).collect();
        let known = tasks.details.iter().zip(records).map(|(task, record)| {
            record
                .as_ref()
                .map(|record| record.seconds)
                .or(learned.get(&*task.id.to_text()).copied())
                .or(task.estimate)
        });
        let known = Vec::from_iter(known);
        let count = known.iter().flatten().count();
        let mean = if count == 0 { 1.0 } else { known.iter().flatten().sum::<f64>() / count as f64 };
        let seconds = known
            .iter()
            .zip(records)
            .map(|(known, record)| if record.is_some() { 0.0 } else { known.unwrap_or(mean) });
        let seconds = Vec::from_iter(seconds);
        Self {
            work_left: seconds.iter().sum(),
            seconds,
            is_informed: count > 0,
            expected: 0.0,
            measured: 0.0,
        }
    }

    /// `measured` is None for a task that has not run to its end.
    pub fn finish(&mut self, task: TaskId, measured: Option<f64>) {
        self.work_left -= self.seconds[task];
        if let Some(measured) = measured {
            self.expected += self.seconds[task];
            self.measured += measured;
        }
    }

    /// The larger of the longest path and the work for each place, at the pace so far. `started` has, for each task in
    /// progress, its id, its remaining path and its seconds until now.
    pub fn seconds_left(
        &self,
        next_path: f64,
        started: impl Iterator<Item = (TaskId, f64, f64)>,
        limit: usize,
    ) -> Option<f64> {
        let has_pace = self.expected > 0.0;
        let pace = if has_pace { self.measured / self.expected } else { 1.0 };
        let mut longest = next_path * pace;
        let mut work = self.work_left * pace;
        for (task, path, elapsed) in started {
            let done = elapsed.min(self.seconds[task] * pace);
            longest = longest.max(path * pace - done);
            work -= done;
        }
        (has_pace || self.is_informed).then(|| longest.max(work / limit as f64))
    }
}

/// What is known of durations after a run with these `records`.
pub(super) fn learn(earlier: Durations, records: &[Option<TaskRecord>]) -> Durations {
    let succeeded = records.iter().flatten().filter(|record| record.status == Status::Succeeded);
    let measured: HashSet<&str> = succeeded.clone().map(|record| &*record.id).collect();
    let others = earlier.into_iter().filter(|(id, _)| !measured.contains(&**id));
    let latest = succeeded.map(|record| (record.id.clone(), record.seconds));
    latest.chain(others).take(records.len() + MAX_OTHER_DURATIONS).collect()
}
