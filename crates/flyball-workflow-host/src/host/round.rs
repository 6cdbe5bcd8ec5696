//! One transaction of the host. Nothing that it decides is seen outside until it has committed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_json::{Object, Value};
use flyball_store::{Error, InstanceInfo, InstanceRow, NewEvent, RootId, Status, WorkflowTransaction};
use flyball_workflow::{
    Call, Event, HistoryEntry, Instance, Library, Note, Problem, ReceivedEvent, Time, Workflow,
};

use super::{Fault, Host, result_of};
use crate::file::WorkflowFile;
use crate::time::{SECOND, microseconds, now};

/// After this, a round begins no turn that it can leave to the next.
const TIME_BUDGET: Duration = Duration::from_millis(40);
/// With this many instances in memory, only those get turns.
const MAX_CACHED_INSTANCES: usize = 20_000;
const MAX_RECENT_LIBRARIES: usize = 64;
const PAGE_SIZE: i64 = 1024;
/// How many rows are read at once. Those that are left when the budget ends have been read for nothing.
const READ_AHEAD: usize = 256;

pub(super) const DEFAULT_EVENT_RETENTION: Time = 30 * 86_400 * SECOND;
const CLEANUP_INTERVAL: Time = 600 * SECOND;
/// An instance that is behind may yet want an event, so with a backlog events expire this much later.
const EXPIRY_GRACE: Time = 60 * SECOND;

pub(crate) struct Round<'a> {
    pub transaction: WorkflowTransaction<'a>,
    pub(super) host: &'a mut Host,
    began: Instant,
    /// The cached instances that have had an answer to a call.
    pub(super) answered: Vec<i64>,
    /// The cached instances whose calls may have changed.
    pub(super) touched: Vec<i64>,
    pub(super) has_unstored_changes: bool,
    /// The programs to detach after the commit.
    pub(super) detached: Vec<Call>,
    /// The faults to report after the commit.
    faults: Vec<Fault>,
}

/// An instance to start.
pub(crate) struct StartRequest {
    pub id: String,
    pub input: Value,
    /// The events that have led to it, which its own `listen` must not get again.
    pub events: Vec<ReceivedEvent>,
}

/// How an event from outside is delivered.
#[derive(Clone, Default)]
pub(crate) struct EventOptions {
    /// The only instances that can take it.
    pub audience: Option<RootId>,
    pub expires_after: Option<Time>,
    /// The channel that gets it if it expires.
    pub unclaimed_channel: Option<String>,
}

/// The error of an instance that is cancelled without a fault of its own.
pub(super) fn terminated() -> Problem {
    Problem::new("runtime", 499, "the instance was terminated")
}

impl StartRequest {
    pub fn new(id: String, input: Value) -> Self {
        Self { id, input, events: Vec::new() }
    }
}

