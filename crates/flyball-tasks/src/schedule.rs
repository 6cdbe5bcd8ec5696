//! Which task starts next: of those that are ready, the one with the longest remaining path. It owns no clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::graph::{Graph, TaskId};

pub(crate) struct Schedule<'a> {
    graph: &'a Graph,
    paths: Vec<f64>,
    /// For each group, how many of its tasks have yet to end.
    open: Vec<usize>,
    /// For each group, a task of it that has not succeeded.
    failed: Vec<Option<TaskId>>,
    /// Of two with the same path, the one that was given first goes first.
    ready: BinaryHeap<(Duration, Reverse<TaskId>)>,
}

impl<'a> Schedule<'a> {
    /// `seconds` is how long each task is expected to take.
    pub fn new(graph: &'a Graph, seconds: &[f64]) -> Self {
        let mut schedule = Self {
            graph,
            paths: graph.remaining_paths(seconds),
            open: graph.groups.iter().map(Vec::len).collect(),
            failed: vec![None; graph.groups.len()],
            ready: BinaryHeap::new(),
        };
        (0..graph.len()).filter(|&task| graph.needs[task].is_none()).for_each(|task| schedule.push(task));
        schedule
    }

    fn push(&mut self, task: TaskId) {
        self.ready.push((to_duration(self.paths[task]), Reverse(task)));
    }

    /// The seconds of the longest path that starts with `task`.
    pub fn path(&self, task: TaskId) -> f64 {
        self.paths[task]
    }

    pub fn peek(&self) -> Option<TaskId> {
        self.ready.peek().map(|&(_, Reverse(task))| task)
    }

    pub fn pop(&mut self) -> Option<TaskId> {
        self.ready.pop().map(|(_, Reverse(task))| task)
    }

    /// One of the tasks that `task` needs and that has not succeeded.
    pub fn failed_need(&self, task: TaskId) -> Option<TaskId> {
        self.failed[self.graph.needs[task]?]
    }

    /// The tasks that need it are ready once all that they need has ended, whether or not that has succeeded.
    pub fn finish(&mut self, task: TaskId, has_succeeded: bool) {
        let graph = self.graph;
        for &group in &graph.memberships[task] {
            self.open[group] -= 1;
            if !has_succeeded {
                self.failed[group].get_or_insert(task);
            }
            if self.open[group] == 0 {
                graph.dependents[group].iter().for_each(|&dependent| self.push(dependent));
            }
        }
    }
}

pub(crate) fn to_duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
