//! A world in memory, on a simulated clock.

use std::collections::{BTreeMap, HashMap, HashSet};

use flyball_json::{Object, Value};
use flyball_workflow::{
    Call, Child, Event, ExpressionConfig, Indexer, Instance, Interest, Library, NewEvents, Note, Problem,
    ReceivedEvent, Saved, Shape, Time, World,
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
    /// One for each shape that has been searched for.
    pub indexers: HashMap<Shape, Indexer>,
}

/// The rows of one instance.
#[derive(Default)]
pub struct Storage {
    state: String,
    pub parts: BTreeMap<u64, String>,
    pub written_bytes: usize,
}

impl Storage {
    pub fn save(&mut self, instance: &mut Instance) -> Saved {
        let saved = instance.save().unwrap();
        self.state.clone_from(&saved.state);
        self.written_bytes += saved.state.len();
        for (number, json) in &saved.new_parts {
            self.written_bytes += json.len();
            assert!(self.parts.insert(*number, json.clone()).is_none());
        }
        for number in &saved.old_parts {
            self.parts.remove(number).unwrap();
        }
        saved
    }

    pub fn restore(&self) -> Result<Instance, String> {
        Instance::restore::<String>(&self.state, || Ok(self.parts.clone().into_iter().collect()))
            .map_err(|error| error.to_string())
    }
}

impl World for Simulated {
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<ReceivedEvent> {
        self.searches += 1;
        let shape = &interest.shape;
        let indexer = self.indexers.entry(shape.clone()).or_insert_with(|| Indexer::new(shape.clone()));
        let mut numbered =
            (1..).zip(&self.events).skip(after as usize).filter(|(number, _)| !self.taken.contains(number));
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

    fn new_events(&mut self, after: u64, limit: usize) -> NewEvents {
        let mut keys = Vec::new();
        for (_, event) in &self.events[after as usize..] {
            let indexers = self.indexers.iter().filter(|(shape, _)| shape.kind == event.kind());
            keys.extend(indexers.filter_map(|(_, indexer)| indexer.key(event)));
        }
        NewEvents { last: self.events.len() as u64, keys: (keys.len() <= limit).then_some(keys) }
    }

    fn take(&mut self, arrival: &ReceivedEvent) {
        assert!(self.taken.insert(arrival.number));
    }

    fn emit(&mut self, event: &Event) {
        self.events.push((self.now, event.clone()));
    }

    fn start(&mut self, child: Child<'_>) -> Result<u64, Problem> {
        Ok(child.serial)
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
