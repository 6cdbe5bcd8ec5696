//! One transaction of the host.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use flyball_json::{Object, Value};
use flyball_store::{Error, Family, NewEvent, NewInstance, Record, Status, WorkflowTransaction};
use flyball_workflow::{Arrival, Call, Event, Instance, Library, Problem, Time};

use super::host::Host;
use super::{WorkflowFile, now};

/// After this, a round begins no turn that it can leave to the next.
const LONGEST: Duration = Duration::from_millis(40);
/// With this many instances in memory, only those get turns.
const MAX_RESIDENTS: usize = 20_000;
const RECENT_LIBRARIES: usize = 64;
const PAGE: i64 = 1024;

const SECOND: Time = 1_000_000;
const EVENTS_ARE_KEPT: Time = 30 * 86_400 * SECOND;

pub(crate) struct Round<'a> {
    pub(super) entries: WorkflowTransaction<'a>,
    pub(super) host: &'a mut Host,
    began: Instant,
    /// The residents that have had an answer, and those whose calls may have changed.
    pub(super) answered: Vec<i64>,
    pub(super) touched: Vec<i64>,
    /// Something that is not stored has changed.
    pub(super) has_news: bool,
    pub(super) detached: Vec<Call>,
}

/// An instance to start.
#[derive(Default)]
pub(crate) struct Start {
    pub id: String,
    pub input: Value,
    /// Those that have led to it, which its own `listen` must not get again.
    pub events: Vec<Arrival>,
}

/// How an event from outside is sent.
#[derive(Clone, Default)]
pub(crate) struct Sending {
    pub audience: Option<Family>,
    pub within: Option<Time>,
    /// Hears of it if nobody takes it in that time.
    pub channel: Option<String>,
}

impl<'a> Round<'a> {
    pub(super) fn new(entries: WorkflowTransaction<'a>, host: &'a mut Host) -> Self {
        host.index.forget_being_current();
        let (answered, touched, detached) = Default::default();
        Self { entries, host, began: Instant::now(), answered, touched, has_news: false, detached }
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.began.elapsed() > LONGEST
    }

    /// Starts an instance for each id that is new.
    pub fn start(
        &mut self,
        file: &WorkflowFile,
        channel: Option<&str>,
        starts: Vec<Start>,
    ) -> Result<(), Error> {
        let definition = self.entries.define(&file.saved)?;
        self.host.libraries.insert((definition, file.file.clone()), Arc::downgrade(&file.library));
        for Start { id, input, events } in starts {
            let (workflow, channel) = (file.name.clone(), channel.map(String::from));
            let fixed = NewInstance {
                id,
                workflow,
                root: None,
                parent: None,
                channel,
                definition,
                file: file.file.clone(),
            };
            let Some(record) = self.entries.create(fixed, now())? else { continue };
            events.iter().try_for_each(|arrival| self.take_event(arrival, record.number))?;
            let instance =
                Instance::new(file.workflow(), &record.fixed.id, input, fastrand::u64(..), record.started);
            if self.is_overdue() || self.is_full() {
                self.put_off(record, instance)?;
            } else {
                self.advance(record, instance, file.library.clone())?;
            }
        }
        Ok(())
    }

    pub(super) fn take_event(&self, arrival: &Arrival, taker: i64) -> Result<(), Error> {
        self.entries.take_event(arrival.number as i64, &arrival.event.identity(), taker)
    }

    /// The instance `id` of the workflow with this name.
    pub(super) fn find(&self, workflow: &str, id: &str) -> Result<Option<Record>, Error> {
        Ok(self.entries.instances_named(id)?.into_iter().find(|record| record.fixed.workflow == workflow))
    }

    /// Stores an event, and says whether it is new.
    pub fn signal(&mut self, event: &Event, sending: &Sending) -> Result<bool, Error> {
        let (time, Sending { audience, within, channel }) = (now(), sending);
        let (expires, channel) = (within.map(|within| time + within), channel.as_deref());
        self.host.index.add(
            &self.entries,
            event,
            NewEvent { time, audience: *audience, expires, channel, ..NewEvent::default() },
        )
    }

    pub(super) fn library(&mut self, fixed: &NewInstance) -> Result<Result<Arc<Library>, Problem>, Error> {
        let (key, host) = ((fixed.definition, fixed.file.clone()), &mut *self.host);
        if let Some(library) = host.libraries.get(&key).and_then(std::sync::Weak::upgrade) {
            return Ok(Ok(library));
        }
        let restored =
            Library::restore(&self.entries.definition(key.0)?, &key.1, &host.setting).map(Arc::new);
        if let Ok(library) = &restored {
            host.libraries.insert(key, Arc::downgrade(library));
            host.recent.push_front(library.clone());
            host.recent.truncate(RECENT_LIBRARIES);
        }
        Ok(restored.map_err(|invalid| Problem::new("configuration", 400, invalid)))
    }

