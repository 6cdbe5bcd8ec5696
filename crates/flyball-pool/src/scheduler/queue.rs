//! The order of waiting tasks. It is pure: the time is passed in.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

/// A task's urgency: the higher goes first.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Priority(f64);

impl Priority {
    pub const NORMAL: Self = Self(0.0);

    pub fn new(value: f64) -> Self {
        // Adding zero turns -0 into 0, so that equal numbers are equal in the total order too.
        Self(if value.is_nan() { f64::NEG_INFINITY } else { value + 0.0 })
    }
}

impl Eq for Priority {}

impl Ord for Priority {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Priority {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Tasks that are ready, by priority and then by arrival, and tasks that wait for their time.
pub(super) struct Queue<T> {
    /// Ready tasks of normal priority, which most are, kept apart so that they pay for no sorting.
    normal: VecDeque<T>,
    ranked: BTreeMap<(Reverse<Priority>, u64), T>,
    delayed: BTreeMap<(Instant, u64), (Priority, T)>,
    /// Breaks ties in both maps.
    arrivals: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { normal: VecDeque::new(), ranked: BTreeMap::new(), delayed: BTreeMap::new(), arrivals: 0 }
    }
}

impl<T> Queue<T> {
    pub fn ready(&self) -> usize {
        self.normal.len() + self.ranked.len()
    }

    pub fn delayed(&self) -> usize {
        self.delayed.len()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.delayed.first_key_value().map(|((due, _), _)| *due)
    }

    pub fn push(&mut self, task: T, priority: Priority) {
        if priority == Priority::NORMAL {
            self.normal.push_back(task);
        } else {
            self.arrivals += 1;
            self.ranked.insert((Reverse(priority), self.arrivals), task);
        }
    }

    pub fn push_delayed(&mut self, task: T, priority: Priority, due: Instant) {
        self.arrivals += 1;
        self.delayed.insert((due, self.arrivals), (priority, task));
    }

    /// Makes ready the delayed tasks whose time has come, the longest overdue first.
    pub fn release_due(&mut self, now: Instant) {
        while let Some(first) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let (priority, task) = first.remove();
            self.push(task, priority);
        }
    }

    /// Removes the newest tasks of normal priority for as long as `unwanted` holds.
    pub fn trim_newest(&mut self, unwanted: impl Fn(&T) -> bool) {
        while self.normal.pop_back_if(|task| unwanted(task)).is_some() {}
    }

    pub fn into_tasks(self) -> impl Iterator<Item = T> {
        let delayed = self.delayed.into_values().map(|(_, task)| task);
        self.normal.into_iter().chain(self.ranked.into_values()).chain(delayed)
    }

    pub fn pop(&mut self) -> Option<T> {
        match self.ranked.first_entry() {
            Some(first) if first.key().0.0 > Priority::NORMAL || self.normal.is_empty() => {
                Some(first.remove())
            }
            _ => self.normal.pop_front(),
        }
    }
}
