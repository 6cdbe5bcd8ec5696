//! Runs one message's tasks.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use flyball_component::TaskProgress;
use flyball_engine::{Attempt, CallContext, Message, MessageError, Origin, Retryability};
use flyball_json::{Array, Object, Value};
use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use xxhash_rust::xxh3::xxh3_64;

use super::GraphStep;
use super::estimates::Estimates;
use super::history::Beginning;
use super::places::Places;
use super::tasks::Tasks;
use crate::graph::TaskId;
use crate::saved::{RunHeader, Status, TaskRecord};
use crate::schedule::{Schedule, to_duration};
use crate::timeline::format_time;

pub(super) const ERROR_TYPE: &str = "task";
/// How many tasks may be in progress without a place, because they wait for a lock or to be saved.
const MAX_WAITING: usize = 1024;
const TICK: Duration = Duration::from_millis(50);
/// A poll handles no more events than this, so that other jobs get their turn on the thread.
const MAX_EVENTS: usize = 256;

/// The message whose tasks they are.
pub(super) struct Input {
    pub message: Message,
    pub origin: Arc<dyn Origin>,
    pub call_context: CallContext,
}

struct Run<'a> {
    step: &'a GraphStep,
    tasks: &'a Tasks,
    input: &'a Input,
    header: RunHeader,
    /// The instant of the header's `started`.
    began: Instant,
    schedule: Schedule<'a>,
    estimates: Estimates,
    places: Arc<Places>,
    records: Vec<Option<TaskRecord>>,
    started: HashMap<TaskId, (Instant, Option<Attempt>)>,
    events: FuturesUnordered<BoxFuture<'static, Event>>,
    tick: Option<BoxFuture<'static, ()>>,
    /// The places that are kept for what needs a task that is being saved.
    reserved: usize,
    done: usize,
    reported: Option<Instant>,
    /// The most hopeful of the failures.
    retryability: Retryability,
    /// After this no task starts, but those in progress finish.
    state_error: Option<MessageError>,
}

enum Event {
    Ended(TaskId, Result<Vec<Value>, MessageError>),
    Saved(TaskId, Result<(), MessageError>),
}

/// The list of what has become of each task, or an error with that list.
pub(super) async fn run_all(step: &GraphStep, tasks: &Tasks, input: &Input) -> Result<Value, MessageError> {
    let context = &input.call_context;
    let message = input.message.meta(&*input.origin).get(&"id".into()).map(|id| id.to_text().into_owned());
    let began = context.now();
    let first_limit = |last| {
        step.limit.begin(last, context);
        step.limit.get(context)
    };
    let beginning = step.history.begin(
        tasks,
        message.unwrap_or_default(),
        step.clock.now().as_microsecond(),
        first_limit,
    );
    let Beginning { header, records, durations } = beginning.await?;
    report_reuse(step, tasks, &records);
    let estimates = Estimates::new(tasks, &durations, &records);
    let mut run = Run {
        step,
        tasks,
        input,
        header,
        began,
        schedule: Schedule::new(&tasks.graph, &estimates.seconds),
        estimates,
        places: Places::new(context.tuning().clone()),
        records,
        started: HashMap::new(),
        events: FuturesUnordered::new(),
        tick: None,
        reserved: 0,
        done: 0,
        reported: None,
        retryability: Retryability::Permanent,
        state_error: None,
    };
    poll_fn(|context| run.poll(context)).await?;

    let header = RunHeader {
        ended: Some(run.time(context.now())),
        is_complete: run.records.iter().flatten().all(|record| record.status == Status::Succeeded),
        max_parallel: step.limit.get(context),
        ..run.header.clone()
    };
    let records = std::mem::take(&mut run.records);
    step.history.end(&header, durations, &records).await?;
    let failure = describe_failure(&records);
    let list = Array::from_iter(
        tasks
            .details
            .iter()
            .zip(records.into_iter().flatten())
            .map(|(task, record)| entry(&task.id, &record)),
    );
    match failure {
        None => Ok(list.into()),
        Some(reason) => Err(MessageError::new(ERROR_TYPE, 500, reason)
            .with_retryability(run.retryability, None)
            .with_field("tasks", list)),
    }
}

