//! What an instance waits for, for its owner and for people.

use flyball_json::{Object, Value};

use super::Instance;
use super::listening::{OpenFilter, open_filters};
use super::scope::TaskScope;
use super::state::{Branch, Next};
use crate::definition::{Filter, Kind, Until};
use crate::{Call, Interest, Problem, Time, Workflow, format_time};

/// Something outside that has to [answer](Instance::answer), by its serial number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Awaited {
    /// One to make if it is not in flight.
    Call(u64),
    /// One that [`World::start`](super::World::start) has started.
    Workflow(u64),
}

impl Instance {
    /// All that has yet to answer. Whatever else is in flight has been cancelled.
    pub fn awaited(&self, workflow: &Workflow) -> Vec<Awaited> {
        let awaited = |branch: &Branch| {
            let Next::Await { serial, answer: None, .. } = branch.next else { return None };
            let is_call = matches!(workflow.tasks[branch.frames.last()?.task].kind, Kind::Call { .. });
            Some(if is_call { Awaited::Call(serial) } else { Awaited::Workflow(serial) })
        };
        self.branches.values().filter_map(awaited).collect()
    }

    /// The call that is [awaited](Self::awaited) under this number.
    pub fn call(&self, workflow: &Workflow, wanted: u64) -> Result<Call, Problem> {
        let branch = self.awaiting[&wanted];
        let Next::Await { context, .. } = &self.branches[&branch].next else {
            unreachable!("the call is awaited")
        };
        TaskScope { context, ..TaskScope::new(self, workflow, branch, self.depth(branch)) }.call()
    }

    /// Takes in an answer that came at `time`, unless nothing waits for it any more.
    pub fn answer(&mut self, wanted: u64, result: Result<Value, Problem>, time: Time) {
        let Some(&branch) = self.awaiting.get(&wanted) else { return };
        if let Next::Await { answer: answer @ None, .. } = &mut self.branch(branch).next {
            let next = match result {
                Ok(output) => Next::finish(output),
                Err(problem) => Next::Fail(problem.to_value().into()),
            };
            *answer = Some((time, next.into()));
        }
    }

    /// The events that would wake it.
    pub fn interests(&self, workflow: &Workflow) -> Vec<Interest> {
        self.branches
            .values()
            .flat_map(|branch| filters(branch, workflow))
            .map(|open| open.interest())
            .collect()
    }

    /// When the first `wait` ends that is in no race.
    pub fn next_unraced_wake(&self, workflow: &Workflow) -> Option<Time> {
        let wakes = self.branches.iter().filter_map(|(&id, branch)| {
            let Next::Sleep { until, .. } = branch.next else { return None };
            let mut around =
                self.frames_from(id, self.depth(id)).map(|(.., frame)| &workflow.tasks[frame.task].kind);
            (!around.any(|kind| matches!(kind, Kind::Fork { compete: true, .. }))).then_some(until)
        });
        wakes.min()
    }

    /// One object for each thing that it waits for, with `task` and one of `event`, `until`, `timeout` and `answer`.
    ///
    /// With `event` comes `correlate`, and where they apply `from`, `with`, `needs`, `ends` and `ends_when`.
    pub fn waits(&self, workflow: &Workflow) -> Vec<Value> {
        let mut waits = Vec::new();
        if self.ending.is_some() {
            return waits;
        }
        for branch in self.branches.values() {
            let mut add = |task: usize, details: Vec<(&str, Value)>| {
                let task = ("task", workflow.pointer(task).into());
                waits.push(Object::from_iter([task].into_iter().chain(details)).into());
            };
            let Some(task) = branch.frames.last().map(|frame| frame.task) else { continue };
            match &branch.next {
                Next::Sleep { until, .. } => add(task, vec![("until", format_time(*until).into())]),
                Next::Await { answer: None, .. } => add(task, vec![("answer", true.into())]),
                _ => {
                    for open in filters(branch, workflow) {
                        add(task, described(&open));
                    }
                }
            }
            for frame in &branch.frames {
                if let Some(timeout) = frame.timeout {
                    add(frame.task, vec![("timeout", format_time(timeout.at).into())]);
                }
            }
        }
        waits
    }
}

fn filters<'a>(branch: &'a Branch, workflow: &'a Workflow) -> Vec<OpenFilter<'a>> {
    match (&branch.next, branch.frames.last()) {
        (Next::Listen { .. }, Some(frame)) => open_filters(frame, workflow),
        _ => Vec::new(),
    }
}

fn described(open: &OpenFilter<'_>) -> Vec<(&'static str, Value)> {
    let Filter { kind, written, correlations, .. } = open.filter;
    let known = correlations.iter().filter_map(|one| Some((&*one.name, open.expected(&one.name)?.into())));
    let mut details = vec![
        ("event", kind.as_deref().unwrap_or("*").into()),
        ("correlate", Object::from_iter(known).into()),
    ];
    if !correlations.is_empty() {
        let sources = correlations.iter().map(|one| (&*one.name, one.from.source.as_str().into()));
        details.push(("from", Object::from_iter(sources).into()));
    }
    if let Value::Object(attributes) = written {
        let mut others = attributes.clone();
        others.retain(|key, _| kind.is_none() || key.as_str() != "type");
        if !others.is_empty() {
            details.push(("with", others.into()));
        }
    }
    if open.strategy.filters.len() > 1 {
        details.push(("needs", if open.strategy.needs_all { "all" } else { "any" }.into()));
    }
    if open.is_for_until {
        details.push(("ends", true.into()));
    } else if let Some(Until::Holds(condition)) = &open.listen.until {
        details.push(("ends_when", condition.source.as_str().into()));
    }
    details
}
