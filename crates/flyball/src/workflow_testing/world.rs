//! What an instance sees and does during one turn.

use std::collections::HashSet;

use flyball_json::Value;
use flyball_workflow::{Call, Child, Event, Interest, NewEvents, Note, Problem, ReceivedEvent, Time, World};

use super::events::EventLog;

/// A turn ends after this many steps. Real time would make runs differ.
pub const STEPS_PER_TURN: usize = 1000;
const MAX_NESTING: usize = 100;

pub struct TurnWorld<'a> {
    pub events: &'a mut EventLog,
    /// The numbers of the events that the instance has taken in earlier turns.
    pub taken: &'a HashSet<u64>,
    /// The instance's number.
    pub number: usize,
    /// How many instances are above it.
    pub nesting: usize,
    pub now: Time,
    pub changes: Changes,
}

/// What is committed with the instance, besides the events that it has emitted.
#[derive(Default)]
pub struct Changes {
    pub taken: HashSet<u64>,
    pub children: Vec<NewChild>,
    pub detached: Vec<Call>,
    pub steps: usize,
}

pub struct NewChild {
    pub serial: u64,
    pub seed: u64,
    pub file: String,
    pub input: Value,
    pub is_awaited: bool,
}

impl World for TurnWorld<'_> {
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<ReceivedEvent> {
        self.events.require(&interest.shape);
        let is_taken = |number| self.taken.contains(&number) || self.changes.taken.contains(&number);
        let (number, stored) =
            self.events.with_key(interest.key, after).find(|&(number, _)| !is_taken(number))?;
        let is_own = stored.emitter == Some(self.number);
        Some(ReceivedEvent { number, time: stored.time, is_own, event: stored.event.clone() })
    }

    fn new_events(&mut self, after: u64, limit: usize) -> NewEvents {
        let keys = Vec::from_iter(self.events.keys_after(after).take(limit + 1));
        NewEvents { last: self.events.last(), keys: (keys.len() <= limit).then_some(keys) }
    }

    fn take(&mut self, arrival: &ReceivedEvent) {
        self.changes.taken.insert(arrival.number);
    }

    fn emit(&mut self, event: &Event) {
        self.events.add(event, self.now, Some(self.number));
    }

    fn start(&mut self, child: Child<'_>) -> Result<u64, Problem> {
        if self.nesting >= MAX_NESTING {
            let reason = format_args!("workflows are nested more than {MAX_NESTING} deep");
            return Err(Problem::new("runtime", 413, reason));
        }
        let Child { serial, seed, file, input, is_awaited, .. } = child;
        self.changes.children.push(NewChild { serial, seed, file: file.into(), input, is_awaited });
        Ok(serial)
    }

    fn detach(&mut self, call: Call) {
        self.changes.detached.push(call);
    }

    fn note(&mut self, _task: usize, _note: Note, _error: Option<&Problem>) {}

    fn is_time_up(&mut self) -> bool {
        self.changes.steps += 1;
        self.changes.steps > STEPS_PER_TURN
    }
}