impl Run<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), MessageError>> {
        for _ in 0..MAX_EVENTS {
            self.report_overloads();
            let has_backlog = self.start_ready(context);
            let needs_tick = self.step.limit.tick(has_backlog, &self.input.call_context);
            self.report_progress();
            match self.events.poll_next_unpin(context) {
                Poll::Ready(Some(Event::Ended(task, result))) => self.end(task, result),
                Poll::Ready(Some(Event::Saved(task, result))) => {
                    self.reserved -= usize::from(self.is_needed(task));
                    self.state_error = self.state_error.take().or(result.err());
                    self.release_dependents(task);
                }
                Poll::Ready(None) => return Poll::Ready(self.state_error.take().map_or(Ok(()), Err)),
                Poll::Pending if needs_tick && self.has_ticked(context) => {}
                Poll::Pending => return Poll::Pending,
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// A call that is refused is made again inside its task, whose end would tell tuning nothing of that.
    fn report_overloads(&mut self) {
        for task in self.places.take_overloading() {
            if let Some(attempt) = self.started.get_mut(&task).and_then(|(_, attempt)| attempt.take()) {
                let error =
                    MessageError::new(ERROR_TYPE, 503, "").with_retryability(Retryability::Overloaded, None);
                self.step.limit.finish(attempt, Some(&error), &self.input.call_context);
            }
        }
    }

    fn has_ticked(&mut self, context: &mut Context<'_>) -> bool {
        let tick = self.tick.get_or_insert_with(|| self.input.call_context.sleep(TICK).boxed());
        let has_ticked = tick.poll_unpin(context).is_ready();
        self.tick.take_if(|_| has_ticked).is_some()
    }

    /// Says whether a task is ready that only the limit holds back.
    fn start_ready(&mut self, context: &Context<'_>) -> bool {
        let limit = self.step.limit.get(&self.input.call_context);
        loop {
            let has_room = self.places.refill(limit.saturating_sub(self.reserved), context.waker());
            let Some(task) = self.schedule.peek().filter(|_| self.state_error.is_none()) else {
                return false;
            };
            let failed_need =
                self.schedule.failed_need(task).filter(|_| self.tasks.details[task].needs_success);
            let is_to_run = self.records[task].is_none() && failed_need.is_none();
            if is_to_run && !has_room {
                return true;
            }
            if self.events.len() >= limit.saturating_add(MAX_WAITING) {
                return false;
            }
            self.schedule.pop();
            match failed_need {
                _ if self.records[task].is_some() => self.release_dependents(task),
                Some(need) => self.skip(task, need),
                None => self.start(task),
            }
        }
    }

    fn start(&mut self, task: TaskId) {
        let Input { message, origin, call_context } = self.input;
        self.started.insert(task, (call_context.now(), self.step.limit.start(call_context)));
        let message = message.result(task, self.tasks.values[task].clone());
        let placed = call_context.in_place(self.places.enter(task));
        let steps = placed.run_steps(&message, &**origin, origin.scope_data().cloned(), false);
        self.events.push(steps.map(move |result| Event::Ended(task, result)).boxed());
    }

    fn skip(&mut self, task: TaskId, need: TaskId) {
        let detail = format!("it needs `{}`, which has not succeeded", self.tasks.details[need].id.to_text());
        let error = MessageError::new(ERROR_TYPE, 424, detail).to_object().into();
        self.estimates.finish(task, None);
        self.save(task, self.record(task, Status::Skipped, &error));
    }

    fn end(&mut self, task: TaskId, result: Result<Vec<Value>, MessageError>) {
        let context = &self.input.call_context;
        let now = context.now();
        let stay = self.places.exit(task);
        let (started, attempt) = self.started.remove(&task).unwrap_or((now, None));
        match attempt {
            Some(attempt) if stay.time_away.is_zero() => {
                self.step.limit.finish(attempt, result.as_ref().err(), context)
            }
            Some(attempt) => self.step.limit.cancel(attempt, context),
            None => {}
        }
        let started = (started + stay.time_away).min(now);
        let seconds = (now - started).as_micros() as f64 / 1e6;
        self.estimates.finish(task, result.is_ok().then_some(seconds));
        let record = match result {
            Ok(mut results) if results.len() <= 1 => {
                self.record(task, Status::Succeeded, &results.pop().unwrap_or_default())
            }
            Ok(results) => self.record(task, Status::Succeeded, &Value::Array(results.into_iter().collect())),
            Err(error) => {
                if error.retryability() != Retryability::Permanent {
                    self.retryability = Retryability::Transient;
                }
                self.record(task, Status::Failed, &error.to_object().into())
            }
        };
        // A name may hold a secret.
        let locks = stay.locks.iter().map(|name| xxh3_64(name.as_bytes())).collect();
        self.save(
            task,
            TaskRecord {
                started: self.time(started),
                seconds,
                lock_seconds: stay.time_away.as_secs_f64(),
                locks,
                ..record
            },
        );
    }

    fn record(&self, task: TaskId, status: Status, outcome: &Value) -> TaskRecord {
        TaskRecord {
            id: self.tasks.details[task].id.to_text().into(),
            hash: self.tasks.hash(task),
            status,
            started: self.time(self.input.call_context.now()),
            seconds: 0.0,
            lock_seconds: 0.0,
            locks: Vec::new(),
            outcome: outcome.to_string().into(),
        }
    }

    /// The tasks that need it wait for this, so that a crash cannot make it run again after them.
    fn save(&mut self, task: TaskId, record: TaskRecord) {
        let mut saving = self.step.history.put(&self.header, &record);
        self.records[task] = Some(record);
        match (&mut saving).now_or_never() {
            Some(result) => {
                self.state_error = self.state_error.take().or(result.err());
                self.release_dependents(task);
            }
            None => {
                self.reserved += usize::from(self.is_needed(task));
                self.events.push(saving.map(move |result| Event::Saved(task, result)).boxed());
            }
        }
    }

    fn is_needed(&self, task: TaskId) -> bool {
        !self.tasks.graph.memberships[task].is_empty()
    }

    fn release_dependents(&mut self, task: TaskId) {
        self.done += 1;
        self.schedule.finish(
            task,
            self.records[task].as_ref().is_some_and(|record| record.status == Status::Succeeded),
        );
    }

    fn report_progress(&mut self) {
        let now = self.input.call_context.now();
        let is_quick_to_work_out = self.started.len() < MAX_EVENTS;
        if !is_quick_to_work_out && self.reported.is_some_and(|time| now - time < TICK) {
            return;
        }
        self.reported = Some(now);
        let started = self
            .started
            .iter()
            .map(|(&task, (time, _))| (task, self.schedule.path(task), (now - *time).as_secs_f64()));
        let next_path = self.schedule.peek().map_or(0.0, |task| self.schedule.path(task));
        let left =
            self.estimates.seconds_left(next_path, started, self.step.limit.get(&self.input.call_context));
        let expected_end = left.and_then(|left| now.checked_add(to_duration(left)));
        self.step.flow.set_task_progress(Some(TaskProgress {
            done: self.done,
            total: self.tasks.graph.len(),
            expected_end,
        }));
    }

    /// In microseconds since 1970.
    fn time(&self, instant: Instant) -> i64 {
        self.header.started + (instant - self.began).as_micros() as i64
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.step.flow.set_task_progress(None);
        for attempt in self.started.values().filter_map(|(_, attempt)| *attempt) {
            self.step.limit.cancel(attempt, &self.input.call_context);
        }
    }
}

fn report_reuse(step: &GraphStep, tasks: &Tasks, records: &[Option<TaskRecord>]) {
    let count = records.iter().flatten().count();
    if count == 0 {
        return;
    }
    step.log.info(format_args!(
        "{count} of the {} tasks have succeeded before, and do not run again",
        records.len()
    ));
    let mut is_affected = Vec::from_iter(records.iter().map(Option::is_none));
    tasks.graph.mark_dependents(&mut is_affected);
    let mut stale = (0..records.len()).filter(|&task| is_affected[task] && records[task].is_some());
    if let Some(first) = stale.next() {
        let id = &tasks.details[first].id;
        let others = if let more @ 1.. = stale.count() { format!(" and {more} more") } else { String::new() };
        step.log.warn(format_args!(
            "the task {id}{others} ran without the success of a task that runs now; to have it run again too, use `flyball state forget` with `--key`"
        ));
    }
}

fn entry(id: &Value, record: &TaskRecord) -> Value {
    let started = (record.status != Status::Skipped).then(|| format_time(record.started).into());
    let key = if record.status == Status::Succeeded { "result" } else { "error" };
    let fields = [
        ("id", id.clone()),
        ("status", record.status.name().into()),
        ("started", started.unwrap_or_default()),
        ("seconds", record.seconds.into()),
        (key, record.outcome.parse().unwrap_or_default()),
    ];
    Object::from_iter(fields).into()
}

/// None if no task has failed.
fn describe_failure(records: &[Option<TaskRecord>]) -> Option<String> {
    let with = |status: Status| records.iter().flatten().filter(move |record| record.status == status);
    let first = with(Status::Failed).min_by_key(|record| record.started)?;
    let error: Value = first.outcome.parse().unwrap_or_default();
    let detail = error.field("detail").map(Value::to_text).unwrap_or_default();
    let [failed, skipped] = [Status::Failed, Status::Skipped].map(|status| with(status).count());
    Some(format!(
        "of {} tasks, {failed} failed and {skipped} skipped; the first to fail was `{}`: {detail}",
        records.len(),
        first.id
    ))
}
