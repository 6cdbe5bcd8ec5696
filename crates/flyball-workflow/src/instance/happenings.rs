//! When no branch can run, the earliest thing that has happened wakes one.
//!
//! Their stored times decide, and not when the instance gets to hear of them, so neither load nor a restart
//! changes who wins a race.

use super::Turn;
use super::listening::Heard;
use super::state::{BranchId, Next};
use crate::{Problem, Time};

enum Happening {
    Step(Next),
    Event(Heard),
    /// Of the task at this depth.
    Timeout(usize),
}

/// The time, and what decides between equal times.
type Rank = (Time, u64);

impl Turn<'_> {
    /// If nothing has happened, gives the time at which something will.
    pub(super) fn let_one_thing_happen(&mut self) -> Result<(), Option<Time>> {
        let mut candidates: Vec<_> = self.timeouts().collect();
        // A branch that is still in line keeps the turn while it waits.
        let blocker = self.instance.line.front().copied();
        let branches: Vec<_> =
            blocker.map_or_else(|| self.instance.branches.keys().copied().collect(), |only| vec![only]);
        let mut first_event: Option<((u64, u64), BranchId, Heard)> = None;
        for branch in branches {
            match self.instance.branches[&branch].next.clone() {
                Next::Sleep { until, serial } => {
                    candidates.push(((until, serial), branch, Happening::Step(Next::Wake)))
                }
                Next::Await { serial, answer: Some((time, next)), .. } => {
                    candidates.push(((time, serial), branch, Happening::Step(*next)));
                }
                Next::Listen { serial } => {
                    let heard = self.hear(branch).map_err(|_out_of_time| Some(self.now))?;
                    let ranked = heard.map(|heard| ((heard.arrival.number, serial), branch, heard));
                    first_event = first_event.into_iter().chain(ranked).min_by_key(|&(rank, ..)| rank);
                }
                _ => {}
            }
        }
        let event = |((_, serial), branch, heard): (_, _, Heard)| {
            ((heard.arrival.time, serial), branch, Happening::Event(heard))
        };
        let earliest = candidates
            .into_iter()
            .chain(first_event.map(event))
            .min_by_key(|&(rank, ..)| rank)
            .ok_or(None)?;
        let ((time, _), branch, happening) = earliest;
        let is_timer = matches!(happening, Happening::Step(Next::Wake) | Happening::Timeout(_));
        // Even a wait of 0 ends the turn, which makes it a point at which the instance is stored.
        if is_timer && time >= self.now {
            return Err(Some(time + 1));
        }
        let next = match happening {
            Happening::Step(next) => next,
            Happening::Event(heard) => self.take(branch, heard),
            Happening::Timeout(depth) => {
                self.time_out(branch, depth);
                return Ok(());
            }
        };
        if blocker.is_none() {
            self.instance.line.push_back(branch);
        }
        self.instance.branch(branch).next = next;
        Ok(())
    }

    /// For a branch that never waits.
    pub(super) fn interrupt_if_late(&mut self) {
        if let Some(((time, _), branch, Happening::Timeout(depth))) =
            self.timeouts().min_by_key(|&(rank, ..)| rank)
            && time < self.now
        {
            self.time_out(branch, depth);
        }
    }

    fn timeouts(&self) -> impl Iterator<Item = (Rank, BranchId, Happening)> {
        self.instance.branches.iter().flat_map(|(&id, branch)| {
            let frames = branch.frames.iter().enumerate();
            frames.filter_map(move |(depth, frame)| {
                Some(((frame.timeout?.at, u64::MAX), id, Happening::Timeout(depth)))
            })
        })
    }

    fn time_out(&mut self, branch: BranchId, depth: usize) {
        let length =
            self.instance.branches[&branch].frames[depth].timeout.map_or(0, |timeout| timeout.length);
        let length = jiff::SignedDuration::from_micros(length);
        self.raise(branch, depth, Problem::new("timeout", 408, format_args!("no result within {length:#}")));
    }
}
