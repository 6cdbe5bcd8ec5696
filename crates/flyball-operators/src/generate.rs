use std::sync::Arc;
use std::time::Instant;

use flyball_component::meta::basic_meta;
use flyball_component::settings::{Duration, Schedule};
use flyball_component::state::{StateHandle, StateKind, from_row, to_row};
use flyball_component::{BuildContext, Built, Capabilities, Component, Gauge, Role, SourceEnd};
use flyball_engine::{Batch, JobError, Origin, Pull, Source, SourceProjection, Stamp};
use flyball_json::Object;
use flyball_yaml::ConfigError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

const MAX_PER_BATCH: u64 = 4096;
const MAX_SLEEP: std::time::Duration = std::time::Duration::from_secs(60);

/// A source of running numbers, from 0.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Generate {
    /// How many. Default: no end.
    count: Option<u64>,
    /// The time from one to the next; the first comes at once. Default: as fast as the flow takes them.
    every: Option<Duration>,
    /// The times, as in `30 2 * * MON-FRI`, with an optional field for seconds in front. See [Schedules](delivery.md#schedules).
    cron: Option<String>,
    /// The time zone of `cron`, such as `Europe/Berlin`. Default: UTC.
    timezone: Option<String>,
}

struct Generator {
    next: u64,
    count: u64,
    every: std::time::Duration,
    /// When `next` is due. It moves by whole periods, so that lateness does not add up.
    due: Option<Instant>,
    seed: u64,
    gauge: Arc<Gauge>,
    /// With the time of its last tick, or else of its start.
    schedule: Option<(Schedule, Option<Timestamp>)>,
    /// The settings of `schedule`.
    pattern: Option<StoredPattern>,
    state: StateHandle,
    limit: u64,
}

struct GeneratedOrigin {
    first: u64,
    seed: u64,
    time: Timestamp,
}

impl Component for Generate {
    const NAME: &str = "generate";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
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
        let gauge = Arc::new(Gauge::default());
        if let Some(count) = self.count {
            gauge.set_total(count);
        }
        let capabilities = Capabilities {
            end: if self.count.is_some() { SourceEnd::WithInput } else { SourceEnd::Never },
            is_replayable: true,
            progress: Some(gauge.clone()),
            ..Capabilities::default()
        };
        let generator = Generator {
            next: 0,
            count: self.count.unwrap_or(u64::MAX),
            every: self.every.map(|every| every.0).unwrap_or_default(),
            due: None,
            seed: xxh3_64(format!("{}/{}", context.flow.name, context.step).as_bytes()),
            gauge,
            schedule: schedule.map(|schedule| (schedule, None)),
            pattern: self.cron.map(|cron| StoredPattern { cron, timezone: self.timezone }),
            state: context.state_for(StateKind::Position, None),
            limit: u64::MAX,
        };
        Ok(Built::source(generator).with(capabilities))
    }
}

/// The stored format of its position, in the row `position`.
#[derive(serde::Serialize, Deserialize)]
struct StoredPosition {
    next: u64,
    /// The time of the schedule's last tick, or else of its start.
    tick: Option<String>,
    /// Format 2 lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pattern: Option<StoredPattern>,
}

#[derive(Clone, serde::Serialize, Deserialize)]
struct StoredPattern {
    cron: String,
    timezone: Option<String>,
}

impl StoredPattern {
    fn has_missed_tick(&self, last: Timestamp, now: Timestamp) -> bool {
        let schedule = Schedule::new(&self.cron, self.timezone.as_deref()).ok();
        schedule.and_then(|schedule| schedule.after(last)).is_some_and(|tick| tick <= now)
    }
}

impl Generator {
    fn restore(&mut self, now: Timestamp) -> Result<(), JobError> {
        let Some(saved) = self.state.take_saved().remove("position") else { return Ok(()) };
        let position: StoredPosition = from_row(&saved).ok_or_else(|| {
            JobError::Fatal(
                "the saved position of `generate` is damaged; `flyball state forget` drops it".into(),
            )
        })?;
        self.next = position.next;
        if let Some((_, last_tick)) = &mut self.schedule {
            *last_tick = position.tick.and_then(|tick| tick.parse().ok());
            // A new pattern must not make up for its times from while the old one was kept to.
            if let Some((last, pattern)) = last_tick.as_mut().zip(position.pattern)
                && !pattern.has_missed_tick(*last, now)
            {
                *last = now.max(*last);
            }
        }
        Ok(())
    }

    fn save(&self) {
        if self.state.run().is_periodic() {
            let tick =
                self.schedule.as_ref().and_then(|(_, last_tick)| Some(last_tick.as_ref()?.to_string()));
            let position = StoredPosition { next: self.next, tick, pattern: self.pattern.clone() };
            self.state.put("position".into(), &to_row(&position));
        }
    }
}

impl Source for Generator {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        if self.due.is_none() {
            let began = Timestamp::now();
            self.restore(began)?;
            // The next run can then tell that even the first tick was missed.
            if let Some((_, last_tick)) = &mut self.schedule {
                last_tick.get_or_insert(began);
                self.save();
            }
        }
        let due = self.due.get_or_insert(now);
        let mut limit = MAX_PER_BATCH.min(self.limit).min(self.count.saturating_sub(self.next)) as usize;
        if let Some((schedule, last)) = self.schedule.as_mut().filter(|_| limit > 0) {
            let time = Timestamp::now();
            match schedule.wait(*last.get_or_insert(time), time) {
                None => return Ok(Pull::End),
                // The clock may be set, or the machine sleep, meanwhile.
                Some(wait) if !wait.is_zero() => return Ok(Pull::Later(now + wait.min(MAX_SLEEP))),
                Some(_) => {
                    limit = 1;
                    *last = Some(time);
                }
            }
        }
        let mut length = 0;
        while length < limit && *due <= now {
            *due += self.every;
            length += 1;
        }
        if length == 0 {
            return Ok(if limit == 0 { Pull::End } else { Pull::Later(*due) });
        }
        let first = self.next;
        self.next += length as u64;
        let origin = Arc::new(GeneratedOrigin { first, seed: self.seed, time: Timestamp::now() });
        Ok(Pull::Batch(Batch::new(origin, (first..self.next).map(Into::into), self.gauge.ack(length as u64))))
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.limit = messages as u64;
    }

    fn admitted(&mut self) {
        self.save();
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}

impl Origin for GeneratedOrigin {
    fn meta(&self, record: u32) -> Object {
        basic_meta(self.seed, self.first + u64::from(record), self.time)
    }

    fn location(&self, record: u32) -> String {
        format!("message {}", self.first + u64::from(record))
    }

    fn stamp(&self, record: u32) -> Option<Stamp> {
        let index = self.first + u64::from(record);
        Some(Stamp { hash: self.seed, index, line: index })
    }
}
