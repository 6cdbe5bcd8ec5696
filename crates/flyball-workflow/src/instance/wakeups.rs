//! When no branch can run, the earliest timer, answer or event wakes one.
//!
//! Their stored times decide, and not when the instance learns of them, so neither load nor a restart changes who
//! wins a race.

use super::Turn;
use super::listening::{EventMatch, OutOfTime};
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
    Answer(Next),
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
        let wakeups = self.wakeups(blocker).map_err(|OutOfTime| Idle { until: Some(self.now) })?;
        let Some(Wakeup { time, branch, cause, .. }) = earliest(wakeups) else {
            return Err(Idle { until: None });
        };
        // Even a wait of 0 ends the turn, which makes it a point at which the instance is stored.
        if matches!(cause, Cause::Timer | Cause::Timeout { .. }) && time >= self.now {
            return Err(Idle { until: Some(time + 1) });
        }
        let next = match cause {
            Cause::Timer => Next::Wake,
            Cause::Answer(next) => next,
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
        if let Some(Wakeup { time, branch, cause: Cause::Timeout { depth }, .. }) = earliest(self.timeouts())
            && time < self.now
        {
            self.time_out(branch, depth);
        }
    }

    /// All timeouts, and what would wake the `blocker`, or any branch if there is none. Of events there is only the
    /// one that was stored first.
    fn wakeups(&mut self, blocker: Option<BranchId>) -> Result<Vec<Wakeup>, OutOfTime> {
        let branches = match blocker {
            Some(branch) => vec![branch],
            None => self.instance.branches.keys().copied().collect(),
        };
        let mut wakeups = self.timeouts();
        let mut events = Vec::new();
        for branch in branches {
            match self.instance.branches[&branch].next.clone() {
                Next::Sleep { until, serial } => {
                    wakeups.push(Wakeup { time: until, serial, branch, cause: Cause::Timer });
                }
                Next::Await { serial, answer: Some((time, next)), .. } => {
                    wakeups.push(Wakeup { time, serial, branch, cause: Cause::Answer(*next) });
                }
                Next::Listen { serial } => {
                    if let Some(matched) = self.next_match(branch)? {
                        events.push((matched, serial, branch));
                    }
                }
                _ => {}
            }
        }
        let first_event =
            events.into_iter().min_by_key(|(matched, serial, _)| (matched.arrival.number, *serial));
        if let Some((matched, serial, branch)) = first_event {
            wakeups.push(Wakeup { time: matched.arrival.time, serial, branch, cause: Cause::Event(matched) });
        }
        Ok(wakeups)
    }

    /// A timeout loses against anything else at the same time.
    fn timeouts(&self) -> Vec<Wakeup> {
        let mut timeouts = Vec::new();
        for (&id, branch) in &self.instance.branches {
            for (depth, frame) in branch.frames.iter().enumerate() {
                if let Some(timeout) = frame.timeout {
                    let cause = Cause::Timeout { depth };
                    timeouts.push(Wakeup { time: timeout.at, serial: u64::MAX, branch: id, cause });
                }
            }
        }
        timeouts
    }

    fn time_out(&mut self, branch: BranchId, depth: usize) {
        let frame = &self.instance.branches[&branch].frames[depth];
        let length = jiff::SignedDuration::from_micros(frame.timeout.map_or(0, |timeout| timeout.length));
        self.raise(branch, depth, Problem::new("timeout", 408, format_args!("no result within {length:#}")));
    }
}

fn earliest(wakeups: Vec<Wakeup>) -> Option<Wakeup> {
    wakeups.into_iter().min_by_key(|wakeup| (wakeup.time, wakeup.serial))
}
