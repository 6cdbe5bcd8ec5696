//! The source of what workflows have to tell a flow. Each item stays stored until its message is done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{
    Ack, Batch, JobError, MessageError, OperatorContext, Origin, Pull, Source, SourceProjection,
};
use flyball_json::{Object, Value};
use flyball_store::Error;
use flyball_workflow::Problem;
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Round, WorkflowRegistration};
use crate::context::Context;
use crate::input::basic_meta;
use crate::output::Outputs;
use crate::{Level, Log};

const PAGE: i64 = 4096;
/// The longest that a pull waits for news before it says again that all is at rest.
const PATIENCE_AT_REST: Duration = Duration::from_millis(20);
/// At the end of a run, calls in flight have this long to answer. Those that do not are made again by the next.
const LONGEST_DRAIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) enum Topic {
    /// On this channel, of the workflow with this name.
    Endings {
        channel: String,
        workflow: String,
    },
    Unclaimed {
        channel: String,
    },
    Emitted {
        reader: String,
        kind: Option<String>,
    },
}

pub(crate) struct Feed {
    tenancy: Arc<WorkflowRegistration>,
    topic: Topic,
    step: String,
    outputs: Arc<Outputs>,
    log: Arc<dyn Log>,
    /// The position of the last batch.
    last: Option<i64>,
    /// The count of news at which there was nothing, and whether all was at rest.
    lull: Option<(u64, bool)>,
    /// For each batch from the oldest that is not done: its position, and whether it is.
    batches: Arc<Mutex<BTreeMap<i64, bool>>>,
}

struct Items {
    items: Vec<(i64, Value)>,
    are_endings: bool,
    seed: u64,
    time: Timestamp,
}

impl Topic {
    /// `after` is the position of the last batch: its last event's number, or for notices a count of batches.
    fn read(&self, round: &mut Round<'_>, after: Option<i64>) -> Result<Vec<(i64, String)>, Error> {
        match self {
            Self::Endings { channel, .. } | Self::Unclaimed { channel } => {
                if round.host.channels.insert(channel.clone()) {
                    round.entries.recover_notices(channel)?;
                }
                if after.is_none() {
                    round.entries.free_notices(channel)?;
                }
                round.entries.claim_notices(channel, after.unwrap_or(0) + 1, PAGE)
            }
            Self::Emitted { reader, .. } => {
                let events = round.entries.events_after(
                    "",
                    after.map_or_else(|| round.entries.bookmark(reader), Ok)?,
                    PAGE,
                )?;
                // The others only move the reader on.
                Ok(events
                    .into_iter()
                    .map(|event| (event.number, event.emitter.map(|_| event.body).unwrap_or_default()))
                    .collect())
            }
        }
    }

    fn settle(&self, round: &Round<'_>, last: i64) -> Result<(), Error> {
        match self {
            Self::Endings { channel, .. } | Self::Unclaimed { channel } => {
                round.entries.remove_notices(channel, last)
            }
            Self::Emitted { reader, .. } => round.entries.set_bookmark(reader, last),
        }
    }

    fn wants(&self, item: &Value) -> bool {
        let Self::Emitted { kind: Some(kind), .. } = self else { return true };
        item.field("type").and_then(Value::as_str) == Some(kind)
    }
}

impl Feed {
    pub fn new(topic: Topic, context: &Context) -> Self {
        let (tenancy, outputs, log) = (context.tenancy.clone(), context.outputs.clone(), context.log.clone());
        Self {
            tenancy,
            topic,
            step: context.step.clone(),
            outputs,
            log,
            last: None,
            lull: None,
            batches: Arc::default(),
        }
    }

    fn next(&mut self) -> Result<Pull, Error> {
        if self.tenancy.is_deaf() {
            return Ok(Pull::End);
        }
        let may_end = !self.outputs.is_endless();
        let patience =
            if may_end && matches!(self.lull, Some((_, true))) { PATIENCE_AT_REST } else { Duration::ZERO };
        let news = self.tenancy.workflows.link()?.news.after(self.lull.map(|(news, _)| news), patience);
        if self.lull.is_none_or(|(known, _)| known != news) {
            let (topic, after, holding) = (self.topic.clone(), self.last, self.tenancy.holding());
            let (found, is_at_rest) = self
                .tenancy
                .workflows
                .ask(move |round| Ok((topic.read(round, after)?, holding.is_at_rest(round)?)))?;
            self.lull = found.is_empty().then_some((news, is_at_rest));
            if let Some(&(last, _)) = found.last() {
                let last = if matches!(self.topic, Topic::Emitted { .. }) {
                    last
                } else {
                    self.last.unwrap_or(0) + 1
                };
                return self.batch(found, last).map(Pull::Batch);
            }
        }
        let source = self.tenancy.workflows.link()?.news.clone();
        Ok(match self.lull {
            Some((_, true)) if may_end => Pull::Idle,
            _ => Pull::Asleep(Box::new(move |wake| source.then(news, wake))),
        })
    }