impl<'a> Round<'a> {
    pub(super) fn new(transaction: WorkflowTransaction<'a>, host: &'a mut Host) -> Self {
        host.event_index.mark_stale();
        Self {
            transaction,
            host,
            began: Instant::now(),
            answered: Vec::new(),
            touched: Vec::new(),
            has_unstored_changes: false,
            detached: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Starts an instance for each id that is new. Their results are announced on `channel`.
    pub fn start(
        &mut self,
        file: &WorkflowFile,
        channel: Option<&str>,
        requests: Vec<StartRequest>,
    ) -> Result<(), Error> {
        let definition = self.transaction.define(&file.definition)?;
        self.host.libraries.insert((definition, file.key.clone()), Arc::downgrade(&file.library));
        let workflow = file.workflow();
        let fixed = |request: &StartRequest| InstanceInfo {
            id: request.id.clone(),
            workflow: workflow.name.clone(),
            root: None,
            parent: None,
            channel: channel.map(String::from),
            definition,
            file: file.key.clone(),
        };
        // SQLite has no round trips to save, and splits fewer pages if each row is filled before the next is added.
        let together =
            if self.transaction.is_batched() { requests.iter().map(fixed).collect() } else { Vec::new() };
        let mut created = self.transaction.create_all(together, now())?.into_iter();
        for request in requests {
            let record = match created.next() {
                Some(record) => record,
                None => self.transaction.create(fixed(&request), now())?,
            };
            let StartRequest { input, events, .. } = request;
            let Some(record) = record else { continue };
            for arrival in &events {
                self.take_event(arrival, record.number)?;
            }
            let instance =
                Instance::new(workflow, &record.fixed.id, input, fastrand::u64(..), record.started);
            if self.is_over_budget() || self.is_cache_full() {
                self.defer(record, instance)?;
            } else {
                self.advance(record, instance, file.library.clone())?;
            }
        }
        Ok(())
    }

    /// The instance `id` of the workflow with this name.
    pub fn find(&self, workflow: &str, id: &str) -> Result<Option<InstanceRow>, Error> {
        let named = self.transaction.instances_named(id)?;
        Ok(named.into_iter().find(|record| record.fixed.workflow == workflow))
    }

    /// Stores an event, and says whether it is new.
    pub fn signal(&mut self, event: &Event, options: &EventOptions) -> Result<bool, Error> {
        let time = now();
        let row = NewEvent {
            time,
            audience: options.audience,
            expires: options.expires_after.map(|after| time + after),
            channel: options.unclaimed_channel.as_deref(),
            ..NewEvent::default()
        };
        self.host.event_index.add(&self.transaction, event, row)
    }

    pub(super) fn take_event(&self, arrival: &ReceivedEvent, taker: i64) -> Result<(), Error> {
        self.transaction.take_event(arrival.number as i64, &arrival.event.identity(), taker)
    }

    /// Whether the answer to a call is yet to be given to its instance.
    pub fn has_answers(&self) -> bool {
        !self.answered.is_empty()
    }

    /// Notes that this process reads `channel`, and so takes over the notices that dead nodes have claimed.
    pub fn subscribe(&mut self, channel: &str) -> Result<(), Error> {
        if self.host.channels.insert(channel.into()) {
            self.transaction.recover_notices(channel)?;
        }
        Ok(())
    }

    /// The definition that an instance was started with. The inner error concerns that instance alone.
    pub fn library(&mut self, fixed: &InstanceInfo) -> Result<Result<Arc<Library>, Problem>, Error> {
        let key = (fixed.definition, fixed.file.clone());
        if let Some(library) = self.host.libraries.get(&key).and_then(Weak::upgrade) {
            return Ok(Ok(library));
        }
        let definition = self.transaction.definition(fixed.definition)?;
        let library = match Library::restore_started(&definition, &fixed.file, &self.host.setting) {
            Ok(library) => Arc::new(library),
            Err(error) => return Ok(Err(Problem::new("configuration", 400, error))),
        };
        self.host.libraries.insert(key, Arc::downgrade(&library));
        self.host.recent_libraries.push_front(library.clone());
        self.host.recent_libraries.truncate(MAX_RECENT_LIBRARIES);
        Ok(Ok(library))
    }

    /// Takes over the work of nodes that have died.
    pub(super) fn recover(&self) -> Result<(), Error> {
        for assignment in &self.host.assignments {
            self.transaction.recover(&assignment.share)?;
        }
        for channel in &self.host.channels {
            self.transaction.recover_notices(channel)?;
        }
        Ok(())
    }

    /// Has `listener` hear of each fault once it is stored.
    pub fn report_faults_to(&mut self, listener: Arc<dyn Fn(Fault) + Send + Sync>) {
        self.host.on_fault = Some(listener);
    }

    /// Keeps events for `retention` from now on, and forgets a page of older ones. Says whether there may be more.
    pub fn keep_events_for(&mut self, retention: Time) -> Result<bool, Error> {
        self.host.event_retention = retention;
        self.transaction.forget_events(now() - retention, PAGE_SIZE)
    }

    fn is_over_budget(&self) -> bool {
        self.began.elapsed() > TIME_BUDGET
    }

    fn is_cache_full(&self) -> bool {
        self.host.cached.len() + self.host.calls.unstarted_programs() >= MAX_CACHED_INSTANCES
    }

    /// The instances that need a turn soonest, and when.
    fn due(&self, limit: i64) -> Result<Vec<(i64, Time)>, Error> {
        let mut due = Vec::new();
        for assignment in &self.host.assignments {
            if !assignment.owner.is_draining() {
                due.extend(self.transaction.due(&assignment.share, self.is_cache_full(), limit)?);
            }
        }
        due.sort_by_key(|&(_, time)| time);
        Ok(due)
    }

    /// Returns when the next round is needed. No instance has two turns for being due, so each wait is stored.
    pub(super) fn give_turns(&mut self) -> Result<Option<Time>, Error> {
        let mut answered = std::mem::take(&mut self.answered);
        answered.sort_unstable();
        answered.dedup();
        for page in answered.chunks(READ_AHEAD) {
            self.transaction.read_ahead(page)?;
            for &number in page {
                self.turn(number)?;
            }
        }

        let cutoff = now() - microseconds(self.began.elapsed());
        // However long the commands have taken, the instances that are due get a whole budget.
        self.began = Instant::now();
        let mut limit = 1;
        loop {
            let due = self.due(limit)?;
            let next_turn = due.first().map(|&(_, time)| time);
            if self.is_over_budget() || next_turn.is_none_or(|time| time >= cutoff) {
                let has_backlog = next_turn.is_some_and(|time| time <= now());
                let next_expiry = self.clean_up(has_backlog)?;
                return Ok(next_turn.into_iter().chain(next_expiry).min());
            }
            let ready = due.iter().take_while(|&&(_, time)| time < cutoff);
            let numbers = Vec::from_iter(ready.map(|&(number, _)| number));
            self.give_turns_within_budget(&numbers)?;
            // Once the budget is spent, only the time of the next turn is wanted.
            limit = if self.is_over_budget() { 1 } else { PAGE_SIZE.min(limit * 8) };
        }
    }

    fn give_turns_within_budget(&mut self, numbers: &[i64]) -> Result<(), Error> {
        for page in numbers.chunks(READ_AHEAD) {
            self.transaction.read_ahead(page)?;
            for &number in page {
                self.turn(number)?;
                if self.is_over_budget() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Removes expired and old events. Returns when the next one expires.
    fn clean_up(&mut self, has_backlog: bool) -> Result<Option<Time>, Error> {
        let now = now();
        let expired = if has_backlog { now - EXPIRY_GRACE } else { now };
        self.transaction.expire_events(expired, now + SECOND, PAGE_SIZE)?;
        if now >= self.host.next_cleanup && !self.host.assignments.is_empty() {
            let has_more = self.transaction.forget_events(now - self.host.event_retention, PAGE_SIZE)?;
            for scheduler in self.host.schedulers.values() {
                self.transaction.forget_takings(scheduler.taker)?;
            }
            self.host.next_cleanup = if has_more { now } else { now + CLEANUP_INTERVAL };
        }
        self.transaction.next_expiry(None)
    }

    /// Ends an instance, and those that it awaits. A faulted one keeps its children.
    pub(super) fn end(
        &mut self,
        mut record: InstanceRow,
        status: Status,
        outcome: &Value,
    ) -> Result<(), Error> {
        let is_on_other_node = record.node.is_some_and(|node| node != self.transaction.node);
        if is_on_other_node {
            // That node has its calls in flight, and cancels them in the turn that this gives it.
            record.due = Some(0);
        } else {
            record.due = None;
            record.node = None;
        }
        let was_active = record.status.is_active();
        record.status = status;
        record.outcome = Some(outcome.to_string());
        self.transaction.update(&mut record, Vec::new(), now())?;
        if let Some(cached) = self.host.cached.remove(&record.number) {
            self.host.cancel_after_commit(record.number, cached.calls_in_flight);
        }

        // The fault of an instance that another awaits is that one's to catch.
        if status == Status::Faulted && record.fixed.parent.is_none() && self.host.on_fault.is_some() {
            let InstanceInfo { id, workflow, .. } = record.fixed.clone();
            self.faults.push(Fault { id, workflow, error: outcome.clone() });
        }
        if let Some(parent) = record.fixed.parent {
            self.transaction.wake(parent, now())?;
            self.transaction.note_ended_child(parent, record.number)?;
        }
        if status == Status::Cancelled {
            for child in self.transaction.children(record.number)? {
                self.terminate(child)?;
            }
        } else if was_active && let Some(channel) = &record.fixed.channel {
            let key = if status == Status::Completed { "output" } else { "error" };
            let notice = Object::from_iter([("id", record.fixed.id.as_str().into()), (key, outcome.clone())]);
            self.transaction.announce(channel, &Value::from(notice).to_string())?;
        }
        Ok(())
    }

    pub(super) fn fault(&mut self, record: InstanceRow, problem: &Problem) -> Result<(), Error> {
        self.end(record, Status::Faulted, &problem.to_value())
    }

    /// Ends an instance for good. A faulted one keeps its error.
    pub fn terminate(&mut self, record: InstanceRow) -> Result<(), Error> {
        let terminated = terminated();
        let library = self.library(&record.fixed)?.ok();
        let root = library.and_then(|library| library.get(&record.fixed.file).map(Workflow::root));
        let entry = HistoryEntry::new(root.unwrap_or_default(), Note::Cancelled, Some(&terminated));
        self.transaction.add_history(&record, now(), &HistoryEntry::save_all(&[entry]))?;
        self.host.resting.take(&record);

        let instance = self.restore_undoable(&record)?;
        let Some(Err(fault)) = result_of(&record) else {
            return self.end_for_good(record, instance.as_ref(), Status::Cancelled, &terminated.to_value());
        };
        for child in self.faulted_children(&record)? {
            self.terminate(child)?;
        }
        self.end_for_good(record, instance.as_ref(), Status::Cancelled, &fault.to_value())
    }

    /// Commits, then makes the calls that have been stored. Says whether anything has changed.
    pub(super) fn commit(self) -> Result<bool, Error> {
        let has_stored_changes = self.transaction.commit()?;
        let Host { cached, loose_calls, assignments, calls, on_fault, .. } = self.host;
        if let Some(on_fault) = on_fault {
            self.faults.into_iter().for_each(&**on_fault);
        }
        // A new map, since clearing one that has once been large takes as long each time.
        *loose_calls = HashMap::new();
        for number in self.touched {
            let Some(instance) = cached.get_mut(&number) else { continue };
            if let Some(assignment) = assignments.iter().find(|assignment| instance.is_in(&assignment.share))
            {
                calls.reconcile(number, instance, &assignment.owner)?;
            }
        }
        for call in self.detached {
            calls.detach(call)?;
        }
        Ok(has_stored_changes || self.has_unstored_changes)
    }
}
