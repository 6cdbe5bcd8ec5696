//! The task `listen`. It takes events in the order in which they were stored, and each at most once.

use std::collections::BTreeMap;

use flyball_json::{Array, Value};

use super::data::Data;
use super::scope::TaskScope;
use super::state::{BranchId, Frame, Listening, Next, Progress, StrategyProgress};
use super::{ReceivedEvent, Turn};
use crate::definition::{Correlation, Filter, Kind, Listen, Strategy, Until};
use crate::interest::canonical;
use crate::matching::Correlated;
use crate::{Interest, Problem, Workflow};

const MAX_RECENT_KEYS: usize = 16;

/// An event that a `listen` would take.
pub(super) struct EventMatch {
    pub arrival: ReceivedEvent,
    is_for_until: bool,
    filter: usize,
    learned: Correlated,
}

pub(super) struct OutOfTime;

/// A filter that is still waited for.
pub(super) struct OpenFilter<'a> {
    pub filter: &'a Filter,
    pub strategy: &'a Strategy,
    pub listen: &'a Listen,
    pub is_for_until: bool,
    position: usize,
    progress: &'a StrategyProgress,
}

/// Those of `until` come first, since its events are no part of the output.
pub(super) fn open_filters<'a>(frame: &'a Frame, workflow: &'a Workflow) -> Vec<OpenFilter<'a>> {
    let (Kind::Listen(listen), Progress::Listen(listening)) =
        (&workflow.tasks[frame.task].kind, &frame.progress)
    else {
        return Vec::new();
    };
    let mut open = Vec::new();
    let mut add = |strategy: &'a Strategy, progress: &'a StrategyProgress, is_for_until| {
        for (position, filter) in strategy.filters.iter().enumerate() {
            if !(strategy.needs_all && progress.is_met[position]) {
                open.push(OpenFilter { filter, strategy, listen, is_for_until, position, progress });
            }
        }
    };
    if let (Some(strategy), Some(progress)) = (listen.ending_events(), &listening.until) {
        add(strategy, progress, true);
    }
    add(&listen.to, &listening.to, false);
    open
}

impl Listen {
    fn ending_events(&self) -> Option<&Strategy> {
        if let Some(Until::Events(strategy)) = &self.until { Some(strategy) } else { None }
    }

    /// Such a task has no output, so it need not keep its events.
    fn never_ends(&self) -> bool {
        matches!(&self.until, Some(Until::Holds(condition)) if condition.source == "false")
    }
}

impl OpenFilter<'_> {
    /// The value that the correlation with this name must have, if that is known.
    pub fn expected(&self, name: &str) -> Option<&str> {
        self.progress.expected[self.position]
            .get(name)
            .or(self.progress.learned.get(name))
            .map(String::as_str)
    }

    pub fn interest(&self) -> Interest {
        self.filter.interest(&|name| self.expected(name))
    }

    fn matches(&self, arrival: &ReceivedEvent, scope: &TaskScope<'_>) -> Option<Correlated> {
        // Otherwise a loop that listens to everything would feed on what it emits.
        if arrival.is_own && self.filter.kind.is_none() {
            return None;
        }
        self.filter.matches(&arrival.event, &|name| self.expected(name), scope)
    }
}

impl StrategyProgress {
    fn new(strategy: &Strategy, scope: TaskScope<'_>) -> Result<Self, Problem> {
        let mut expected = Vec::new();
        for filter in &strategy.filters {
            let mut values = BTreeMap::new();
            for Correlation { name, expect, .. } in &filter.correlations {
                let Some(expect) = expect else { continue };
                let Some(value) = canonical(&scope.value(expect)?) else {
                    return Err(Problem::expression(format_args!(
                        "`expect` of `{name}` gave null; check the field's name"
                    )));
                };
                values.insert(name.clone(), value);
            }
            expected.push(values);
        }
        Ok(Self { is_met: vec![false; strategy.filters.len()], expected, learned: BTreeMap::new() })
    }

    fn is_satisfied(&self, strategy: &Strategy) -> bool {
        if strategy.needs_all { !self.is_met.contains(&false) } else { self.is_met.contains(&true) }
    }
}

