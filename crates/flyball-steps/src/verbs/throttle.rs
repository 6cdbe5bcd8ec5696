use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind, Work};
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;

/// Timers ring a little late. Up to this much is made up for, or high rates could not be reached.
const SLACK: Duration = Duration::from_millis(2);

/// Lets messages pass evenly, at no more than a rate. Time in which none came is not saved up.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Throttle {
    /// A number for each unit of time: `100/s`, `30/m`, `1000/h`, or `5/250ms`.
    #[schemars(with = "String")]
    rate: Rate,
}

/// The time from one message to the next.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Rate(Duration);

struct Throttling {
    interval: Duration,
    next: Mutex<Option<Instant>>,
}

impl Verb for Throttle {
    fn build(self, _context: &mut Context) -> Result<Work, ConfigError> {
        Ok(Work::Async(Box::new(Throttling { interval: self.rate.0, next: Mutex::default() })))
    }
}

impl AsyncOperator for Throttling {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let (now, mut next) = (call_context.now(), self.next.lock());
        let turn = next.filter(|&next| next + SLACK >= now).unwrap_or(now);
        *next = Some(turn + self.interval);
        Ok(super::delay::pass_after(turn.saturating_duration_since(now), message, call_context))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Turn
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let interval = text.split_once('/').and_then(|(count, unit)| {
            let (count, unit): (f64, _) = (count.trim().parse().ok()?, unit.trim());
            let crate::Duration(period) = unit.parse().or_else(|_| format!("1{unit}").parse()).ok()?;
            let seconds = period.as_secs_f64() / count;
            (seconds > 0.0 && seconds < 1e9).then(|| Duration::from_secs_f64(seconds))
        });
        interval.map(Self).ok_or_else(|| format!("must be a rate such as `100/s` or `30/m`, not `{text}`"))
    }
}
