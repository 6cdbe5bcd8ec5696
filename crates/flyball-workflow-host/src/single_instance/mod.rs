//! One instance, run for the command line.
//!
//! The events of its file are delivered one at a time, each once the instance has done all that it can do without it.

mod emitted_file;
mod events_file;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::TryRecvError;
use std::time::Duration;

use flyball_json::Value;
use flyball_store::{Error, InstanceRow, InstanceSet, RootId, StoredEvent};
use flyball_workflow::{Event, Instance, Problem, Time};

use crate::file::WorkflowFile;
use crate::host::{EventOptions, Owner, Round, StartRequest, result_of};
use crate::registration::WorkflowRegistration;
use crate::time::now;
use crate::workflows::Workflows;
use emitted_file::EmittedFile;

const PAGE_SIZE: i64 = 4096;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A branch whose wait ends this soon counts as one that can run. Otherwise the machine's load would decide whether
/// it or the next event comes first.
const SHORT_WAIT: Time = 20_000;

/// An instance that this process has the sole right to run.
pub struct SingleInstanceRun {
    registration: WorkflowRegistration,
    family: RootId,
    /// Whether an earlier run has started it.
    pub is_resumed: bool,
}

/// The files of a run.
#[derive(Default)]
pub struct SingleInstanceFiles {
    /// CloudEvents as JSON Lines, for this instance alone.
    pub events: Option<PathBuf>,
    /// Gets the events that it emits. It must be open for appending.
    pub emitted: Option<(PathBuf, File)>,
}

/// Why a run has ended.
pub enum SingleInstanceEnd {
    /// The instance has, with this output or this error.
    Ended(Result<Value, Problem>),
    /// It waits for these events, and no more will come.
    Stuck(Vec<Value>),
    /// The run was told to stop.
    Stopped,
}

/// An event that has been read but not delivered.
#[derive(Clone)]
struct PendingEvent {
    event: Event,
    /// It lets the waits go first that end by this time.
    horizon: Option<Time>,
}

/// What a run asks of one round.
struct Poll {
    family: RootId,
    owner: Owner,
    event: Option<PendingEvent>,
    wants_emitted: bool,
    /// The number of the last emitted event that has been written since the last poll.
    written_up_to: Option<i64>,
}

/// How things stand at the start of that round.
struct Snapshot {
    emitted: Vec<StoredEvent>,
    result: Option<Result<Value, Problem>>,
    is_at_rest: bool,
    /// The poll's event, if it has to wait.
    undelivered: Option<PendingEvent>,
    has_delivered: bool,
}

impl SingleInstanceRun {
    /// Starts the instance `id`, unless it is in the state already. It is refused if another process runs it.
    pub fn begin(
        workflows: &Workflows,
        file: Arc<WorkflowFile>,
        id: &str,
        input: Value,
    ) -> Result<Self, Error> {
        let registration = WorkflowRegistration::new(workflows.clone(), false);
        let lease = workflows.lease(file.name(), Some(id))?;
        let owner = registration.owner.clone();
        let id = id.to_string();
        let (family, is_resumed) = workflows.execute(move |round| {
            let is_resumed = round.find(file.name(), &id)?.is_some();
            if !is_resumed {
                round.start(&file, None, vec![StartRequest::new(id.clone(), input.clone())])?;
            }
            let family = round.find(file.name(), &id)?.expect("it has been started").number;
            let share = InstanceSet::RootId(family);
            if is_resumed {
                round.transaction.recover(&share)?;
            }
            round.assign(&owner, share, lease.clone());
            Ok((family, is_resumed))
        })?;
        Ok(Self { registration, family, is_resumed })
    }

