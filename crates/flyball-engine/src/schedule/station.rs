use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::queue::Queue;
use super::window::Window;
use super::{Assignment, Duty, Output, Parcel, Ticket};
use crate::stage::{Action, ExecutorId, Staffing, Stage, StageId, called_by};

/// What a queue may weigh for each thread that computes on it, and at least twice this.
const QUEUE_BYTES: usize = 512 << 10;
/// What early results may weigh for each thread that computes.
const WINDOW_BYTES: usize = 2 << 20;
/// What the messages in a waiting step may weigh, early results included.
const WAITING_BYTES: usize = 24 << 20;
const LEAST_SLOTS: usize = 1024;
/// The most results that may wait for an earlier one.
const MAX_EARLY: usize = 32_768;

/// A queued stage, together with the inline stages that it calls.
pub(super) struct Station {
    pub stage: StageId,
    pub queue: Queue,
    /// Released output that waits for room downstream.
    pub outbox: VecDeque<Output>,
    pub idle_since: Option<u64>,
    /// Whether it is a source that has been asked, and whose answer has not come in yet.
    pub is_pulling: bool,
    pub is_due: bool,
    pub window: Window,
    /// The stations that have yet to send their end here.
    pub open_inputs: usize,
    pub phase: Phase,
    /// The stations that this one sends to.
    pub downstream: BTreeSet<StageId>,
    /// Whether it drops all input, because the job has been told to stop.
    pub is_shedding: bool,
    /// How long the flow has had to wait for this station, and since when it has if it does now.
    pub held_up: Duration,
    holding_up_since: Option<Instant>,
    has_backlog: bool,
    staffing: Staffing,
    /// Stands in when there is work without input. At first it is the thread of the first source.
    last_upstream: ExecutorId,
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
        let called = called_by(stage, stages);
        let readers = called.iter().flat_map(|&caller| stages[caller].readers.iter().flatten().copied());
        let threads = if stages[stage].takes_one_at_a_time() { 1 } else { stages[stage].level.get() };
        let appetite = if let Action::Write { appetite, .. } = stages[stage].action { appetite } else { 0 };
        Self {
            stage,
            queue: Queue::new(staffing.capacity, appetite.max(QUEUE_BYTES * threads.max(2))),
            outbox: VecDeque::new(),
            idle_since: None,
            is_pulling: false,
            is_due: false,
            window: Window::new(staffing.ordered),
            // A source is its own input, until it runs dry.
            open_inputs: usize::from(matches!(stages[stage].action, Action::Pull(..))),
            phase: Phase::Open,
            downstream: readers.filter(|reader| !called.contains(reader)).collect(),
            is_shedding: false,
            held_up: Duration::ZERO,
            holding_up_since: None,
            has_backlog: false,
            staffing,
            last_upstream: 0,
        }
    }

    /// The one admission path: room downstream, a place under the level, room in the window, then
    /// a position in the order. A stage with locks gets its place later, together with them.
    pub fn admit(&mut self, stages: &[Stage]) -> Option<Assignment> {
        let stage = &stages[self.stage];
        if !self.has_room(stage) || (self.window.in_progress() >= stage.level.get() && !stage.looks_ahead()) {
            return None;
        }
        let share = |parcel: &Parcel| {
            let stage = &stages[parcel.to];
            if stage.takes_one_at_a_time() { 1 } else { stage.pace.per_assignment() }
        };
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
        self.last_upstream = upstream.unwrap_or(self.last_upstream);
        let executor = self.staffing.executor.unwrap_or(self.last_upstream);
        let home = match stage.action {
            Action::Pull(..) | Action::Write { .. } => {
                self.staffing.stands_for.or(upstream).unwrap_or(executor)
            }
            _ => executor,
        };
        Some(Assignment { ticket: Ticket { station: self.stage, position, executor, home }, duty })
    }

    fn has_room(&self, stage: &Stage) -> bool {
        let level = stage.level.get();
        let (slots_per_place, most_bytes) =
            if stage.takes_one_at_a_time() { (32, WAITING_BYTES) } else { (8, WINDOW_BYTES * level.max(2)) };
        let most_slots =
            level.saturating_mul(slots_per_place).clamp(LEAST_SLOTS, level.saturating_add(MAX_EARLY));
        self.phase == Phase::Open && self.outbox.is_empty() && self.window.has_room(most_slots, most_bytes)
    }

    /// Takes note of what holds the station back, once all that can start has. If it has changed whether
    /// only the level does, gives the new answer.
    pub fn observe(&mut self, stage: &Stage, now: Instant) -> Option<bool> {
        let has_input = !self.queue.is_empty()
            || self.window.has_leftovers()
            || (stage.looks_ahead() && self.window.in_progress() > 1);
        let is_reading = matches!(stage.action, Action::Pull(..)) && self.window.in_progress() > 0;
        let holds_up = (has_input || is_reading) && self.outbox.is_empty() && stage.is_counted;
        let since = std::mem::replace(&mut self.holding_up_since, holds_up.then_some(now));
        self.held_up += since.map_or(Duration::ZERO, |since| now - since);
        let has_backlog = has_input && stage.places.is_none() && self.has_room(stage);
        (std::mem::replace(&mut self.has_backlog, has_backlog) != has_backlog).then_some(has_backlog)
    }

    fn next_duty(&mut self, stage: &Stage) -> Option<Duty> {
        let share = match stage.action {
            Action::Pull(..) => {
                self.is_pulling = self.open_inputs > 0;
                return self.is_pulling.then_some(Duty::Pull);
            }
            Action::Write { is_inner: false, .. } | Action::Keep { is_inner: false, .. }
                if self.is_drained() =>
            {
                self.phase = Phase::Closing;
                return Some(Duty::Finish);
            }
            Action::Keep { .. } if std::mem::take(&mut self.is_due) => return Some(Duty::Release),
            _ if stage.takes_one_at_a_time() => 1,
            Action::Write { .. } | Action::Keep { .. } => usize::MAX,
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
