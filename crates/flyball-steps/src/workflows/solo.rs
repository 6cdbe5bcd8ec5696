//! One instance, run for the command line.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use flyball_json::Value;
use flyball_store::{Error, Family, Share, StoredEvent};
use flyball_workflow::{Event, Problem, Time};

use super::emitted::EmittedFile;
use super::tenancy::Holding;
use super::turn::result_of;
use super::{Round, Sending, Start, WorkflowFile, WorkflowRegistration, Workflows, now};
use crate::formats::Format;
use crate::{Level, Log, Records};

const PAGE: i64 = 4096;
const POLL: Duration = Duration::from_millis(10);
/// A branch whose wait ends this soon counts as one that can run. Otherwise the machine's load would decide whether
/// it or the next event comes first.
const ABOUT_TO_WAKE: Time = 20_000;

/// An instance that this process has the sole right to run.
pub struct SingleInstanceRun {
    tenancy: Arc<WorkflowRegistration>,
    family: Family,
    /// Whether an earlier run has started it.
    pub is_resumed: bool,
}

/// The files of a run.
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

/// An event that has been read, and the end of the short waits that it lets go first.
type Next = (Event, Option<Time>);

/// How things stand at the start of a round.
struct View {
    emitted: Vec<StoredEvent>,
    result: Option<Result<Value, Problem>>,
    is_at_rest: bool,
    /// The event that was offered, if it has to wait.
    held_back: Option<Next>,
    has_signalled: bool,
}

impl SingleInstanceRun {
    /// Starts the instance `id`, unless it is in the state already. It is refused if another process runs it.
    pub fn begin(
        workflows: &Workflows,
        file: Arc<WorkflowFile>,
        id: &str,
        input: Value,
    ) -> Result<Self, Error> {
        let tenancy = WorkflowRegistration::new(workflows.clone(), false);
        let (lease, holding, id) =
            (workflows.lease(&file.name, Some(id))?, tenancy.holding(), id.to_string());
        let (family, is_resumed) = workflows.ask(move |round| {
            let is_resumed = round.find(&file.name, &id)?.is_some();
            if !is_resumed {
                round.start(&file, None, vec![Start { id: id.clone(), input, events: Vec::new() }])?;
            }
            let family = round.find(&file.name, &id)?.expect("it has been started").number;
            let share = Share::Family(family);
            if is_resumed {
                round.entries.recover(&share)?;
            }
            holding.take(round, share, lease);
            Ok((family, is_resumed))
        })?;
        Ok(Self { tenancy, family, is_resumed })
    }

    /// Runs it until it has ended and the workflows that it has started are at rest, or until `must_stop`.
    pub fn run(
        &self,
        files: SingleInstanceFiles,
        must_stop: impl Fn() -> bool,
    ) -> Result<SingleInstanceEnd, Error> {
        let (workflows, family) = (&self.tenancy.workflows, self.family);
        // With state and no file of events, `flyball signal` is where they come from.
        let awaits_signals = files.events.is_none() && workflows.0.store.is_some();
        let mut events = files.events.map(|path| read_events(path, workflows.0.log.clone()));
        let mut emitted = files.emitted.map(|(path, file)| EmittedFile::new(path, file, self.is_resumed));
        let (mut written, mut next, mut known) = (None, None, None);
        loop {
            if must_stop() {
                self.tenancy.drain(&must_stop)?;
                return Ok(SingleInstanceEnd::Stopped);
            }
            let was_waiting = next.is_some() || events.is_none();
            match events.as_ref().filter(|_| next.is_none()).map(Receiver::try_recv) {
                Some(Ok(event)) => next = Some((event?, None)),
                Some(Err(TryRecvError::Disconnected)) => events = None,
                _ => {}
            }
            let has_more = !was_waiting && (next.is_some() || events.is_none());
            let news = workflows.link()?.news.after(known.filter(|_| !has_more), POLL);
            if known.replace(news) == Some(news) && !has_more {
                continue;
            }
            let (holding, offered, done, wants_emitted) =
                (self.tenancy.holding(), next.take(), written.take(), emitted.is_some());
            let view = workflows
                .ask(move |round| look(round, family, &holding, offered, wants_emitted.then_some(done)))?;
            if let Some((file, last)) = emitted.as_mut().zip(view.emitted.last()) {
                file.append(&view.emitted)
                    .map_err(|error| format!("{}: cannot be written: {error}", file.path.display()))?;
                (written, known) = (Some(last.number), None);
            }
            next = view.held_back;
            match view.result {
                _ if written.is_some() || view.has_signalled => known = None,
                Some(result) if result.is_err() || view.is_at_rest => {
                    return Ok(SingleInstanceEnd::Ended(result));
                }
                None if view.is_at_rest && events.is_none() && !awaits_signals => {
                    return self.waits().map(SingleInstanceEnd::Stuck);
                }
                _ => {}
            }
        }
    }

