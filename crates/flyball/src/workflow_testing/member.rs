//! One instance of a run: what is stored of it, and what a crash loses.

use std::collections::{BTreeMap, HashSet};

use flyball_json::Value;
use flyball_workflow::{Instance, Problem, Time, Workflow};

/// The result of a call or of a child, and when it comes.
pub type TimedResult = (Time, Result<Value, Problem>);

pub struct Member<'a> {
    pub id: String,
    pub workflow: &'a Workflow,
    /// The number of the instance that awaits it, and the serial number under which.
    pub parent: Option<(usize, u64)>,
    /// The numbers of the children that it awaits, by their serial numbers.
    pub children: BTreeMap<u64, usize>,
    /// What those children have ended with, or their stubs will answer.
    pub child_results: BTreeMap<u64, TimedResult>,
    pub due: Option<Time>,
    /// The keys of the events that would wake it.
    pub keys: HashSet<i64>,
    /// The numbers of the events that it has taken.
    pub taken: HashSet<u64>,
    state: String,
    parts: BTreeMap<u64, String>,
    /// A crash loses it.
    pub instance: Instance,
    /// The calls in flight, by their serial numbers. A crash loses them.
    pub calls: BTreeMap<u64, TimedResult>,
}

impl<'a> Member<'a> {
    /// One that is stored, and due for its first turn.
    pub fn new(id: String, workflow: &'a Workflow, instance: Instance, now: Time) -> Result<Self, Problem> {
        let mut member = Self {
            instance,
            id,
            workflow,
            parent: None,
            children: BTreeMap::new(),
            child_results: BTreeMap::new(),
            due: Some(now),
            keys: HashSet::new(),
            taken: HashSet::new(),
            state: String::new(),
            parts: BTreeMap::new(),
            calls: BTreeMap::new(),
        };
        member.save()?;
        Ok(member)
    }

    /// Gives the number of bytes written.
    pub fn save(&mut self) -> Result<usize, Problem> {
        let saved = self.instance.save()?;
        let part_bytes: usize = saved.new_parts.iter().map(|(_, json)| json.len()).sum();
        self.state = saved.state;
        self.parts.extend(saved.new_parts);
        for number in &saved.old_parts {
            self.parts.remove(number);
        }
        Ok(self.state.len() + part_bytes)
    }

    /// Goes back to what was last saved.
    pub fn restore(&mut self) -> Result<(), String> {
        self.calls.clear();
        let parts = || Ok(self.parts.clone().into_iter().collect());
        self.instance = Instance::restore::<String>(&self.state, parts).map_err(|error| error.to_string())?;
        Ok(())
    }

    /// When it next needs a turn, unless an event comes first.
    pub fn next_turn(&self) -> Option<Time> {
        let answers = self.calls.values().chain(self.child_results.values());
        answers.map(|(time, _)| *time).chain(self.due).min()
    }

    /// Gives the instance the answers that have come by `now`.
    pub fn deliver_answers(&mut self, now: Time) {
        for (&serial, (time, result)) in self.calls.iter().chain(&self.child_results) {
            if *time <= now {
                self.instance.answer(serial, result.clone(), *time);
            }
        }
    }

    /// Forgets what the instance no longer awaits. Gives the numbers of the children among that.
    pub fn drop_unawaited(&mut self) -> Vec<usize> {
        let is_awaited = |serial: &u64| self.instance.awaited_as(self.workflow, *serial).is_some();
        self.calls.retain(|serial, _| is_awaited(serial));
        self.child_results.retain(|serial, _| is_awaited(serial));
        self.children.extract_if(.., |serial, _| !is_awaited(serial)).map(|(_, number)| number).collect()
    }
}
