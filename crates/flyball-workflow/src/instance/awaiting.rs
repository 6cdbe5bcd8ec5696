//! What an instance waits for, for its owner and for people.

use flyball_json::{Object, Value};

use super::listening::{OpenFilter, open_filters};
use super::scope::TaskScope;
use super::state::{Branch, Next};
use super::{Instance, index_awaiting};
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

impl Awaited {
    /// Its serial number.
    pub fn serial(self) -> u64 {
        let (Self::Call(serial) | Self::Workflow(serial)) = self;
        serial
    }
}

impl Instance {
    /// All that has yet to answer. Whatever else is in flight has been cancelled.
    pub fn awaited(&self, workflow: &Workflow) -> Vec<Awaited> {
        self.branches.values().filter_map(|branch| awaited_by(branch, workflow)).collect()
    }

    /// What has yet to answer under this number, if anything.
    pub fn awaited_as(&self, workflow: &Workflow, serial: u64) -> Option<Awaited> {
        awaited_by(&self.branches[self.awaiting.get(&serial)?], workflow)
    }

    /// Whether its last turn has left it awaiting a call.
    pub fn has_calls(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// After an [incremental](Self::is_incremental) turn: the serial numbers of the calls and children that it may
    /// have come or ceased to await since it was saved.
    pub fn changed_waits(&self) -> Vec<u64> {
        self.journal.iter().flat_map(|journal| &journal.changed_waits).copied().collect()
    }

    pub(super) fn index_all_waits(&mut self, workflow: &Workflow) {
        self.awaiting = index_awaiting(&self.branches);
        let is_call = |&serial: &u64| self.awaited_as(workflow, serial) == Some(Awaited::Call(serial));
        self.open_calls = self.awaiting.keys().copied().filter(is_call).collect();
    }

    pub(super) fn index_changed_waits(&mut self, workflow: &Workflow) {
        for serial in self.changed_waits() {
            let branch = self.awaiting.get(&serial).and_then(|id| self.branches.get(id));
            if branch.is_none_or(|branch| branch.next.awaited() != Some(serial)) {
                self.awaiting.remove(&serial);
            }
            if self.awaited_as(workflow, serial) == Some(Awaited::Call(serial)) {
                self.open_calls.insert(serial);
            } else {
                self.open_calls.remove(&serial);
            }
        }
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
        if let Some(agenda) = &mut self.agenda {
            agenda.add_wait(branch, &self.branches[&branch].next);
        }
    }

    /// The events that would wake it.
    pub fn interests(&self, workflow: &Workflow) -> Vec<Interest> {
        interests(self.branches.values(), workflow)
    }

    /// The events that would wake these [branches](super::Saved::changed_branches).
    pub fn interests_of(&self, workflow: &Workflow, branches: &[u64]) -> Vec<Interest> {
        interests(branches.iter().map(|id| &self.branches[id]), workflow)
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
    /// With `event` comes `correlate`, and where they apply `from`, `with`, `needs`, `ends`, `ends_when`, `input`
    /// and `context`.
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
            let Some(innermost) = branch.frames.last() else { continue };
            let task = innermost.task;
            match &branch.next {
                Next::Sleep { until, .. } => add(task, vec![("until", format_time(*until).into())]),
                Next::Await { answer: None, .. } => add(task, vec![("answer", true.into())]),
                _ => {
                    for open in filters(branch, workflow) {
                        let mut details = described(&open);
                        let filter = open.filter.written.to_string();
                        for (name, value) in [("input", innermost.input()), ("context", &self.context)] {
                            if filter.contains(&format!("${name}")) {
                                details.push((name, value.value()));
                            }
                        }
                        add(task, details);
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

fn awaited_by(branch: &Branch, workflow: &Workflow) -> Option<Awaited> {
    let Next::Await { serial, answer: None, .. } = branch.next else { return None };
    let is_call = matches!(workflow.tasks[branch.frames.last()?.task].kind, Kind::Call { .. });
    Some(if is_call { Awaited::Call(serial) } else { Awaited::Workflow(serial) })
}

fn interests<'a>(branches: impl Iterator<Item = &'a Branch>, workflow: &'a Workflow) -> Vec<Interest> {
    branches.flat_map(|branch| filters(branch, workflow)).map(|open| open.interest()).collect()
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