    /// Runs it until it has ended and the workflows that it has started are at rest, or until `must_stop`.
    pub fn run(
        &self,
        files: SingleInstanceFiles,
        must_stop: impl Fn() -> bool,
    ) -> Result<SingleInstanceEnd, Error> {
        let workflows = &self.registration.workflows;
        // With state and no file of events, `flyball signal` is where they come from.
        let awaits_signals = files.events.is_none() && workflows.is_durable();
        let mut events = files.events.map(|path| events_file::read(path, workflows.log().clone()));
        let mut emitted = files.emitted.map(|(path, file)| EmittedFile::new(path, file, self.is_resumed));
        let mut pending = None;
        let mut written_up_to = None;
        // None has the next poll made without waiting for a change.
        let mut seen_changes = None;
        loop {
            if must_stop() {
                self.registration.drain(&must_stop)?;
                return Ok(SingleInstanceEnd::Stopped);
            }
            if pending.is_none()
                && let Some(receiver) = &events
            {
                match receiver.try_recv() {
                    Ok(event) => {
                        pending = Some(PendingEvent { event: event?, horizon: None });
                        seen_changes = None;
                    }
                    Err(TryRecvError::Disconnected) => {
                        events = None;
                        seen_changes = None;
                    }
                    Err(TryRecvError::Empty) => {}
                }
            }
            let changes = Some(workflows.host()?.changes.wait(seen_changes, POLL_INTERVAL));
            if changes == seen_changes {
                continue;
            }
            seen_changes = changes;

            let poll = Poll {
                family: self.family,
                owner: self.registration.owner.clone(),
                event: pending.take(),
                wants_emitted: emitted.is_some(),
                written_up_to: written_up_to.take(),
            };
            let snapshot = workflows.execute(move |round| poll.run(round))?;
            pending = snapshot.undelivered;
            if let Some(file) = &mut emitted
                && let Some(last) = snapshot.emitted.last()
            {
                file.append(&snapshot.emitted)?;
                written_up_to = Some(last.number);
            }
            if written_up_to.is_some() || snapshot.has_delivered {
                seen_changes = None;
                continue;
            }
            match snapshot.result {
                Some(result) if result.is_err() || snapshot.is_at_rest => {
                    return Ok(SingleInstanceEnd::Ended(result));
                }
                None if snapshot.is_at_rest && events.is_none() && !awaits_signals => {
                    return self.awaited_events().map(SingleInstanceEnd::Stuck);
                }
                _ => {}
            }
        }
    }

    /// The waits for events of the instance and its descendants.
    fn awaited_events(&self) -> Result<Vec<Value>, Error> {
        let family = self.family;
        self.registration.workflows.execute(move |round| {
            let mut unvisited = Vec::from_iter(round.transaction.instance(family)?);
            let mut waits = Vec::new();
            while let Some(record) = unvisited.pop() {
                waits.extend(round.waits(&record)?.into_iter().filter(|wait| wait.field("event").is_some()));
                unvisited.extend(round.transaction.children(record.number)?);
            }
            Ok(waits)
        })
    }
}

impl Poll {
    fn run(&self, round: &mut Round<'_>) -> Result<Snapshot, Error> {
        let emitted = self.unwritten_events(round)?;
        let record = round.transaction.instance(self.family)?.expect("instances are never removed");
        let mut snapshot = Snapshot {
            emitted,
            result: result_of(&record),
            is_at_rest: round.is_at_rest(&self.owner)?,
            undelivered: None,
            has_delivered: false,
        };
        if snapshot.result.is_none()
            && let Some(event) = self.event.clone()
        {
            snapshot.undelivered = try_deliver(round, &record, event)?;
            snapshot.has_delivered = snapshot.undelivered.is_none();
        }
        Ok(snapshot)
    }

    fn unwritten_events(&self, round: &Round<'_>) -> Result<Vec<StoredEvent>, Error> {
        if !self.wants_emitted {
            return Ok(Vec::new());
        }
        let reader = format!("emitted by {}", self.family);
        if let Some(last) = self.written_up_to {
            round.transaction.set_reader_position(&reader, last)?;
        }
        round.transaction.emitted_by(self.family, round.transaction.reader_position(&reader)?, PAGE_SIZE)
    }
}

/// Gives the event back if the instance in `root` or one of its descendants has something else to do first.
fn try_deliver(
    round: &mut Round<'_>,
    root: &InstanceRow,
    pending: PendingEvent,
) -> Result<Option<PendingEvent>, Error> {
    let family = root.number;
    let due = round.transaction.due(&InstanceSet::RootId(family), false, 1)?.first().map(|&(_, due)| due);
    let horizon = pending.horizon.unwrap_or(now() + SHORT_WAIT);
    let is_about_to_wake = due.is_some_and(|due| due <= horizon) && wakes_by(round, root, horizon)?;
    if is_about_to_wake || due.is_some_and(|due| due <= now()) || round.has_answers() {
        return Ok(Some(PendingEvent { horizon: is_about_to_wake.then_some(horizon), ..pending }));
    }
    round.signal(&pending.event, &EventOptions { audience: Some(family), ..EventOptions::default() })?;
    Ok(None)
}

/// Whether a wait that races no event ends by `time`.
fn wakes_by(round: &mut Round<'_>, record: &InstanceRow, time: Time) -> Result<bool, Error> {
    let wake = round.inspect(record, Instance::next_unraced_wake)?.flatten();
    Ok(wake.is_some_and(|wake| wake <= time))
}
