use std::sync::Arc;

use flyball_component::settings::{Duration, Pattern, Template};
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Holds each message for a while. A waiting message holds no thread, and `concurrency` says how many wait
/// at once.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Delay {
    /// How long: `250ms`, `30s`, `2h`, or `${ .wait }ms` for a time that each message brings.
    duration: Template,
}

enum DelayStep {
    Fixed(Duration),
    PerMessage(Pattern),
}

impl Component for Delay {
    const NAME: &str = "delay";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let Template(written) = &self.duration;
        let pattern = context.compiler.pattern(written)?;
        Ok(Built::async_operator(match pattern.fixed() {
            Some(text) => DelayStep::Fixed(parse(&text).map_err(|error| written.error(error))?),
            None => DelayStep::PerMessage(pattern),
        }))
    }
}

fn parse(text: &str) -> Result<Duration, MessageError> {
    text.parse().map_err(|reason| MessageError::new("expression", 400, format_args!("`delay` {reason}")))
}

impl AsyncOperator for DelayStep {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let Duration(wait) = match self {
            Self::Fixed(duration) => *duration,
            Self::PerMessage(pattern) => parse(&pattern.text(message, &**origin)?)?,
        };
        Ok(pass_after(wait, message, call_context))
    }
}

pub(super) fn pass_after(
    wait: std::time::Duration,
    message: &Message,
    call_context: &CallContext,
) -> CallFuture {
    let sleep = call_context.sleep(wait);
    let value = message.value().clone();
    Box::pin(async move {
        sleep.await;
        Ok(vec![value])
    })
}
