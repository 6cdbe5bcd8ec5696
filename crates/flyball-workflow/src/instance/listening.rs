//! `listen`.

use std::collections::BTreeMap;

use flyball_json::Value;

use super::saving::Data;
use super::state::{BranchId, Frame, Hearing, Listening, Next, Progress};
use super::variables::Sight;
use super::{Arrival, Turn};
use crate::definition::{Filter, Kind, Listen, Strategy, Until};
use crate::interest::canonical;
use crate::matching::Correlated;
use crate::{Interest, Problem, Workflow};

const MAX_MARKS: usize = 16;

/// An event that a `listen` would take.
pub(super) struct Heard {
    pub arrival: Arrival,
    is_for_until: bool,
    filter: usize,
    learned: Correlated,
}

pub(super) struct OutOfTime;

/// A filter that is still waited for.
pub(super) struct Open<'a> {
    pub filter: &'a Filter,
    position: usize,
    hearing: &'a Hearing,
    is_for_until: bool,
}

/// Those of `until` come first, since its events are no part of the output.
pub(super) fn open_filters<'a>(frame: &'a Frame, workflow: &'a Workflow) -> Vec<Open<'a>> {
    let (Kind::Listen(listen), Progress::Listen(listening)) =
        (&workflow.tasks[frame.task].kind, &frame.progress)
    else {
        return Vec::new();
    };
    let until = listen
        .ending_events()
        .zip(listening.until.as_ref())
        .map(|(strategy, hearing)| (strategy, hearing, true));
    let open = |(strategy, hearing, is_for_until): (&'a Strategy, &'a Hearing, bool)| {
        let filters = strategy
            .filters
            .iter()
            .enumerate()
            .filter(move |&(at, _)| !(strategy.needs_all && hearing.is_met[at]));
        filters.map(move |(position, filter)| Open { filter, position, hearing, is_for_until })
    };
    until.into_iter().chain([(&listen.to, &listening.to, false)]).flat_map(open).collect()
}

impl Listen {
    fn ending_events(&self) -> Option<&Strategy> {
        if let Some(Until::Heard(strategy)) = &self.until { Some(strategy) } else { None }
    }

    /// Such a task has no output, so it need not keep its events.
    fn never_ends(&self) -> bool {
        matches!(&self.until, Some(Until::Holds(condition)) if condition.source == "false")
    }
}

impl Open<'_> {
    /// The value that the correlation with this name must have, if that is known.
    pub fn expected(&self, name: &str) -> Option<&str> {
        self.hearing.expected[self.position].get(name).or(self.hearing.learned.get(name)).map(String::as_str)
    }

    pub fn interest(&self) -> Interest {
        self.filter.interest(&|name| self.expected(name))
    }

    fn matches(&self, arrival: &Arrival, sight: &Sight<'_>) -> Option<Correlated> {
        // Otherwise a loop that listens to everything would feed on what it emits.
        let is_echo = arrival.is_own && self.filter.kind.is_none();
        self.filter.matches(&arrival.event, &|name| self.expected(name), sight).filter(|_| !is_echo)
    }
}

impl Hearing {
    fn new(strategy: &Strategy, sight: Sight<'_>) -> Result<Self, Problem> {
        let expectations = |filter: &Filter| {
            let given = filter.correlations.iter().filter_map(|one| Some((&one.name, one.expect.as_ref()?)));
            let pairs = given.map(|(name, expect)| {
                let missing = || {
                    Problem::expression(format_args!(
                        "`expect` of `{name}` gave null; check the field's name"
                    ))
                };
                Ok((name.clone(), canonical(&sight.value(expect)?).ok_or_else(missing)?))
            });
            pairs.collect::<Result<_, Problem>>()
        };
        let expected = strategy.filters.iter().map(expectations).collect::<Result<_, _>>()?;
        Ok(Self { is_met: vec![false; strategy.filters.len()], expected, learned: BTreeMap::new() })
    }

    fn is_satisfied(&self, strategy: &Strategy) -> bool {
        if strategy.needs_all { !self.is_met.contains(&false) } else { self.is_met.contains(&true) }
    }
}

