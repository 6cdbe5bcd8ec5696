use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Batch, Demand, Halt, Origin, Pull, Source, Work};
use flyball_json::Object;
use flyball_yaml::Mistake;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Verb;
use crate::Duration;
use crate::context::Context;
use crate::input::basic_meta;
use crate::progress::Gauge;

const MOST_PER_BATCH: u64 = 4096;

/// A source of running numbers, from 0.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Generate {
    /// How many. Default: no end.
    count: Option<u64>,
    /// The time from one to the next; the first comes at once. Default: as fast as the flow takes them.
    every: Option<Duration>,
}

struct Generating {
    next: u64,
    count: u64,
    every: std::time::Duration,
    /// When `next` is due. It moves by whole periods, so that lateness does not add up.
    due: Option<Instant>,
    seed: u64,
    gauge: Arc<Gauge>,
}

struct Numbers {
    first: u64,
    seed: u64,
    time: Timestamp,
}

impl Verb for Generate {
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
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
        })))
    }
}

impl Source for Generating {
    fn pull(&mut self, _demand: &Demand, now: Instant) -> Result<Pull, Halt> {
        let due = self.due.get_or_insert(now);
        let most = MOST_PER_BATCH.min(self.count - self.next) as usize;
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
