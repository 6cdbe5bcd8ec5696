//! The source of what workflows have to tell a flow: results, unclaimed events or emitted events.
//!
//! An item stays stored until its message is done, so each is delivered at least once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::meta::basic_meta;
use flyball_component::state::RunState;
use flyball_component::{BuildContext, FlowInfo, Logger};
use flyball_engine::{
    Ack, Batch, JobError, MessageError, OperatorContext, Origin, Pull, Source, SourceProjection,
};
use flyball_json::{Object, Value};
use flyball_store::{Error, ErrorKind, InstanceSet};
use flyball_workflow::Problem;
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::host::Round;
use crate::registration::WorkflowRegistration;

const PAGE_SIZE: i64 = 4096;
/// The longest that a pull waits for a change before it says again that all is at rest.
const IDLE_TIMEOUT: Duration = Duration::from_millis(20);
/// At the end of a run, calls in flight have this long to answer. Those that do not are made again by the next.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// What a source reads.
#[derive(Clone)]
pub(super) enum Topic {
    /// The outputs and errors of the instances that one step has started.
    Results { channel: String, workflow: String },
    /// The events of one step that nobody has taken in time.
    Unclaimed { channel: String },
    /// The events that instances emit. `reader` names the bookmark.
    Emitted { reader: String, kind: Option<String> },
}

pub(super) struct WorkflowSource {
    registration: Arc<WorkflowRegistration>,
    topic: Topic,
    flow: Arc<FlowInfo>,
    run: Arc<RunState>,
    log: Logger,
    /// Makes `$meta.id` differ between steps.
    id_hash: u64,
    /// The position of the last batch.
    position: Option<i64>,
    /// Set if the last read has found nothing.
    empty_read: Option<EmptyRead>,
    /// For each batch from the oldest that is not done: its position, and whether it is done.
    open_batches: Arc<Mutex<BTreeMap<i64, bool>>>,
}

#[derive(Clone, Copy)]
struct EmptyRead {
    /// Reading again is useless until the host's count differs from this.
    change_count: u64,
    is_at_rest: bool,
}

/// The stored items of one batch.
struct Page {
    /// For emitted events the number of the last one, and for notices a count of batches.
    position: i64,
    /// The number and JSON of each.
    items: Vec<(i64, String)>,
}

struct ItemOrigin {
    items: Vec<(i64, Value)>,
    /// That of `items`, which every queue asks for.
    weight: usize,
    are_results: bool,
    id_hash: u64,
    time: Timestamp,
}

impl Topic {
    /// The page that follows the position `after`, if there is one.
    fn read(&self, round: &mut Round<'_>, after: Option<i64>) -> Result<Option<Page>, Error> {
        match self {
            Self::Results { channel, .. } | Self::Unclaimed { channel } => {
                round.subscribe(channel)?;
                if after.is_none() {
                    round.transaction.free_notices(channel)?;
                }
                let position = after.unwrap_or(0) + 1;
                let items = round.transaction.claim_notices(channel, position, PAGE_SIZE)?;
                Ok((!items.is_empty()).then_some(Page { position, items }))
            }
            Self::Emitted { reader, .. } => {
                let after = match after {
                    Some(after) => after,
                    None => round.transaction.reader_position(reader)?,
                };
                let events = round.transaction.events_after("", after, PAGE_SIZE)?;
                let Some(position) = events.last().map(|last| last.number) else { return Ok(None) };
                // Events from outside only move the reader on.
                let emitted = events.into_iter().filter(|event| event.emitter.is_some());
                Ok(Some(Page { position, items: emitted.map(|event| (event.number, event.body)).collect() }))
            }
        }
    }

    /// Stores that all batches up to `position` are done.
    fn acknowledge(&self, round: &Round<'_>, position: i64) -> Result<(), Error> {
        match self {
            Self::Results { channel, .. } | Self::Unclaimed { channel } => {
                round.transaction.remove_notices(channel, position)
            }
            Self::Emitted { reader, .. } => round.transaction.set_reader_position(reader, position),
        }
    }

    fn includes(&self, item: &Value) -> bool {
        let Self::Emitted { kind: Some(kind), .. } = self else { return true };
        item.field("type").and_then(Value::as_str) == Some(kind)
    }
}

impl WorkflowSource {
    pub fn new(topic: Topic, registration: Arc<WorkflowRegistration>, context: &BuildContext<'_>) -> Self {
        Self {
            registration,
            topic,
            flow: context.flow.info.clone(),
            run: context.flow.state.clone(),
            log: context.log(),
            id_hash: xxh3_64(context.step.as_bytes()),
            position: None,
            empty_read: None,
            open_batches: Arc::default(),
        }
    }

    fn next(&mut self) -> Result<Pull, Error> {
        if self.registration.is_beside_its_job() {
            return Ok(Pull::End);
        }
        let changes = self.registration.workflows.host()?.changes.clone();
        let seen = self.empty_read.map(|read| read.change_count);
        let timeout = if self.is_idle() { IDLE_TIMEOUT } else { Duration::ZERO };
        let change_count = changes.wait(seen, timeout);
        if seen != Some(change_count) {
            let (page, is_at_rest) = self.read()?;
            if let Some(page) = page {
                self.empty_read = None;
                return self.batch(page).map(Pull::Batch);
            }
            self.empty_read = Some(EmptyRead { change_count, is_at_rest });
        }
        if self.is_idle() {
            return Ok(Pull::Idle);
        }
        Ok(Pull::Asleep(Box::new(move |waker| changes.on_change(change_count, waker))))
    }

