//! Decides what runs next. It owns no thread, clock or I/O: events go in and assignments come out.

mod intake;
mod queue;
mod station;
mod window;

pub(crate) use queue::Parcel;

use std::time::{Duration, Instant};

use flyball_json::Value;

use crate::stage::{Action, ExecutorId, MAX_GATHERED, Placement, Stage, StageId};
use crate::{JobError, MessageError};
use station::{Phase, Station};
use window::Position;

/// A piece of work that has been admitted.
pub(crate) struct Assignment {
    pub ticket: Ticket,
    pub duty: Duty,
}

impl Assignment {
    /// False for what an earlier assignment has left for the steps after it, which was admitted long ago.
    pub fn is_for_own_stage(&self) -> bool {
        !matches!(&self.duty, Duty::Work(parcels) if parcels[0].to != self.ticket.station)
    }
}

pub(crate) enum Duty {
    Pull,
    /// Never empty.
    Work(Vec<Parcel>),
    /// A keeper's time has come.
    Release,
    Finish,
}

/// An assignment's place, to be handed back with its outcome.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub station: StageId,
    position: Position,
    pub executor: ExecutorId,
    /// The [`Parcel::home`] of its output.
    pub home: ExecutorId,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub outputs: Vec<Output>,
    /// Work that is left for other assignments, in order.
    pub leftovers: Vec<Parcel>,
    /// For a source that was idle, the [`Scheduler::activity`] before it was asked.
    pub idle_since: Option<u64>,
}

/// What leaves a station. Signals keep their place among the messages.
pub(crate) enum Output {
    Parcel(Parcel),
    /// The sender has nothing more for this station.
    End {
        to: StageId,
    },
    /// The source has run dry.
    Dry,
    Halt(JobError),
}

impl Output {
    fn weight(&self) -> usize {
        if let Self::Parcel(parcel) = self { parcel.weight() } else { 0 }
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self { outputs: vec![output], ..Self::default() }
    }
}

pub(crate) struct Scheduler {
    /// In the order of their stages.
    stations: Vec<Station>,
    halted: Option<(StageId, JobError)>,
    /// Set when the job is told to stop.
    stop: Option<Stop>,
    /// The results of a unit.
    gathered: Vec<Value>,
    gathered_bytes: usize,
    /// How many assignments have done something.
    pub activity: u64,
    pub intake: intake::Intake,
    /// Whether a message that had entered was dropped because the job was told to stop.
    pub has_dropped: bool,
}

/// What it means for a job if it is told to stop before it has dealt with all of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// That is how it was meant to end, so its writers commit.
    Normal,
    /// It has failed.
    Early,
}

impl Scheduler {
    pub fn new(stages: &[Stage]) -> Self {
        let stations = stages.iter().enumerate().filter_map(|(id, stage)| match stage.placement {
            Placement::Queued(staffing) => Some(Station::new(id, staffing, stages)),
            Placement::Inline { .. } => None,
        });
        let mut scheduler = Self {
            stations: stations.collect(),
            halted: None,
            stop: None,
            gathered: Vec::new(),
            gathered_bytes: 0,
            activity: 0,
            intake: Default::default(),
            has_dropped: false,
        };
        let links: Vec<_> =
            scheduler.stations.iter().flat_map(|station| station.downstream.clone()).collect();
        links.into_iter().for_each(|to| scheduler.station(to).open_inputs += 1);
        scheduler
    }

    /// Gives a unit its only input.
    pub fn feed(&mut self, parcel: Parcel) {
        self.stations[0].queue.push(parcel);
    }

