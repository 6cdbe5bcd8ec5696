//! What may wake the branches during one turn, in order, so that finding the next does not take a look at them all.
//!
//! It has every wait and timeout of the instance. It may also have some that are over, so its reader checks each.

use std::collections::BTreeSet;

use super::Instance;
use super::state::{BranchId, Next};
use crate::Time;

/// A number that no event for it is below, the serial number of its wait, and its branch.
pub(super) type Listener = (u64, u64, BranchId);

#[derive(Default)]
pub(super) struct Agenda {
    /// The time, serial number and branch of each timer and answer.
    pub timed: BTreeSet<(Time, u64, BranchId)>,
    /// The time, branch and depth of each timeout.
    pub timeouts: BTreeSet<(Time, BranchId, usize)>,
    /// Those for which there may be an event.
    pub listeners: BTreeSet<Listener>,
    /// Those for which there is none, until the instance emits one.
    pub idle_listeners: Vec<Listener>,
}

impl Agenda {
    pub fn of(instance: &Instance) -> Self {
        let mut agenda = Self::default();
        for (&id, branch) in &instance.branches {
            agenda.add_wait(id, &branch.next);
            for (depth, frame) in branch.frames.iter().enumerate() {
                agenda.timeouts.extend(frame.timeout.map(|timeout| (timeout.at, id, depth)));
            }
        }
        agenda
    }

    pub fn add_wait(&mut self, branch: BranchId, next: &Next) {
        match *next {
            Next::Sleep { until: time, serial } | Next::Await { serial, answer: Some((time, _)), .. } => {
                self.timed.insert((time, serial, branch));
            }
            Next::Listen { serial } => {
                self.listeners.insert((0, serial, branch));
            }
            _ => {}
        }
    }

    pub fn note_event(&mut self) {
        self.listeners.extend(self.idle_listeners.drain(..));
    }
}