    /// Whether the flow could end, as far as this source is concerned.
    fn is_idle(&self) -> bool {
        !self.flow.facts().is_unbounded && self.empty_read.is_some_and(|read| read.is_at_rest)
    }

    /// The next page, and whether nothing more will happen without an event.
    fn read(&self) -> Result<(Option<Page>, bool), Error> {
        let topic = self.topic.clone();
        let after = self.position;
        let rest_check = self.registration.rest_check();
        self.registration.workflows.execute(move |round| {
            let page = topic.read(round, after)?;
            Ok((page, rest_check.is_at_rest(round)?))
        })
    }

    fn batch(&mut self, page: Page) -> Result<Batch, Error> {
        let mut items = Vec::with_capacity(page.items.len());
        for (number, json) in page.items {
            let item = json.parse::<Value>().map_err(|error| {
                Error::new(ErrorKind::Damaged, format_args!("a stored result cannot be read: {error}"))
            })?;
            if self.topic.includes(&item) {
                items.push((number, item));
            }
        }
        self.position = Some(page.position);
        let placeholders = std::iter::repeat_n(Value::Null, items.len());
        let are_results = matches!(self.topic, Topic::Results { .. });
        let weight = items.iter().map(|(_, item)| item.weight(1 << 20)).sum();
        let origin = ItemOrigin { items, weight, are_results, id_hash: self.id_hash, time: Timestamp::now() };
        Ok(Batch::new(Arc::new(origin), placeholders, self.ack(page.position)?))
    }

    fn ack(&self, position: i64) -> Result<Ack, Error> {
        // A run that fails loses what staged files hold, so with those nothing is acknowledged until the end.
        if self.flow.facts().stages_files() {
            return Ok(Ack::new(drop));
        }
        let commands = self.registration.workflows.host()?.commands.clone();
        let topic = self.topic.clone();
        let open_batches = self.open_batches.clone();
        open_batches.lock().insert(position, false);
        let acknowledge = move || {
            let mut open_batches = open_batches.lock();
            open_batches.insert(position, true);
            if let Some(reached) = remove_done_prefix(&mut open_batches) {
                commands.send(move |round| topic.acknowledge(round, reached));
            }
        };
        let run = self.run.clone();
        Ok(Ack::new(move |is_done| {
            if is_done {
                run.after_sync(acknowledge);
            }
        }))
    }

    fn finish(&self) -> Result<(), Error> {
        let began = Instant::now();
        let topic = self.topic.clone();
        let unacknowledged = self.position.filter(|_| self.flow.facts().stages_files());
        self.run.sync(&[]).map_err(|reason| Error::new(ErrorKind::Io, reason))?;
        // This also waits for the acknowledgements that have been sent.
        self.registration.workflows.execute(move |round| match unacknowledged {
            Some(position) => topic.acknowledge(round, position),
            None => Ok(()),
        })?;
        if let Topic::Results { workflow, .. } = &self.topic
            && !self.registration.is_on_server()
        {
            self.registration.drain(|| began.elapsed() > DRAIN_TIMEOUT)?;
            self.report_unfinished(workflow)?;
        }
        Ok(())
    }

    fn report_unfinished(&self, workflow: &str) -> Result<(), Error> {
        let workflows = &self.registration.workflows;
        let share = InstanceSet::Workflow(workflow.into());
        let count = workflows.execute(move |round| round.transaction.count_active(&share))?;
        if count == 0 {
            return Ok(());
        }
        let unfinished = format!("{count} of the instances of {workflow}");
        if !workflows.is_durable() {
            let message = format!("{unfinished} still waited, and are lost; `--state` keeps them");
            return Err(Error::new(ErrorKind::Other, message));
        }
        self.log.info(format_args!("{unfinished} still wait; the next run goes on with them"));
        Ok(())
    }
}

/// Removes the oldest batches as long as they are done, and returns the position of the last of those.
fn remove_done_prefix(batches: &mut BTreeMap<i64, bool>) -> Option<i64> {
    let mut reached = None;
    while let Some((&position, true)) = batches.first_key_value() {
        batches.remove(&position);
        reached = Some(position);
    }
    reached
}

impl Source for WorkflowSource {
    fn pull(&mut self, _projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        self.next().map_err(|error| JobError::Fatal(error.to_string()))
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.finish().map_err(|error| JobError::Fatal(error.to_string()))
    }
}

impl ItemOrigin {
    fn id(&self, record: u32) -> Value {
        self.items[record as usize].1.field("id").cloned().unwrap_or_default()
    }
}

impl Origin for ItemOrigin {
    fn meta(&self, record: u32) -> Object {
        let number = self.items[record as usize].0;
        let mut meta = basic_meta(self.id_hash, number as u64, self.time);
        if self.are_results {
            meta.insert("instance".into(), self.id(record));
        }
        meta
    }

    fn location(&self, record: u32) -> String {
        let kind = if self.are_results { "instance" } else { "event" };
        format!("{kind} `{}`", self.id(record).to_text())
    }

    fn decode(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            let item = &self.items[message.record() as usize].1;
            if !self.are_results {
                context.send(0, message.result(0, item.clone()));
            } else if let Some(fault) = item.field("error") {
                let problem = Problem::from_value(fault);
                let error = MessageError::new("workflow", problem.status(), &problem)
                    .with_meta("fault", problem.to_value());
                let instance = Object::from_iter([("id", self.id(message.record()))]);
                context.fail(&message.result(0, instance.into()), error);
            } else {
                context.send(0, message.result(0, item.field("output").cloned().unwrap_or_default()));
            }
        }
    }

    fn weight(&self) -> usize {
        self.weight
    }
}
