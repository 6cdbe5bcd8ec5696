use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Batch, JobError, Origin, Pull, Source, SourceProjection, Work};
use flyball_json::Object;
use flyball_yaml::ConfigError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Verb;
use crate::Duration;
use crate::checkpoint::StateHandle;
use crate::context::Context;
use crate::input::basic_meta;
use crate::progress::Gauge;
use crate::settings::Schedule;

const MAX_PER_BATCH: u64 = 4096;
const LONGEST_SLEEP: std::time::Duration = std::time::Duration::from_secs(60);

/// A source of running numbers, from 0.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Generate {
    /// How many. Default: no end.
    count: Option<u64>,
    /// The time from one to the next; the first comes at once. Default: as fast as the flow takes them.
    every: Option<Duration>,
    /// The times, as in `30 2 * * MON-FRI`, with an optional field for seconds in front. See [Schedules](delivery.md#schedules).
    cron: Option<String>,
    /// The time zone of `cron`, such as `Europe/Berlin`. Default: UTC.
    timezone: Option<String>,
}

struct Generating {
    next: u64,
    count: u64,
    every: std::time::Duration,
    /// When `next` is due. It moves by whole periods, so that lateness does not add up.
    due: Option<Instant>,
    seed: u64,
    gauge: Arc<Gauge>,
    /// With the time of its last tick.
    schedule: Option<(Schedule, Option<Timestamp>)>,
    locker: StateHandle,
    most: u64,
}

struct Numbers {
    first: u64,
    seed: u64,
    time: Timestamp,
}

impl Verb for Generate {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let schedule = match (&self.cron, &self.timezone) {
            (Some(_), _) if self.every.is_some() => {
                return Err(context.error("every", "give either `every` or `cron`"));
            }
            (Some(cron), zone) => Some(
                Schedule::new(cron, zone.as_deref()).map_err(|(key, reason)| context.error(key, reason))?,
            ),
            (None, Some(_)) => {
                return Err(context.error("timezone", "`timezone` is for `cron`; add that, or remove it"));
            }
            (None, None) => None,
        };
        context.checkpoints.needs.lock().rewinding_sources += 1;
        let gauge = context.progress.add_source();
        match self.count {
            Some(count) => _ = gauge.total.set(count),
            None => context.outputs.expect_no_end(),
        }
        Ok(Work::Source(Box::new(Generating {
            next: 0,
            count: self.count.unwrap_or(u64::MAX),
            every: self.every.map(|every| every.0).unwrap_or_default(),
            due: None,
            seed: xxh3_64(format!("{}/{}", context.flow, context.step).as_bytes()),
            gauge,
            schedule: schedule.map(|schedule| (schedule, None)),
            locker: StateHandle::new(&context.checkpoints, "generate", false),
            most: u64::MAX,
        })))
    }
}

impl Generating {
    fn restore(&mut self) {
        let Some(saved) = self.locker.take_saved().remove("position") else { return };
        self.next = saved.field("next").and_then(|next| next.to_text().parse().ok()).unwrap_or(0);
        if let Some((_, last)) = &mut self.schedule {
            *last = saved.field("tick").and_then(|tick| tick.to_text().parse().ok());
        }
    }
}

impl Source for Generating {
    fn pull(&mut self, _demand: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        if self.due.is_none() {
            self.restore();
        }
        let due = self.due.get_or_insert(now);
        let mut most = MAX_PER_BATCH.min(self.most).min(self.count.saturating_sub(self.next)) as usize;
        if let Some((schedule, last)) = self.schedule.as_mut().filter(|_| most > 0) {
            let time = Timestamp::now();
            match schedule.wait(*last.get_or_insert(time), time) {
                None => return Ok(Pull::End),
                // The clock may be set, or the machine sleep, meanwhile.
                Some(wait) if !wait.is_zero() => return Ok(Pull::Later(now + wait.min(LONGEST_SLEEP))),
                Some(_) => (most, *last) = (1, Some(time)),
            }
        }
        let mut length = 0;
        while length < most && *due <= now {
            *due += self.every;
            length += 1;
        }
        if length == 0 {
            return Ok(if most == 0 { Pull::End } else { Pull::Later(*due) });
        }
        let first = self.next;
        self.next += length as u64;
        let origin = Arc::new(Numbers { first, seed: self.seed, time: Timestamp::now() });
        Ok(Pull::Batch(Batch::new(origin, (first..self.next).map(Into::into), self.gauge.ack(length as u64))))
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.most = messages as u64;
    }

    fn admitted(&mut self) {
        if self.locker.checkpoints.is_periodic() {
            let tick = self
                .schedule
                .as_ref()
                .and_then(|(_, last)| Some(last.as_ref()?.to_string().into()))
                .unwrap_or_default();
            self.locker.put(
                "position".into(),
                &Object::from_iter([("next", self.next.into()), ("tick", tick)]).into(),
            );
        }
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}

impl Origin for Numbers {
    fn meta(&self, record: u32) -> Object {
        basic_meta(self.seed, self.first + u64::from(record), self.time)
    }

    fn place(&self, record: u32) -> String {
        format!("message {}", self.first + u64::from(record))
    }
}
