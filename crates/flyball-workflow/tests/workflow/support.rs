//! A world in memory, on a simulated clock.

use std::collections::HashSet;

use flyball_json::{Object, Value};
use flyball_workflow::{
    Call, Child, Event, ExpressionConfig, Indexer, Interest, Library, Note, Problem, ReceivedEvent, Time,
    World,
};

/// None if `text` is no valid workflow. Its file is `w.yaml`.
pub fn library(text: &str) -> Option<Library> {
    let saved = Value::from(Object::from_iter([("w.yaml", text.into())]));
    Library::restore(&saved.to_string(), "w.yaml", &ExpressionConfig::default()).ok()
}

#[derive(Default)]
pub struct Simulated {
    pub now: Time,
    pub events: Vec<(Time, Event)>,
    pub taken: HashSet<u64>,
    pub notes: Vec<(usize, Note)>,
    /// How often it has been asked for an event.
    pub searches: usize,
    /// Ends turns as early as it can.
    pub is_hasty: bool,
}

impl World for Simulated {
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<ReceivedEvent> {
        self.searches += 1;
        let indexer = Indexer::new(interest.shape.clone());
        let mut numbered =
            (1..).zip(&self.events).filter(|(number, _)| *number > after && !self.taken.contains(number));
        let found = numbered.find(|(_, (_, event))| {
            event.kind() == interest.shape.kind && indexer.key(event) == Some(interest.key)
        });
        found.map(|(number, (time, event))| ReceivedEvent {
            number,
            time: *time,
            is_own: true,
            event: event.clone(),
        })
    }

    fn take(&mut self, arrival: &ReceivedEvent) {
        assert!(self.taken.insert(arrival.number));
    }

    fn emit(&mut self, event: &Event) {
        self.events.push((self.now, event.clone()));
    }

    fn start(&mut self, _: Child<'_>) -> Result<(), Problem> {
        Ok(())
    }

    fn detach(&mut self, _: Call) {
        unreachable!()
    }

    fn note(&mut self, task: usize, note: Note, _: Option<&Problem>) {
        self.notes.push((task, note));
    }

    fn is_time_up(&mut self) -> bool {
        self.is_hasty
    }
}
