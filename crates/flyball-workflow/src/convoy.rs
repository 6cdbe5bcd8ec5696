//! Finds the events that together start an instance. Whichever comes last looks for the others, so any may come first.

use flyball_json::Value;

use crate::definition::Filter;
use crate::expression::Variables;
use crate::interest::canonical;
use crate::matching::Correlated;
use crate::{Interest, ReceivedEvent, Trigger};

/// Gives the first event after the one with a number which has a key, and which has started no instance.
pub type EventLookup<'a, E> = dyn FnMut(&Interest, u64) -> Result<Option<ReceivedEvent>, E> + 'a;

/// There is no instance yet.
struct NoVariables;

impl Variables for NoVariables {
    fn get(&self, _name: &str) -> Value {
        Value::Null
    }
}

impl Trigger {
    /// The events that `last` completes, in the order of the filters. Empty if it starts nothing.
    pub fn convoy<E>(
        &self,
        last: &ReceivedEvent,
        find: &mut EventLookup<'_, E>,
    ) -> Result<Vec<ReceivedEvent>, E> {
        for (position, filter) in self.strategy.filters.iter().enumerate() {
            let Some(known) = fit(filter, last, &Correlated::new()) else { continue };
            if !self.strategy.needs_all {
                return Ok(vec![last.clone()]);
            }
            if let Some(members) = self.gather(last, position, known, find)? {
                return Ok(members);
            }
        }
        Ok(Vec::new())
    }

    /// The input of the instance that `members` start.
    pub fn input(&self, members: &[ReceivedEvent]) -> Value {
        Value::Array(members.iter().map(|member| self.read.of(&member.event)).collect())
    }

    fn gather<E>(
        &self,
        last: &ReceivedEvent,
        position: usize,
        mut known: Correlated,
        find: &mut EventLookup<'_, E>,
    ) -> Result<Option<Vec<ReceivedEvent>>, E> {
        let mut members: Vec<ReceivedEvent> = Vec::new();
        for (_, filter) in self.strategy.filters.iter().enumerate().filter(|&(at, _)| at != position) {
            let interest = filter.interest(&|name| known.get(name).map(String::as_str));
            let mut after = 0;
            loop {
                let Some(found) = find(&interest, after)?.filter(|found| found.number < last.number) else {
                    return Ok(None);
                };
                after = found.number;
                let is_new = members.iter().all(|member| member.number != found.number);
                if is_new && let Some(learned) = fit(filter, &found, &known) {
                    known.extend(learned);
                    members.push(found);
                    break;
                }
            }
        }
        members.insert(position, last.clone());
        Ok(Some(members))
    }
}

/// The values that the event gives the others, if it matches.
fn fit(filter: &Filter, arrival: &ReceivedEvent, known: &Correlated) -> Option<Correlated> {
    let mut given = Correlated::new();
    for correlation in &filter.correlations {
        if let Some(expect) = &correlation.expect {
            let value = expect.value(&Value::Null, &NoVariables).ok()?;
            given.insert(correlation.name.clone(), canonical(&value)?);
        }
    }
    let mut learned = filter.matches(
        &arrival.event,
        &|name| given.get(name).or(known.get(name)).map(String::as_str),
        &NoVariables,
    )?;
    learned.retain(|name, _| !given.contains_key(name));
    Some(learned)
}
