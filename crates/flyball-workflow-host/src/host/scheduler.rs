//! Starts a workflow's instances as its `schedule` says.
//!
//! How far a schedule has come is committed together with the instances that it has started.

use std::collections::HashMap;
use std::sync::Arc;

use flyball_json::Value;
use flyball_store::Error;
use flyball_workflow::{Interest, ReceivedEvent, Schedule, Time, Trigger};
use xxhash_rust::xxh3::xxh3_64;

use super::event_index::arrival;
use super::{Round, StartRequest};
use crate::file::WorkflowFile;
use crate::time::now;

const PAGE_SIZE: i64 = 256;

/// The schedule of one job.
pub(super) struct Scheduler {
    job: String,
    file: Arc<WorkflowFile>,
    input: Value,
    /// The number under which it takes events. It is negative, so no instance has it.
    pub taker: i64,
    /// Nothing is to be done before this.
    due: Time,
    /// For keys without correlation, a number up to which all events have been taken.
    taken_up_to: HashMap<i64, u64>,
}

/// What a scheduler stores.
#[derive(Clone, Copy)]
enum Bookmark {
    InstanceCount,
    /// The time of the last start, or 0.
    LastStart,
    /// The number of the last event that it has looked at.
    LastEvent,
    /// The number of the last event from before it was submitted.
    Baseline,
}

impl Bookmark {
    /// These names are a part of the stored format.
    fn key(self, job: &str) -> String {
        let name = match self {
            Self::InstanceCount => "Instances",
            Self::LastStart => "Time",
            Self::LastEvent => "Event",
            Self::Baseline => "Origin",
        };
        format!("schedule {name} {job}")
    }
}

impl Round<'_> {
    /// Follows the schedule of `file`. With `catch_up`, that includes what has happened since `job` last ran.
    pub fn schedule(
        &mut self,
        job: String,
        file: Arc<WorkflowFile>,
        input: Value,
        catch_up: bool,
    ) -> Result<(), Error> {
        let is_by_events = matches!(file.workflow().schedule, Some(Schedule::On(_)));
        let taker = -1 - (xxh3_64(job.as_bytes()) >> 2) as i64;
        let scheduler =
            Scheduler { job: job.clone(), file, input, taker, due: 0, taken_up_to: HashMap::new() };
        // A last start means that the job's earlier schedule was by time, and so followed no events.
        let keeps_events = catch_up && is_by_events && scheduler.get(self, Bookmark::LastStart)? == 0;
        if !keeps_events {
            let last = self.transaction.last_event()?;
            scheduler.set(self, Bookmark::LastEvent, last)?;
            scheduler.set(self, Bookmark::Baseline, last)?;
        }
        if !catch_up || is_by_events {
            scheduler.set(self, Bookmark::LastStart, 0)?;
        }
        self.host.schedulers.insert(job, scheduler);
        Ok(())
    }

    pub fn unschedule(&mut self, job: &str) {
        self.host.schedulers.remove(job);
    }

    pub fn unschedule_all(&mut self) {
        self.host.schedulers.clear();
    }

    /// Starts the instances whose time or events have come. Returns when to do so again.
    pub(super) fn start_scheduled(&mut self) -> Result<Option<Time>, Error> {
        let mut schedulers = std::mem::take(&mut self.host.schedulers);
        let times: Result<Vec<_>, _> =
            schedulers.values_mut().map(|scheduler| scheduler.advance(self)).collect();
        self.host.schedulers = schedulers;
        Ok(times?.into_iter().flatten().min())
    }
}

impl Scheduler {
    /// Has it go by the store alone, as after a start.
    pub fn forget_progress(&mut self) {
        self.due = 0;
        self.taken_up_to.clear();
    }

    fn get(&self, round: &Round<'_>, reader_position: Bookmark) -> Result<i64, Error> {
        round.transaction.reader_position(&reader_position.key(&self.job))
    }

