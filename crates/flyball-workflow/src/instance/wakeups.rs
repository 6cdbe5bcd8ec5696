//! When no branch can run, the earliest timer, answer or event wakes one.
//!
//! Their stored times decide, and not when the instance learns of them, so neither load nor a restart changes who
//! wins a race.

use super::Turn;
use super::listening::{EventMatch, OpenFilter, OutOfTime, open_filters};
use super::state::{BranchId, Next};
use crate::{Problem, Time};

struct Wakeup {
    time: Time,
    /// Decides between equal times.
    serial: u64,
    branch: BranchId,
    cause: Cause,
}

enum Cause {
    Timer,
    Answer { next: Next, wait: Next },
    Event(EventMatch),
    Timeout { depth: usize },
}

/// Nothing can run now.
pub(super) struct Idle {
    /// When something can, unless that takes an event or an answer.
    pub until: Option<Time>,
}

impl Turn<'_> {
    pub(super) fn wake_earliest(&mut self) -> Result<(), Idle> {
        // A branch that is still in the run queue keeps the turn while it waits.
        let blocker = self.instance.run_queue.front().copied();
        let wakeups = match blocker {
            Some(branch) => [self.first_timeout(), self.timer_or_answer(branch), None],
            None => {
                let event = self.first_event().map_err(|OutOfTime| Idle { until: Some(self.now) })?;
                [self.first_timeout(), self.first_timer_or_answer(), event]
            }
        };
        let earliest = wakeups.into_iter().flatten().min_by_key(|wakeup| (wakeup.time, wakeup.serial));
        let Some(Wakeup { time, branch, cause, .. }) = earliest else {
            return Err(Idle { until: None });
        };
        // Even a wait of 0 ends the turn, which makes it a point at which the instance is stored.
        if matches!(cause, Cause::Timer | Cause::Timeout { .. }) && time >= self.now {
            return Err(Idle { until: Some(time + 1) });
        }
        let next = match cause {
            Cause::Timer => Next::Wake,
            Cause::Answer { next, wait } => {
                self.answered = Some(wait);
                next
            }
            Cause::Event(matched) => self.take(branch, matched),
            Cause::Timeout { depth } => {
                self.time_out(branch, depth);
                return Ok(());
            }
        };
        if blocker.is_none() {
            self.instance.run_queue.push_back(branch);
        }
        self.instance.branch(branch).next = next;
        Ok(())
    }

    /// For a branch that never waits.
    pub(super) fn interrupt_if_late(&mut self) {
        if let Some(Wakeup { time, branch, cause: Cause::Timeout { depth }, .. }) = self.first_timeout()
            && time < self.now
        {
            self.time_out(branch, depth);
        }
    }

    fn timer_or_answer(&self, branch: BranchId) -> Option<Wakeup> {
        match &self.instance.branches.get(&branch)?.next {
            &Next::Sleep { until, serial } => {
                Some(Wakeup { time: until, serial, branch, cause: Cause::Timer })
            }
            Next::Await { serial, context, answer: Some((time, next)) } => {
                let wait = Next::Await { serial: *serial, context: context.clone(), answer: None };
                let cause = Cause::Answer { next: (**next).clone(), wait };
                Some(Wakeup { time: *time, serial: *serial, branch, cause })
            }
            _ => None,
        }
    }

    fn first_timer_or_answer(&mut self) -> Option<Wakeup> {
        while let Some(&(_, serial, branch)) = self.agenda.timed.first() {
            if let Some(wakeup) = self.timer_or_answer(branch).filter(|wakeup| wakeup.serial == serial) {
                return Some(wakeup);
            }
            self.agenda.timed.pop_first();
        }
        None
    }

    /// A timeout loses against anything else at the same time.
    fn first_timeout(&mut self) -> Option<Wakeup> {
        while let Some(&(time, branch, depth)) = self.agenda.timeouts.first() {
            let frame = self.instance.branches.get(&branch).and_then(|branch| branch.frames.get(depth));
            if frame.and_then(|frame| frame.timeout).is_some_and(|timeout| timeout.at == time) {
                return Some(Wakeup { time, serial: u64::MAX, branch, cause: Cause::Timeout { depth } });
            }
            self.agenda.timeouts.pop_first();
        }
        None
    }

    /// Of the events that a branch would take, the one that was stored first.
    fn first_event(&mut self) -> Result<Option<Wakeup>, OutOfTime> {
        self.agenda.check_new_events(self.world);
        let mut first: Option<(EventMatch, u64, BranchId)> = None;
        let mut matched_listeners = Vec::new();
        while let Some(&(lowest, serial, branch)) = self.agenda.listeners.first() {
            let to_beat = first.as_ref().map(|(matched, serial, _)| (matched.arrival.number, *serial));
            if to_beat.is_some_and(|to_beat| to_beat < (lowest, serial)) {
                break;
            }
            self.agenda.listeners.pop_first();
            let next = self.instance.branches.get(&branch).map(|branch| &branch.next);
            if !matches!(next, Some(&Next::Listen { serial: own }) if own == serial) {
                continue;
            }
            let filters = open_filters(self.scope(branch).frame(), self.workflow);
            let interests: Vec<_> = filters.iter().map(OpenFilter::interest).collect();
            let matched = match self.next_match(branch, &interests) {
                Ok(Some(matched)) => matched,
                Ok(None) => {
                    self.agenda.idle_listeners.extend(interests.iter().map(|one| (one.key, serial, branch)));
                    continue;
                }
                Err(OutOfTime) => {
                    self.agenda.listeners.insert((lowest, serial, branch));
                    self.agenda.listeners.extend(matched_listeners);
                    return Err(OutOfTime);
                }
            };
            let number = matched.arrival.number;
            // A filter that reads variables has to see each change of them, or it would matter where turns end.
            let filters = open_filters(self.scope(branch).frame(), self.workflow);
            let is_steady = filters.iter().all(|open| open.filter.reads_only_event());
            matched_listeners.push((if is_steady { number } else { 0 }, serial, branch));
            if to_beat.is_none_or(|to_beat| (number, serial) < to_beat) {
                first = Some((matched, serial, branch));
            }
        }
        self.agenda.listeners.extend(matched_listeners);
        Ok(first.map(|(matched, serial, branch)| Wakeup {
            time: matched.arrival.time,
            serial,
            branch,
            cause: Cause::Event(matched),
        }))
    }

    fn time_out(&mut self, branch: BranchId, depth: usize) {
        let frame = &self.instance.branches[&branch].frames[depth];
        let length = jiff::SignedDuration::from_micros(frame.timeout.map_or(0, |timeout| timeout.length));
        self.raise(branch, depth, Problem::new("timeout", 408, format_args!("no result within {length:#}")));
    }
}