    /// Takes over what nodes had in hand that have died.
    pub(super) fn recover(&self) -> Result<(), Error> {
        self.host.tenants.iter().try_for_each(|tenant| self.entries.recover(&tenant.share))?;
        self.host.channels.iter().try_for_each(|channel| self.entries.recover_notices(channel))
    }

    fn is_full(&self) -> bool {
        self.host.residents.len() + self.host.caller.unstarted() >= MAX_RESIDENTS
    }

    /// The instances that need a turn soonest, and when.
    fn due(&self, most: i64) -> Result<Vec<(i64, Time)>, Error> {
        let mut due = Vec::new();
        for tenant in self.host.tenants.iter().filter(|tenant| !tenant.is_draining.load(Relaxed)) {
            due.extend(self.entries.due(&tenant.share, self.is_full(), most)?);
        }
        due.sort_by_key(|&(_, time)| time);
        Ok(due)
    }

    /// Gives the time at which the next round is needed. No instance has two turns for being due, so each wait is stored.
    pub(super) fn give_turns(&mut self) -> Result<Option<Time>, Error> {
        let mut answered = std::mem::take(&mut self.answered);
        answered.sort_unstable();
        answered.dedup();
        answered.into_iter().try_for_each(|number| self.turn(number))?;
        // However long the errands have taken, those that are due get their share of time.
        let cutoff = now() - super::microseconds(self.began.elapsed());
        self.began = Instant::now();
        let mut most = 1;
        loop {
            let due = self.due(most)?;
            if self.is_overdue() || due.first().is_none_or(|&(_, time)| time >= cutoff) {
                let next = due.first().map(|&(_, time)| time);
                let has_backlog = next.is_some_and(|time| time <= now());
                return Ok(next.into_iter().chain(self.clean_up(has_backlog)?).min());
            }
            for (number, _) in due.into_iter().take_while(|&(_, time)| time < cutoff) {
                if self.is_overdue() {
                    break;
                }
                self.turn(number)?;
            }
            most = PAGE.min(most * 8);
        }
    }

    /// Gives the time at which to do so again.
    fn clean_up(&mut self, has_backlog: bool) -> Result<Option<Time>, Error> {
        let now = now();
        // An instance that is behind may yet want an event, so that is given a little longer.
        let expired = if has_backlog { now - 60 * SECOND } else { now };
        self.entries.expire_events(expired, now + SECOND, PAGE)?;
        if now >= self.host.next_cleaning && !self.host.tenants.is_empty() {
            let has_more = self.entries.forget_events(now - EVENTS_ARE_KEPT, PAGE)?;
            self.host.starters.values().try_for_each(|starter| self.entries.forget_takings(starter.taker))?;
            self.host.next_cleaning = now + if has_more { 0 } else { 600 * SECOND };
        }
        self.entries.next_expiry(None)
    }

    /// Ends an instance, and those that it awaits. A faulted one keeps its state and its children.
    pub(super) fn end(&mut self, mut record: Record, status: Status, outcome: &Value) -> Result<(), Error> {
        // Another process that has its calls in flight needs to hear of this.
        let is_elsewhere = record.node.is_some_and(|node| node != self.entries.node);
        (record.due, record.node) = if is_elsewhere { (Some(0), record.node) } else { (None, None) };
        let was_active = std::mem::replace(&mut record.status, status).is_active();
        record.outcome = Some(outcome.to_string());
        record.state.take_if(|_| status != Status::Faulted);
        self.entries.update(&mut record, Vec::new(), now())?;
        self.host.residents.remove(&record.number);
        record.fixed.parent.map_or(Ok(()), |parent| self.entries.wake(parent, now()))?;
        if let Some(channel) =
            record.fixed.channel.as_ref().filter(|_| was_active && status != Status::Cancelled)
        {
            let key = if status == Status::Completed { "output" } else { "error" };
            let notice = Object::from_iter([("id", record.fixed.id.as_str().into()), (key, outcome.clone())]);
            self.entries.announce(channel, &Value::from(notice).to_string())?;
        }
        if status == Status::Cancelled {
            self.entries.children(record.number)?.into_iter().try_for_each(|child| self.terminate(child))?;
        }
        Ok(())
    }

    pub(super) fn terminate(&mut self, record: Record) -> Result<(), Error> {
        self.end(
            record,
            Status::Cancelled,
            &Problem::new("runtime", 499, "the instance was terminated").to_value(),
        )
    }

    /// Then makes the calls that have been stored, and says whether anything has changed.
    pub(super) fn commit(self) -> Result<bool, Error> {
        let (has_changes, Host { residents, tenants, caller, .. }) = (self.entries.commit()?, self.host);
        for number in self.touched {
            let Some(resident) = residents.get_mut(&number) else { continue };
            if let Some(tenant) = tenants.iter().find(|tenant| resident.is_in(&tenant.share)) {
                caller.follow(number, resident, &tenant.is_draining)?;
            }
        }
        self.detached.into_iter().try_for_each(|call| caller.detach(call))?;
        Ok(has_changes || self.has_news)
    }
}