    fn set(&self, round: &Round<'_>, reader_position: Bookmark, number: i64) -> Result<(), Error> {
        round.transaction.set_reader_position(&reader_position.key(&self.job), number)
    }

    fn instance_id(&self, count: i64) -> String {
        format!("{}-{count}", self.job)
    }

    fn start(&self, round: &mut Round<'_>, input: Value, events: Vec<ReceivedEvent>) -> Result<(), Error> {
        let mut count = self.get(round, Bookmark::InstanceCount)? + 1;
        while round.find(self.file.name(), &self.instance_id(count))?.is_some() {
            count += 1;
        }
        self.set(round, Bookmark::InstanceCount, count)?;
        round.start(&self.file, None, vec![StartRequest { id: self.instance_id(count), input, events }])
    }

    /// Returns when it needs the next round.
    fn advance(&mut self, round: &mut Round<'_>) -> Result<Option<Time>, Error> {
        let file = self.file.clone();
        match &file.workflow().schedule {
            Some(Schedule::On(trigger)) => self.follow_events(round, trigger),
            Some(_) if self.due > now() => Ok(Some(self.due)),
            Some(schedule) => self.follow_time(round, schedule),
            None => Ok(None),
        }
    }

    fn follow_time(&mut self, round: &mut Round<'_>, schedule: &Schedule) -> Result<Option<Time>, Error> {
        let last_start = self.get(round, Bookmark::LastStart)?;
        let now = now();
        let due = match schedule {
            Schedule::Cron(_) if last_start == 0 => {
                self.set(round, Bookmark::LastStart, now)?;
                return Ok(Some(now));
            }
            _ if last_start == 0 => Some(now),
            Schedule::After(_) => {
                let last_id = self.instance_id(self.get(round, Bookmark::InstanceCount)?);
                match round.find(self.file.name(), &last_id)? {
                    Some(record) if record.status.is_active() => None,
                    Some(record) => schedule.after(record.updated),
                    None => schedule.after(last_start),
                }
            }
            _ => schedule.after(last_start),
        };
        let Some(due) = due else { return Ok(None) };
        self.due = due;
        if due <= now {
            // Lateness does not add up, and all the starts that were missed count as one.
            let has_missed = schedule.after(due).is_some_and(|next| next <= now);
            self.set(round, Bookmark::LastStart, if has_missed { now } else { due })?;
            self.start(round, self.input.clone(), Vec::new())?;
        }
        Ok(Some(due))
    }

    fn follow_events(&mut self, round: &mut Round<'_>, trigger: &Trigger) -> Result<Option<Time>, Error> {
        let events = round.transaction.events_after("", self.get(round, Bookmark::LastEvent)?, PAGE_SIZE)?;
        let Some(last) = events.last() else { return Ok(None) };
        let baseline = self.get(round, Bookmark::Baseline)? as u64;
        for stored in &events {
            let mut find =
                |interest: &Interest, after: u64| self.find_event(round, interest, after, baseline);
            let members = trigger.convoy(&arrival(stored)?, &mut find)?;
            if members.is_empty() {
                continue;
            }
            for member in &members {
                round.take_event(member, self.taker)?;
            }
            self.start(round, trigger.input(&members), members)?;
        }
        self.set(round, Bookmark::LastEvent, last.number)?;
        Ok(Some(now()))
    }

    fn find_event(
        &mut self,
        round: &mut Round<'_>,
        interest: &Interest,
        after: u64,
        baseline: u64,
    ) -> Result<Option<ReceivedEvent>, Error> {
        round.host.event_index.require(&round.transaction, &interest.shape)?;
        let from = after.max(self.taken_up_to.get(&interest.key).copied().unwrap_or(baseline));
        let Some(found) = round.transaction.next_event(interest.key, from as i64, self.taker, 0)? else {
            return Ok(None);
        };
        if after == 0 && !interest.is_correlated {
            self.taken_up_to.insert(interest.key, found.number as u64 - 1);
        }
        arrival(&found).map(Some)
    }
}