impl Turn<'_> {
    pub(super) fn start_listening(&mut self, branch: BranchId, listen: &Listen) -> Result<Next, Problem> {
        let hearing = |strategy| Hearing::new(strategy, self.sight(branch));
        let (to, until) = (hearing(&listen.to)?, listen.ending_events().map(hearing).transpose()?);
        let listening =
            Listening { to, until, cursor: 0, count: 0, item: None, events: Vec::new(), outputs: Vec::new() };
        self.frame(branch).progress = Progress::Listen(listening.into());
        Ok(Next::Listen { serial: self.instance.next_serial() })
    }

    fn listening(&mut self, branch: BranchId) -> &mut Listening {
        let Progress::Listen(listening) = &mut self.frame(branch).progress else {
            unreachable!("the branch listens")
        };
        listening
    }

    /// The first stored event that `branch` would take.
    pub(super) fn hear(&mut self, branch: BranchId) -> Result<Option<Heard>, OutOfTime> {
        let interests: Vec<_> =
            open_filters(self.sight(branch).frame(), self.workflow).iter().map(Open::interest).collect();
        loop {
            let cursor = self.listening(branch).cursor;
            let arrivals = interests.iter().filter_map(|interest| self.next_event(interest, cursor));
            let Some(arrival) = arrivals.min_by_key(|arrival| arrival.number) else { return Ok(None) };
            let sight = self.sight(branch);
            let matching =
                |open: Open<'_>| Some((open.is_for_until, open.position, open.matches(&arrival, &sight)?));
            if let Some((is_for_until, filter, learned)) =
                open_filters(sight.frame(), self.workflow).into_iter().find_map(matching)
            {
                return Ok(Some(Heard { arrival, is_for_until, filter, learned }));
            }
            self.listening(branch).cursor = arrival.number;
            if self.world.is_time_up() {
                return Err(OutOfTime);
            }
        }
    }

    /// The marks keep a loop around a `listen` from passing over all its earlier events each time.
    fn next_event(&mut self, interest: &Interest, cursor: u64) -> Option<Arrival> {
        let marks = &mut self.instance.marks;
        let known = marks.iter().position(|&(key, _)| key == interest.key);
        let first = self.world.next_event(interest, known.map_or(0, |at| marks[at].1))?;
        known.and_then(|at| marks.remove(at));
        marks.push_front((interest.key, first.number - 1));
        marks.truncate(MAX_MARKS);
        if first.number > cursor { Some(first) } else { self.world.next_event(interest, cursor) }
    }

    pub(super) fn take(&mut self, branch: BranchId, heard: Heard) -> Next {
        let Kind::Listen(listen) = &self.task(branch).kind else { unreachable!("the branch listens") };
        self.world.take(&heard.arrival);
        let (listening, event) = (self.listening(branch), heard.arrival.event);
        listening.cursor = heard.arrival.number;
        let hearing = listening.until.as_mut().filter(|_| heard.is_for_until).unwrap_or(&mut listening.to);
        hearing.is_met[heard.filter] = true;
        let is_first = |(name, _): &(String, String)| !hearing.expected[heard.filter].contains_key(name);
        hearing.learned.extend(heard.learned.into_iter().filter(is_first));
        let item = Data::from(listen.read.of(&event));
        if !heard.is_for_until {
            listening.count += 1;
            let is_needed = listen.each.is_none() || matches!(listen.until, Some(Until::Holds(_)));
            listening.events.extend((is_needed && !listen.never_ends()).then(|| item.clone()));
        }
        match listen.each.as_ref().filter(|_| !heard.is_for_until) {
            Some(each) => {
                listening.item = Some(item.clone());
                self.frame(branch).enter(each.body, item)
            }
            None => Next::Return { output: Data::default(), then: Default::default() },
        }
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
        if listening.item.take().is_some() && !listen.never_ends() {
            listening.outputs.push(output);
        }
        let is_over = must_end
            || match &listen.until {
                None => listening.to.is_satisfied(&listen.to),
                Some(Until::Heard(strategy)) => {
                    listening.until.as_ref().is_some_and(|until| until.is_satisfied(strategy))
                }
                Some(Until::Holds(condition)) => {
                    condition.holds(&list(&listening.events), &self.sight(branch))?
                }
            };
        if !is_over {
            return Ok(Next::Listen { serial: self.instance.next_serial() });
        }
        let listening = self.listening(branch);
        Ok(Next::finish(list(if listen.each.is_some() { &listening.outputs } else { &listening.events })))
    }
}