    pub fn take_gathered(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.gathered)
    }

    fn gather(&mut self, Parcel { to, batch, bytes, .. }: Parcel, stages: &[Stage]) {
        self.gathered_bytes += bytes;
        self.gathered.extend(batch.messages.iter().map(|message| message.value().clone()));
        batch.settle();
        if self.gathered_bytes > MAX_GATHERED {
            let (step, failure) = (stages[to].step.name.clone(), MessageError::too_much_gathered().into());
            self.halt(to, JobError::Unhandled { place: String::new(), step, failure }, stages);
        }
    }

    /// Whether a message that has waited for its locks is to be dropped, because the job has since stopped.
    pub fn sheds(&mut self, station: StageId) -> bool {
        let station = self.station(station);
        let sheds = station.is_shedding || station.phase == Phase::Ended;
        if sheds {
            self.note_loss();
        }
        sheds
    }

    pub fn finish(&mut self, ticket: &Ticket, mut outcome: Outcome, stages: &[Stage]) {
        let would_repeat =
            matches!(stages[ticket.station].action, Action::Wait(_)) && !outcome.leftovers.is_empty();
        if would_repeat && self.stop.is_some() {
            outcome.leftovers.clear();
            self.note_loss();
        }
        let station = self.station(ticket.station);
        station.window.finish(&ticket.position, outcome.outputs, outcome.leftovers, &mut station.outbox);
        (station.idle_since, station.is_pulling) = (outcome.idle_since, false);
        self.activity += u64::from(outcome.idle_since.is_none());
        if outcome.idle_since.is_some() && !self.intake.is_closed() {
            self.end_if_idle(stages);
        }
    }

    /// Ends the sources if nothing has happened since each was last idle, and nothing is in progress.
    fn end_if_idle(&mut self, stages: &[Stage]) {
        let is_source = |station: &Station| matches!(stages[station.stage].action, Action::Pull(..));
        let is_still = |station: &Station| {
            let is_idle = station.idle_since == Some(self.activity) || station.phase == Phase::Ended;
            station.outbox.is_empty()
                && if is_source(station) {
                    is_idle
                } else {
                    station.queue.is_empty() && station.window.is_empty()
                }
        };
        if self.stations.iter().all(is_still) {
            self.stations.iter_mut().filter(|station| is_source(station)).for_each(Station::end);
        }
    }

    /// Tells `backlog` of each stage for which it has changed whether work waits that only its level holds back.
    pub fn observe(&mut self, stages: &[Stage], now: Instant, backlog: impl Fn(&Stage, bool)) {
        for station in &mut self.stations {
            let stage = &stages[station.stage];
            station.observe(stage, now).into_iter().for_each(|waiting| backlog(stage, waiting));
        }
    }

    /// Each queued stage, how long the flow has had to wait for it, and how many messages do now.
    pub fn loads(&self) -> impl Iterator<Item = (StageId, Duration, usize)> {
        self.stations.iter().map(|station| (station.stage, station.held_up, station.queue.len()))
    }

    /// Moves all that can move, and gives out all that can start.
    pub fn advance(&mut self, stages: &[Stage]) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        let mut moved = !self.intake.is_frozen;
        while std::mem::take(&mut moved) {
            // Downstream first: finishing old messages comes before starting new ones.
            for index in (0..self.stations.len()).rev() {
                moved |= self.empty_outbox(index, stages);
                let may_start =
                    !stages[self.stations[index].stage].is_shared_source || self.backlog(stages).is_none();
                let station = &mut self.stations[index];
                let may_start = may_start || station.window.has_leftovers();
                assignments.extend(std::iter::from_fn(|| station.admit(stages)).take(if may_start {
                    usize::MAX
                } else {
                    0
                }));
                if station.phase != Phase::Ended && station.is_drained() {
                    station.end();
                    moved = true;
                }
            }
        }
        assignments
    }

    fn empty_outbox(&mut self, index: usize, stages: &[Stage]) -> bool {
        let mut moved = false;
        while let Some(output) = self.stations[index].outbox.pop_front() {
            match output {
                Output::Parcel(parcel) if matches!(stages[parcel.to].action, Action::Gather) => {
                    self.gather(parcel, stages);
                }
                Output::Parcel(parcel) => {
                    if self.station(parcel.to).is_shedding {
                        self.note_loss();
                        moved = true;
                        continue;
                    }
                    let receiver = self.station(parcel.to);
                    let full = receiver.queue.is_full();
                    let rest = match receiver.phase {
                        Phase::Ended => None,
                        _ if full => Some(parcel),
                        _ => receiver.queue.push(parcel),
                    };
                    if let Some(rest) = rest {
                        self.stations[index].outbox.push_front(Output::Parcel(rest));
                        return moved || !full;
                    }
                }
                Output::End { to } => self.station(to).open_inputs -= 1,
                Output::Dry => self.stations[index].open_inputs = 0,
                Output::Halt(halt) => self.halt(self.stations[index].stage, halt, stages),
            }
            moved = true;
        }
        moved
    }

    /// Stops the job at `at`. Messages that were ahead of the halt still reach their writers, unless
    /// they would have to wait for it.
    fn halt(&mut self, at: StageId, halt: JobError, stages: &[Stage]) {
        // A halt further down concerns an earlier message, so every model reports the same one.
        let replaces =
            |&(known, _): &(StageId, JobError)| at > known && !matches!(halt, JobError::OutputClosed);
        if self.halted.as_ref().is_none_or(replaces) {
            self.halted = Some((at, halt));
        }
        for station in &mut self.stations {
            let abandoned = match stages[station.stage].action {
                Action::Pull(..) | Action::Wait(_) => true,
                Action::Write { .. } => station.stage == at,
                _ => station.stage <= at,
            };
            if abandoned {
                station.abandon();
            }
        }
    }

    /// Ends the sources, and lets what is in progress or cannot be had again go through.
    pub fn stop_intake(&mut self, stop: Stop, stages: &[Stage]) {
        self.stop = Some(stop);
        let (mut has_unread, mut has_shed) = (false, false);
        for station in &mut self.stations {
            match stages[station.stage].action {
                Action::Pull(..) => {
                    has_unread |= std::mem::take(&mut station.open_inputs) > 0;
                    // One that has a batch on its way in ends behind that.
                    if station.is_pulling {
                        station.end();
                    }
                }
                Action::Decode | Action::Wait(_) if stages[station.stage].may_shed => {
                    has_shed |= !station.queue.is_empty();
                    station.queue.clear();
                    station.is_shedding = true;
                }
                _ => {}
            }
        }
        if has_shed {
            self.note_loss();
        } else if has_unread && stop == Stop::Early {
            self.halted.get_or_insert((0, JobError::Cancelled));
        }
    }

    fn note_loss(&mut self) {
        self.has_dropped = true;
        if self.stop == Some(Stop::Early) {
            self.halted.get_or_insert((0, JobError::Cancelled));
        }
    }

    /// Drops everything, unless the job is over.
    pub fn abandon(&mut self, halt: JobError) {
        if !self.is_over() {
            self.halted.get_or_insert((StageId::MAX, halt));
            self.stations.iter_mut().for_each(Station::abandon);
        }
    }

    pub fn is_over(&self) -> bool {
        self.stations.iter().all(|station| station.phase == Phase::Ended)
    }

    pub fn halted(&self) -> Option<JobError> {
        self.halted.as_ref().map(|(_, halt)| halt.clone())
    }

    fn station(&mut self, stage: StageId) -> &mut Station {
        let index = self.stations.binary_search_by_key(&stage, |station| station.stage);
        &mut self.stations[index.expect("output only goes to queued stages")]
    }
}
