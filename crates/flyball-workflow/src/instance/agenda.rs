//! What may wake the branches in order, so that finding the next does not take a look at them all.
//!
//! It has every wait and timeout of the instance. It may also have some that are over, so its reader checks each.

use std::collections::BTreeSet;

use super::state::{BranchId, Next};
use super::{Instance, World};
use crate::Time;

/// With no more idle listeners than this, each searching for itself is as quick as asking what is new.
const FEW_LISTENERS: usize = 4;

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
    /// Those for which there was none: each key that they wait for, with their serial number and branch.
    pub idle_listeners: BTreeSet<(i64, u64, BranchId)>,
    /// The idle listeners have looked at all events up to this number.
    seen_event: u64,
    /// Whether there may be later ones: a turn has begun, or the instance has emitted one.
    pub may_have_new_events: bool,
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

    /// Moves the idle listeners for which an event may have come back to `listeners`.
    pub fn check_new_events(&mut self, world: &mut dyn World) {
        if !self.may_have_new_events {
            return;
        }
        self.may_have_new_events = false;
        let mut keys = None;
        if self.idle_listeners.len() > FEW_LISTENERS {
            let new = world.new_events(self.seen_event, self.idle_listeners.len());
            self.seen_event = new.last;
            keys = new.keys;
        }
        let ranges = match keys {
            Some(keys) => keys.into_iter().map(|key| (key, key)).collect(),
            None => vec![(i64::MIN, i64::MAX)],
        };
        for (lowest, highest) in ranges {
            let range = (lowest, 0, 0)..=(highest, u64::MAX, BranchId::MAX);
            while let Some(&(key, serial, branch)) = self.idle_listeners.range(range.clone()).next() {
                self.idle_listeners.remove(&(key, serial, branch));
                self.listeners.insert((0, serial, branch));
            }
        }
    }
}
