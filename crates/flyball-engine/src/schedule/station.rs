use std::collections::{BTreeSet, VecDeque};

use super::queue::Queue;
use super::window::Window;
use super::{Assignment, Duty, Output, Parcel, Ticket};
use crate::stage::{Action, Placement, Staffing, Stage, StageId};

/// What a queue may weigh for each thread that computes on it, and at least twice this.
const QUEUE_BYTES: usize = 512 << 10;
/// What early results may weigh for each thread that computes.
const WINDOW_BYTES: usize = 2 << 20;
/// What the messages in a waiting step may weigh, early results included.
const WAITING_BYTES: usize = 24 << 20;
const LEAST_SLOTS: usize = 1024;

/// A queued stage, together with the inline stages that it calls.
pub(super) struct Station {
    pub stage: StageId,
    pub queue: Queue,
    /// Released output that waits for room downstream.
    pub outbox: VecDeque<Output>,
    pub window: Window,
    /// The stations that have yet to send their end here.
    pub open_inputs: usize,
    pub phase: Phase,
    /// The stations that this one sends to.
    pub downstream: BTreeSet<StageId>,
    staffing: Staffing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Open,
    /// The last assignment, which finishes a writer, has been given out.
    Closing,
    /// Its end has been sent on. Anything that still arrives is dropped.
    Ended,
}

impl Station {
    pub fn new(stage: StageId, staffing: Staffing, stages: &[Stage]) -> Self {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![stage]);
        let is_inline = |stage: StageId| matches!(stages[stage].placement, Placement::Inline { .. });
        while let Some(stage) = unvisited.pop() {
            let readers = stages[stage].readers.iter().flatten();
            unvisited.extend(readers.filter(|&&reader| seen.insert(reader) && is_inline(reader)));
        }
        seen.retain(|&stage| !is_inline(stage));
        let threads = if stages[stage].takes_one_at_a_time() { 1 } else { staffing.level };
        Self {
            stage,
            queue: Queue::new(staffing.capacity, QUEUE_BYTES * threads.max(2)),
            outbox: VecDeque::new(),
            window: Window::new(staffing.ordered),
            // A source is its own input, until it runs dry.
            open_inputs: usize::from(matches!(stages[stage].action, Action::Pull(..))),
            phase: Phase::Open,
            downstream: seen,
            staffing,
        }
    }

    /// The one admission path: room downstream, a place under the level, room in the window, then
    /// a position in the order.
    pub fn admit(&mut self, stages: &[Stage]) -> Option<Assignment> {
        let (stage, level) = (&stages[self.stage], self.staffing.level);
        let most_bytes = if stage.takes_one_at_a_time() { WAITING_BYTES } else { WINDOW_BYTES * level.max(2) };
        let may_start = self.phase == Phase::Open
            && self.outbox.is_empty()
            && self.window.in_progress() < level
            && self.window.has_room(level.saturating_mul(8).max(LEAST_SLOTS), most_bytes);
        if !may_start {
            return None;
        }
        let share = |parcel: &Parcel| stages[parcel.to].pace.per_assignment();
        let (position, duty) = if let Some((position, parcel)) = self.window.admit_leftover(share) {
            (position, Duty::Work(vec![parcel]))
        } else {
            let duty = self.next_duty(stage)?;
            // A message that waits stays in memory for long; one that is computed on does not.
            let held = match &duty {
                Duty::Work(parcels) if stage.takes_one_at_a_time() => parcels[0].bytes,
                _ => 0,
            };
            (self.window.admit(held), duty)
        };
        let upstream = if let Duty::Work(parcels) = &duty { Some(parcels[0].home) } else { None };
        let executor = self.staffing.executor.or(upstream).expect("only I/O threads work without input");
        let home = match stage.action {
            Action::Pull(..) | Action::Write { .. } => {
                self.staffing.stands_for.or(upstream).unwrap_or(executor)
            }
            _ => executor,
        };
        Some(Assignment { ticket: Ticket { station: self.stage, position, executor, home }, duty })
    }

    fn next_duty(&mut self, stage: &Stage) -> Option<Duty> {
        let share = match stage.action {
            Action::Pull(..) => return (self.open_inputs > 0).then_some(Duty::Pull),
            Action::Write { .. } if self.is_drained() => {
                self.phase = Phase::Closing;
                return Some(Duty::Finish);
            }
            Action::Write { .. } => usize::MAX,
            _ if stage.takes_one_at_a_time() => 1,
            _ => stage.pace.per_assignment(),
        };
        (!self.queue.is_empty()).then(|| Duty::Work(self.queue.pop(share)))
    }

    /// Whether all input has arrived, and all that came of it has left.
    pub fn is_drained(&self) -> bool {
        self.open_inputs == 0 && self.queue.is_empty() && self.window.is_empty() && self.outbox.is_empty()
    }

    /// Sends the end on, behind whatever is in the outbox.
    pub fn end(&mut self) {
        if std::mem::replace(&mut self.phase, Phase::Ended) != Phase::Ended {
            self.queue.clear();
            self.window.clear();
            self.outbox.extend(self.downstream.iter().map(|&to| Output::End { to }));
        }
    }

    /// Ends now, and drops everything that it holds.
    pub fn abandon(&mut self) {
        self.outbox.retain(|output| matches!(output, Output::End { .. }));
        self.end();
    }
}