impl Turn<'_> {
    pub(super) fn start_listening(&mut self, branch: BranchId, listen: &Listen) -> Result<Next, Problem> {
        let progress = |strategy| StrategyProgress::new(strategy, self.scope(branch));
        let to = progress(&listen.to)?;
        let until = listen.ending_events().map(progress).transpose()?;
        let listening = Listening {
            to,
            until,
            cursor: 0,
            count: 0,
            item: None,
            events: Vec::new(),
            outputs: Vec::new(),
            event_list: Array::new(),
            saved: None,
        };
        self.frame(branch).progress = Progress::Listen(listening.into());
        Ok(Next::Listen { serial: self.instance.next_serial() })
    }

    fn listening(&mut self, branch: BranchId) -> &mut Listening {
        let Progress::Listen(listening) = &mut self.frame(branch).progress else {
            unreachable!("the branch listens")
        };
        listening
    }

    /// Unlike `listening`, this does not have the branch stored again.
    fn cursor(&self, branch: BranchId) -> u64 {
        let Progress::Listen(listening) = &self.scope(branch).frame().progress else {
            unreachable!("the branch listens")
        };
        listening.cursor
    }

    /// The first stored event that `branch` would take. `interests` are those of its open filters.
    pub(super) fn next_match(
        &mut self,
        branch: BranchId,
        interests: &[Interest],
    ) -> Result<Option<EventMatch>, OutOfTime> {
        loop {
            let cursor = self.cursor(branch);
            let arrivals = interests.iter().filter_map(|interest| self.next_event(interest, cursor));
            let Some(arrival) = arrivals.min_by_key(|arrival| arrival.number) else { return Ok(None) };
            let scope = self.scope(branch);
            for open in open_filters(scope.frame(), self.workflow) {
                if let Some(learned) = open.matches(&arrival, &scope) {
                    return Ok(Some(EventMatch {
                        arrival,
                        is_for_until: open.is_for_until,
                        filter: open.position,
                        learned,
                    }));
                }
            }
            self.listening(branch).cursor = arrival.number;
            if self.world.is_time_up() {
                return Err(OutOfTime);
            }
        }
    }

    /// `taken_up_to` keeps a loop around a `listen` from passing over all its earlier events each time.
    fn next_event(&mut self, interest: &Interest, cursor: u64) -> Option<ReceivedEvent> {
        let taken_up_to = &mut self.instance.taken_up_to;
        let known = taken_up_to.iter().position(|&(key, _)| key == interest.key);
        let first = self.world.next_event(interest, known.map_or(0, |at| taken_up_to[at].1))?;
        if let Some(at) = known {
            taken_up_to.remove(at);
        }
        taken_up_to.push_front((interest.key, first.number - 1));
        taken_up_to.truncate(MAX_RECENT_KEYS);
        if first.number > cursor { Some(first) } else { self.world.next_event(interest, cursor) }
    }

    pub(super) fn take(&mut self, branch: BranchId, matched: EventMatch) -> Next {
        let Kind::Listen(listen) = &self.task(branch).kind else { unreachable!("the branch listens") };
        self.world.take(&matched.arrival);
        let listening = self.listening(branch);
        listening.cursor = matched.arrival.number;
        let progress = match &mut listening.until {
            Some(until) if matched.is_for_until => until,
            _ => &mut listening.to,
        };
        progress.is_met[matched.filter] = true;
        for (name, value) in matched.learned {
            if !progress.expected[matched.filter].contains_key(&name) {
                progress.learned.insert(name, value);
            }
        }
        if !matched.is_for_until {
            let item = Data::from(listen.read.of(&matched.arrival.event));
            listening.count += 1;
            let is_needed = listen.each.is_none() || matches!(listen.until, Some(Until::Holds(_)));
            if is_needed && !listen.never_ends() {
                listening.events.push(item.clone());
            }
            if let Some(each) = &listen.each {
                listening.item = Some(item.clone());
                return self.frame(branch).enter(each.body, item);
            }
        }
        Next::Return { output: Data::default(), then: Default::default() }
    }

    /// Ends the task or listens again. `output` counts only if `foreach` has run.
    pub(super) fn after_event(
        &mut self,
        branch: BranchId,
        listen: &Listen,
        output: Data,
        must_end: bool,
    ) -> Result<Next, Problem> {
        let list = |items: &[Data]| Value::Array(items.iter().map(Data::value).collect());
        let listening = self.listening(branch);
        let has_run_foreach = listening.item.take().is_some();
        if has_run_foreach && !listen.never_ends() {
            listening.outputs.push(output);
        }
        let is_over = must_end
            || match &listen.until {
                None => listening.to.is_satisfied(&listen.to),
                Some(Until::Events(strategy)) => {
                    listening.until.as_ref().is_some_and(|until| until.is_satisfied(strategy))
                }
                Some(Until::Holds(condition)) => {
                    let added = &listening.events[listening.event_list.len()..];
                    listening.event_list.extend(added.iter().map(Data::value));
                    let events = Value::Array(listening.event_list.clone());
                    condition.holds(&events, &self.scope(branch))?
                }
            };
        if !is_over {
            return Ok(Next::Listen { serial: self.instance.next_serial() });
        }
        let listening = self.listening(branch);
        Ok(Next::finish(list(if listen.each.is_some() { &listening.outputs } else { &listening.events })))
    }
}
