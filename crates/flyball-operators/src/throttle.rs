use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::settings;
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Timers ring a little late. Up to this much is made up for, or high rates could not be reached.
const SLACK: Duration = Duration::from_millis(2);

/// Lets messages pass evenly, at no more than a rate. Time in which none came is not saved up.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Throttle {
    /// A number for each unit of time: `100/s`, `30/m`, `1000/h`, or `5/250ms`.
    #[schemars(with = "String")]
    rate: Rate,
}

/// The time from one message to the next.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Rate(Duration);

struct ThrottleStep {
    interval: Duration,
    next: Mutex<Option<Instant>>,
}

impl Component for Throttle {
    const NAME: &str = "throttle";

    fn build(self, _context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        Ok(Built::async_operator(ThrottleStep { interval: self.rate.0, next: Mutex::default() }))
    }
}

impl AsyncOperator for ThrottleStep {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let now = call_context.now();
        let mut next = self.next.lock();
        let slot = next.filter(|&next| next + SLACK >= now).unwrap_or(now);
        *next = Some(slot + self.interval);
        Ok(crate::delay::pass_after(slot.saturating_duration_since(now), message, call_context))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Sequential
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let interval = text.split_once('/').and_then(|(count, unit)| {
            let (count, unit): (f64, _) = (count.trim().parse().ok()?, unit.trim());
            let settings::Duration(period) = unit.parse().or_else(|_| format!("1{unit}").parse()).ok()?;
            let seconds = period.as_secs_f64() / count;
            (seconds > 0.0 && seconds < 1e9).then(|| Duration::from_secs_f64(seconds))
        });
        interval.map(Self).ok_or_else(|| format!("must be a rate such as `100/s` or `30/m`, not `{text}`"))
    }
}