    fn waits(&self) -> Result<Vec<Value>, Error> {
        let family = self.family;
        self.tenancy.workflows.ask(move |round| {
            let (mut left, mut waits) = (Vec::from_iter(round.entries.instance(family)?), Vec::new());
            while let Some(record) = left.pop() {
                waits.extend(round.waits(&record)?.into_iter().filter(|wait| wait.field("event").is_some()));
                left.extend(round.entries.children(record.number)?);
            }
            Ok(waits)
        })
    }
}

/// `written` is there if emitted events are wanted, and has the number of the last one that has just been written.
fn look(
    round: &mut Round<'_>,
    family: Family,
    holding: &Holding,
    offered: Option<Next>,
    written: Option<Option<i64>>,
) -> Result<View, Error> {
    let reader = format!("emitted by {family}");
    written.flatten().map_or(Ok(()), |last| round.entries.set_bookmark(&reader, last))?;
    let emitted = written.map_or(Ok(Vec::new()), |_| {
        round.entries.emitted_by(family, round.entries.bookmark(&reader)?, PAGE)
    })?;
    let record = round.entries.instance(family)?.expect("instances are never removed");
    let mut view = View {
        emitted,
        result: result_of(&record),
        is_at_rest: holding.is_at_rest(round)?,
        held_back: None,
        has_signalled: false,
    };
    if let Some((event, horizon)) = offered.filter(|_| view.result.is_none()) {
        let due = round.entries.due(&Share::Family(family), false, 1)?.first().map(|&(_, due)| due);
        let horizon = horizon.unwrap_or(now() + ABOUT_TO_WAKE);
        let is_about_to_wake = due.is_some_and(|due| due <= horizon) && {
            let restored = round.restore(&record)?.ok();
            let wake = restored
                .and_then(|(instance, library)| instance.next_unraced_wake(library.get(&record.fixed.file)?));
            wake.is_some_and(|wake| wake <= horizon)
        };
        if due.is_some_and(|due| due <= now()) || !round.answered.is_empty() || is_about_to_wake {
            view.held_back = Some((event, is_about_to_wake.then_some(horizon)));
        } else {
            round.signal(&event, &Sending { audience: Some(family), ..Sending::default() })?;
            view.has_signalled = true;
        }
    }
    Ok(view)
}

/// A malformed event is named and left out. The channel closes at the end of the file.
fn read_events(path: PathBuf, log: Arc<dyn Log>) -> Receiver<Result<Event, String>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let records = Records {
            path: &path,
            is_json: true,
            delimiter: None,
            encoding: None,
            skip_rows: None,
            log: log.clone(),
        };
        let read = records.each_in(Format::Jsonl, |record, place| {
            match record.map_err(|reason| format!("is {reason}")).and_then(Event::new) {
                Ok(event) => sender.send(Ok(event)).map_err(|_| String::new()),
                Err(reason) => {
                    log.write(
                        Level::Warn,
                        "events",
                        &format!("{}: rejected, because the event {reason}", place()),
                    );
                    Ok(())
                }
            }
        });
        read.err().map(|reason| sender.send(Err(reason)))
    });
    receiver
}