    fn batch(&mut self, found: Vec<(i64, String)>, last: i64) -> Result<Batch, Error> {
        let parse = |(number, body): (i64, String)| {
            Ok((number, body.parse().map_err(|error| format!("a stored result cannot be read: {error}"))?))
        };
        let mut items = found
            .into_iter()
            .filter(|(_, body)| !body.is_empty())
            .map(parse)
            .collect::<Result<Vec<_>, Error>>()?;
        items.retain(|(_, item)| self.topic.wants(item));
        self.last = Some(last);
        let (count, are_endings) = (items.len(), matches!(self.topic, Topic::Endings { .. }));
        let items = Items { items, are_endings, seed: xxh3_64(self.step.as_bytes()), time: Timestamp::now() };
        Ok(Batch::new(Arc::new(items), std::iter::repeat_n(Value::Null, count), self.ack(last)?))
    }

    fn ack(&self, last: i64) -> Result<Ack, Error> {
        // A run that fails would lose what such files hold.
        if self.outputs.holds_files_back() {
            return Ok(Ack::new(drop));
        }
        let (batches, topic, mailbox) =
            (self.batches.clone(), self.topic.clone(), self.tenancy.workflows.link()?.mailbox.clone());
        batches.lock().insert(last, false);
        Ok(Ack::new(move |is_done| {
            let mut batches = batches.lock();
            batches.insert(last, is_done);
            let first_done = || Some(batches.first_entry().filter(|first| *first.get())?.remove_entry().0);
            if let Some(reached) = std::iter::from_fn(first_done).last() {
                mailbox.tell(move |round| topic.settle(round, reached));
            }
        }))
    }

    fn conclude(&self) -> Result<(), Error> {
        let (topic, last, began) =
            (self.topic.clone(), self.last.filter(|_| self.outputs.holds_files_back()), Instant::now());
        self.tenancy.workflows.ask(move |round| last.map_or(Ok(()), |last| topic.settle(round, last)))?;
        let (Topic::Endings { workflow, .. }, false) = (&self.topic, self.tenancy.is_on_server()) else {
            return Ok(());
        };
        self.tenancy.drain(|| began.elapsed() > LONGEST_DRAIN)?;
        let share = flyball_store::Share::Workflow(workflow.clone());
        let left = self.tenancy.workflows.ask(move |round| round.entries.count_active(&share))?;
        match (left, &self.tenancy.workflows.0.store) {
            (0, _) => {}
            (_, Some(_)) => self.log.write(
                Level::Info,
                &self.step,
                &format!("{left} of the instances of {workflow} still wait; the next run goes on with them"),
            ),
            (_, None) => {
                return Err(format!(
                    "{left} of the instances of {workflow} still waited, and are lost; `--state` keeps them"
                )
                .into());
            }
        }
        Ok(())
    }
}

impl Source for Feed {
    fn pull(&mut self, _demand: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        self.next().map_err(|error| JobError::Fatal(error.to_string()))
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.conclude().map_err(|error| JobError::Fatal(error.to_string()))
    }
}

impl Items {
    fn id(&self, record: u32) -> Value {
        self.items[record as usize].1.field("id").cloned().unwrap_or_default()
    }
}

impl Origin for Items {
    fn meta(&self, record: u32) -> Object {
        let mut meta = basic_meta(self.seed, self.items[record as usize].0 as u64, self.time);
        if self.are_endings {
            meta.insert("instance".into(), self.id(record));
        }
        meta
    }

    fn place(&self, record: u32) -> String {
        format!("{} `{}`", if self.are_endings { "instance" } else { "event" }, self.id(record).to_text())
    }

    fn decode(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            let item = &self.items[message.record() as usize].1;
            match item.field("error").filter(|_| self.are_endings).map(Problem::from_value) {
                Some(problem) => {
                    let failure = MessageError::new("workflow", problem.status(), &problem)
                        .with_meta("fault", problem.to_value());
                    turn.fail(
                        &message.result(0, Object::from_iter([("id", self.id(message.record()))]).into()),
                        failure,
                    );
                }
                None if self.are_endings => {
                    turn.send(0, message.result(0, item.field("output").cloned().unwrap_or_default()))
                }
                None => turn.send(0, message.result(0, item.clone())),
            }
        }
    }

    fn weight(&self) -> usize {
        self.items.iter().map(|(_, item)| item.weight(1 << 20)).sum()
    }
}
