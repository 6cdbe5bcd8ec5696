//! Which tasks need which. Tasks are numbered in the order given.
//!
//! Tasks that need the same ones share a *group* of them. So a stage of n tasks after one of m takes n + m links.

use std::collections::VecDeque;

pub(crate) type TaskId = usize;
pub(crate) type GroupId = usize;

pub(crate) struct Graph {
    /// The tasks in each group.
    pub groups: Vec<Vec<TaskId>>,
    /// The group that each task needs, if any.
    pub needs: Vec<Option<GroupId>>,
    /// The tasks that need each group.
    pub dependents: Vec<Vec<TaskId>>,
    /// The groups that each task is in.
    pub memberships: Vec<Vec<GroupId>>,
    /// Each task comes after all that it needs.
    order: Vec<TaskId>,
}

/// Each needs the next, and the last needs the first.
pub(crate) struct Cycle(pub Vec<TaskId>);

impl Graph {
    /// No group may be empty.
    pub fn new(groups: Vec<Vec<TaskId>>, needs: Vec<Option<GroupId>>) -> Result<Self, Cycle> {
        let mut dependents = vec![Vec::new(); groups.len()];
        for (task, group) in needs.iter().enumerate() {
            group.iter().for_each(|&group| dependents[group].push(task));
        }
        let mut memberships = vec![Vec::new(); needs.len()];
        for (group, members) in groups.iter().enumerate() {
            members.iter().for_each(|&task| memberships[task].push(group));
        }
        let mut graph = Self { groups, needs, dependents, memberships, order: Vec::new() };
        graph.order = graph.sort();
        if graph.order.len() < graph.len() { Err(graph.find_cycle()) } else { Ok(graph) }
    }

    pub fn len(&self) -> usize {
        self.needs.len()
    }

    /// Leaves out the tasks that are in a cycle or after one.
    fn sort(&self) -> Vec<TaskId> {
        let mut open = Vec::from_iter(self.groups.iter().map(Vec::len));
        let mut ready = VecDeque::from_iter((0..self.len()).filter(|&task| self.needs[task].is_none()));
        let mut order = Vec::with_capacity(self.len());
        while let Some(task) = ready.pop_front() {
            order.push(task);
            for &group in &self.memberships[task] {
                open[group] -= 1;
                if open[group] == 0 {
                    ready.extend(&self.dependents[group]);
                }
            }
        }
        order
    }

    /// Each task that could not be sorted needs another such, so following them has to come back to one.
    fn find_cycle(&self) -> Cycle {
        let mut is_sorted = vec![false; self.len()];
        self.order.iter().for_each(|&task| is_sorted[task] = true);
        let mut positions = vec![None; self.len()];
        let mut path = Vec::new();
        let mut next = is_sorted.iter().position(|is_sorted| !is_sorted);
        while let Some(task) = next {
            if let Some(position) = positions[task] {
                return Cycle(path.split_off(position));
            }
            positions[task] = Some(path.len());
            path.push(task);
            next = self.needs[task]
                .and_then(|group| self.groups[group].iter().copied().find(|&need| !is_sorted[need]));
        }
        Cycle(path)
    }

    /// For each task, the seconds of the longest path that starts with it.
    pub fn remaining_paths(&self, seconds: &[f64]) -> Vec<f64> {
        let mut paths = vec![0.0; self.len()];
        let mut after_group = vec![0.0_f64; self.groups.len()];
        for &task in self.order.iter().rev() {
            let after = self.memberships[task].iter().map(|&group| after_group[group]).fold(0.0, f64::max);
            paths[task] = seconds[task] + after;
            if let Some(group) = self.needs[task] {
                after_group[group] = after_group[group].max(paths[task]);
            }
        }
        paths
    }

    /// The longest path of all, from its first task to its last.
    pub fn critical_path(&self, seconds: &[f64]) -> Vec<TaskId> {
        let paths = self.remaining_paths(seconds);
        let longest = |tasks: &mut dyn Iterator<Item = TaskId>| {
            tasks.min_by(|&left, &right| paths[right].total_cmp(&paths[left]))
        };
        let next = |&task: &TaskId| {
            longest(
                &mut self.memberships[task].iter().flat_map(|&group| self.dependents[group].iter().copied()),
            )
        };
        std::iter::successors(longest(&mut (0..self.len()).filter(|&task| self.needs[task].is_none())), next)
            .collect()
    }

    /// Also marks all tasks that depend on one that is marked.
    pub fn mark_dependents(&self, is_marked: &mut [bool]) {
        let mut has_marked = vec![false; self.groups.len()];
        for &task in &self.order {
            is_marked[task] |= self.needs[task].is_some_and(|group| has_marked[group]);
            if is_marked[task] {
                self.memberships[task].iter().for_each(|&group| has_marked[group] = true);
            }
        }
    }
}
