//! What an instance sees and does during one turn.

use std::collections::{BTreeMap, HashSet};

use flyball_workflow::{
    Call, Child, Event, Instance, Interest, Library, NewEvents, Note, Problem, ReceivedEvent, Time, World,
};

use super::events::EventLog;
use super::member::Member;

/// A turn ends after this many steps. Real time would make runs differ.
pub const STEPS_PER_TURN: usize = 1000;
const MAX_NESTING: usize = 100;

pub struct TurnWorld<'a> {
    pub events: &'a mut EventLog,
    pub library: &'a Library,
    /// The other instances that have not ended.
    pub others: &'a BTreeMap<usize, Member<'a>>,
    /// Those that have ended and may yet be undone, by id.
    pub kept: &'a BTreeMap<String, Member<'a>>,
    /// The numbers of the events that the instance has taken in earlier turns.
    pub taken: &'a HashSet<u64>,
    /// The instance's number.
    pub number: usize,
    pub id: &'a str,
    pub now: Time,
    pub changes: Changes,
}

/// What is committed with the instance, besides the events that it has emitted.
#[derive(Default)]
pub struct Changes {
    pub taken: HashSet<u64>,
    pub children: Vec<NewChild>,
    /// The ids of the children that need no longer be kept.
    pub released: Vec<String>,
    pub detached: Vec<Call>,
    pub steps: usize,
}

pub struct NewChild {
    pub serial: u64,
    pub id: String,
    pub file: String,
    pub instance: Instance,
    pub is_awaited: bool,
}

impl TurnWorld<'_> {
    /// The child `id`, if it has anything to undo. One that is still running is terminated with this turn's commit.
    fn kept_child(&self, id: &str) -> Option<&Member<'_>> {
        let child = self.kept.get(id).or_else(|| self.others.values().find(|other| other.id == id))?;
        let is_released = self.changes.released.iter().any(|released| released == id);
        (child.instance.must_be_kept() && !is_released).then_some(child)
    }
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
        if self.id.matches('~').count() >= MAX_NESTING {
            let reason = format_args!("workflows are nested more than {MAX_NESTING} deep");
            return Err(Problem::new("runtime", 413, reason));
        }
        let Child { serial, file, is_awaited, .. } = child;
        let id = format!("{}~{serial}", self.id);
        let workflow = self.library.get(file).expect("a library has the workflows that it runs");
        let earlier = child.earlier.and_then(|id| self.kept_child(id)).map(|earlier| &earlier.instance);
        let instance = Instance::of_child(workflow, &id, &child, earlier, self.now);
        self.changes.children.push(NewChild { serial, id, file: file.into(), instance, is_awaited });
        self.changes.released.extend(child.earlier.map(String::from));
        Ok(serial)
    }

    fn undo(&mut self, serial: u64, file: &str, id: &str) -> Result<bool, Problem> {
        let Some(child) = self.kept_child(id).filter(|child| child.instance.has_undos()) else {
            return Ok(false);
        };
        let instance = child.instance.undoer(child.workflow);
        let id = format!("{}~{serial}", self.id);
        self.changes.children.push(NewChild { serial, id, file: file.into(), instance, is_awaited: true });
        Ok(true)
    }

    fn release(&mut self, id: &str) {
        self.changes.released.push(id.into());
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
