//! Starts a workflow's instances as its `schedule` says. How far it has come is committed together with them.

use std::collections::HashMap;
use std::sync::Arc;

use flyball_json::Value;
use flyball_store::Error;
use flyball_workflow::{Arrival, Interest, Schedule, Time, Trigger};
use xxhash_rust::xxh3::xxh3_64;

use super::index::arrival;
use super::{Round, Start, WorkflowFile, now};

const PAGE: i64 = 256;

pub(super) struct Starter {
    job: String,
    file: Arc<WorkflowFile>,
    input: Value,
    /// Stands for it where instances have their numbers.
    pub taker: i64,
    /// Nothing is to be done before this.
    due: Time,
    /// For keys without correlation, a number up to which all events have been taken.
    marks: HashMap<i64, u64>,
}

/// What it keeps in bookmarks.
#[derive(Debug)]
enum Mark {
    Instances,
    /// The time of the last start, or 0.
    Time,
    /// The number of the last event that it has looked at, and of the last one from before it was submitted.
    Event,
    Origin,
}

impl Starter {
    /// With `goes_on`, it catches up with what has happened since a job with this id last ran.
    pub fn begin(
        round: &mut Round<'_>,
        job: String,
        file: Arc<WorkflowFile>,
        input: Value,
        goes_on: bool,
    ) -> Result<(), Error> {
        let taker = -1 - (xxh3_64(job.as_bytes()) >> 2) as i64;
        let starter = Self { job: job.clone(), file, input, taker, due: 0, marks: HashMap::new() };
        let is_by_events = matches!(starter.file.workflow().schedule, Some(Schedule::On(_)));
        if !goes_on || !is_by_events || starter.get(round, Mark::Time)? != 0 {
            let last = round.entries.last_event()?;
            [Mark::Event, Mark::Origin].into_iter().try_for_each(|mark| starter.set(round, mark, last))?;
        }
        if !goes_on || is_by_events {
            starter.set(round, Mark::Time, 0)?;
        }
        round.host.starters.insert(job, starter);
        Ok(())
    }

    fn get(&self, round: &Round<'_>, mark: Mark) -> Result<i64, Error> {
        round.entries.bookmark(&format!("schedule {mark:?} {}", self.job))
    }

    fn set(&self, round: &Round<'_>, mark: Mark, number: i64) -> Result<(), Error> {
        round.entries.set_bookmark(&format!("schedule {mark:?} {}", self.job), number)
    }

    fn start(&self, round: &mut Round<'_>, input: Value, events: Vec<Arrival>) -> Result<(), Error> {
        let mut count = self.get(round, Mark::Instances)? + 1;
        while round.find(&self.file.name, &self.id(count))?.is_some() {
            count += 1;
        }
        self.set(round, Mark::Instances, count)?;
        round.start(&self.file, None, vec![Start { id: self.id(count), input, events }])
    }

    fn id(&self, count: i64) -> String {
        format!("{}-{count}", self.job)
    }

    /// Gives the time at which it needs the next round.
    fn advance(&mut self, round: &mut Round<'_>) -> Result<Option<Time>, Error> {
        match &self.file.clone().workflow().schedule {
            Some(Schedule::On(trigger)) => self.follow_events(round, trigger),
            Some(_) if self.due > now() => Ok(Some(self.due)),
            Some(schedule) => self.follow_time(round, schedule),
            None => Ok(None),
        }
    }

    fn follow_time(&mut self, round: &mut Round<'_>, schedule: &Schedule) -> Result<Option<Time>, Error> {
        let (last, now) = (self.get(round, Mark::Time)?, now());
        let due = match schedule {
            Schedule::Cron(_) if last == 0 => return self.set(round, Mark::Time, now).map(|()| Some(now)),
            _ if last == 0 => Some(now),
            Schedule::After(_) => {
                match round.find(&self.file.name, &self.id(self.get(round, Mark::Instances)?))? {
                    Some(record) if record.status.is_active() => None,
                    ended => schedule.after(ended.map_or(last, |record| record.updated)),
                }
            }
            _ => schedule.after(last),
        };
        let Some(due) = due else { return Ok(None) };
        self.due = due;
        if due <= now {
            // Lateness does not add up, and all the starts that were missed count as one.
            let has_missed = schedule.after(due).is_some_and(|next| next <= now);
            self.set(round, Mark::Time, if has_missed { now } else { due })?;
            self.start(round, self.input.clone(), Vec::new())?;
        }
        Ok(Some(due))
    }

    fn follow_events(&mut self, round: &mut Round<'_>, trigger: &Trigger) -> Result<Option<Time>, Error> {
        let events = round.entries.events_after("", self.get(round, Mark::Event)?, PAGE)?;
        let Some(last) = events.last() else { return Ok(None) };
        let origin = self.get(round, Mark::Origin)? as u64;
        for stored in &events {
            let mut find = |interest: &Interest, after: u64| self.find(round, interest, after, origin);
            let members = trigger.convoy(&arrival(stored)?, &mut find)?;
            if !members.is_empty() {
                members.iter().try_for_each(|member| round.take_event(member, self.taker))?;
                self.start(round, trigger.input(&members), members)?;
            }
        }
        self.set(round, Mark::Event, last.number)?;
        Ok(Some(now()))
    }

    fn find(
        &mut self,
        round: &mut Round<'_>,
        interest: &Interest,
        after: u64,
        origin: u64,
    ) -> Result<Option<Arrival>, Error> {
        round.host.index.require(&round.entries, &interest.shape)?;
        let from = after.max(self.marks.get(&interest.key).copied().unwrap_or(origin));
        let found = round.entries.next_event(interest.key, from as i64, self.taker, 0)?;
        if let Some(first) = found.as_ref().filter(|_| after == 0 && interest.shape.extractors == "[]") {
            self.marks.insert(interest.key, first.number as u64 - 1);
        }
        found.as_ref().map(arrival).transpose()
    }
}

impl Round<'_> {
    /// Gives the time at which to do so again.
    pub(super) fn start_scheduled(&mut self) -> Result<Option<Time>, Error> {
        let mut starters = std::mem::take(&mut self.host.starters);
        let times = starters.values_mut().map(|starter| starter.advance(self)).collect::<Result<Vec<_>, _>>();
        self.host.starters = starters;
        Ok(times?.into_iter().flatten().min())
    }
}
