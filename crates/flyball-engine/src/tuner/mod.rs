//! The tuner of a step's calls, a sink's writes or a workflow's task: the controller, what fits in memory, and the
//! failures that tuning has caused.
//!
//! It owns no clock or I/O. Its owner keeps to [`Tuner::slots`], and finishes every attempt that it starts.

mod extra_attempts;
mod memory_bound;

use std::time::{Duration, Instant};

use flyball_pool::control::{self, Controller, Outcome};

use crate::change::{Change, Setting};
use crate::error::{MessageError, Retryability};
use crate::memory::Memory;
use extra_attempts::CallHistory;
pub use extra_attempts::{ExtraAttempts, Verdict};
use memory_bound::MemoryBound;

/// Where tuning starts. Even a service that takes one call at a time should not be hurt by it.
const INITIAL_LEVEL: usize = 2;

/// Finds how many calls to have in flight, and how many to start in a second.
pub struct Tuner {
    controller: Controller,
    history: CallHistory,
    memory_bound: MemoryBound,
    /// The rate that was last reported, or zero.
    reported_rate: usize,
}

/// One attempt, from [`Tuner::start`] to [`Tuner::finish`].
#[derive(Clone, Copy)]
pub struct Attempt {
    measured: control::Attempt,
    started: Instant,
}

impl Tuner {
    /// The level stays from 1 to `max`. `memory` is as it is before the first call.
    pub fn new(max: usize, memory: Option<Memory>, now: Instant) -> Self {
        Self::starting_at(INITIAL_LEVEL, max, memory, now)
    }

    /// The same, from a `level` that has been found before.
    pub fn starting_at(level: usize, max: usize, memory: Option<Memory>, now: Instant) -> Self {
        let mut tuner = Self {
            controller: Controller::new(level, max, now),
            history: CallHistory::default(),
            memory_bound: MemoryBound::default(),
            reported_rate: 0,
        };
        tuner.tick(memory, now);
        tuner
    }

    /// The most calls in flight.
    pub fn level(&self) -> usize {
        self.controller.level()
    }

    /// The level, and one more for each call that has been [set aside](Self::set_aside).
    pub fn slots(&self) -> usize {
        self.controller.slots()
    }

    /// Whether another call may be in flight.
    pub fn has_room(&self) -> bool {
        self.controller.in_flight() < self.level()
    }

    /// Says whether calls wait that only the level holds back.
    pub fn set_backlog(&mut self, is_waiting: bool, now: Instant) {
        self.controller.set_backlog(is_waiting, now);
    }

    /// Lets it act when nothing finishes. Call it about every 50 ms while there is work.
    pub fn tick(&mut self, memory: Option<Memory>, now: Instant) {
        if let Some(memory) = memory {
            let calls = self.memory_bound.update(memory, self.controller.in_flight(), now);
            self.controller.set_memory_bound(calls);
        }
        self.controller.tick(now);
    }

    /// Takes the next turn to make an attempt, and gives the wait for it. There is none unless the service limits the rate.
    pub fn reserve_turn(&mut self, now: Instant) -> Option<Duration> {
        Some(self.controller.reserve(now)).filter(|wait| !wait.is_zero())
    }

    /// Reports that an attempt begins.
    pub fn start(&mut self, now: Instant) -> Attempt {
        let measured = self.controller.started(now);
        self.history.note_in_flight(self.controller.in_flight(), now);
        self.memory_bound.note_in_flight(self.controller.in_flight());
        Attempt { measured, started: now }
    }

    /// Reports that an attempt has ended, with the error that it failed with, if any.
    pub fn finish(&mut self, attempt: Attempt, error: Option<&MessageError>, now: Instant) {
        self.history.note_in_flight(self.controller.in_flight(), now);
        let outcome = match error {
            None => {
                self.history.note_success(attempt.started, now);
                Outcome::Success
            }
            Some(error) if error.retryability() == Retryability::Overloaded => Outcome::Overloaded,
            Some(error) if self.history.is_lost_to_load(error, attempt.started) => Outcome::Overloaded,
            Some(_) => Outcome::Failed,
        };
        self.controller.finished(attempt.measured, outcome, now);
    }

    /// Reports that an attempt has been given up, which says nothing of load.
    pub fn cancel(&mut self, attempt: Attempt, now: Instant) {
        self.controller.finished(attempt.measured, Outcome::Failed, now);
    }

    /// Decides on another attempt for a message whose `retry` allows none. Its last has `started` then, and has finished.
    pub fn judge(
        &mut self,
        extra: &mut ExtraAttempts,
        error: &MessageError,
        started: Instant,
        now: Instant,
    ) -> Verdict {
        self.history.judge(extra, error, started, self.controller.in_flight(), now)
    }

    /// Lets another call have the slot of one that waits to be retried. False if everything is being refused.
    pub fn set_aside(&mut self) -> bool {
        self.controller.set_aside()
    }

    /// Ends what [`Self::set_aside`] has begun.
    pub fn take_back(&mut self) {
        self.controller.take_back();
    }

    /// What has changed since the last call, for the step or task `name`.
    pub fn take_changes(&mut self, name: &str) -> impl Iterator<Item = Change> + use<> {
        let of_level = self.controller.take_change();
        let of_level = of_level.map(|change| Change::from_controller(name, Setting::Concurrency, change));
        of_level.into_iter().chain(self.take_change_of_rate(name))
    }

    fn take_change_of_rate(&mut self, name: &str) -> Option<Change> {
        let before = self.reported_rate;
        let rate = self.controller.rate().map_or(0, |rate| rate.ceil() as usize);
        // The rate drifts all the time.
        if rate.abs_diff(before) <= before / 4 + usize::from(before > 0 && rate > 0) {
            return None;
        }
        self.reported_rate = rate;
        Some(Change::of_rate(name, before, rate))
    }
}
