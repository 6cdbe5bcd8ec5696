use std::sync::Arc;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, Work};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::context::Context;
use crate::settings::{Pattern, Template};

/// Holds each message for a while. A waiting message holds no thread, and `concurrency` says how many wait
/// at once.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Delay {
    /// How long: `250ms`, `30s`, `2h`, or `${ .wait }ms` for a time that each message brings.
    duration: Template,
}

enum Delaying {
    Fixed(Duration),
    PerMessage(Pattern),
}

impl Verb for Delay {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let Template(written) = &self.duration;
        let pattern = context.compiler.pattern(written)?;
        Ok(Work::Async(Box::new(match pattern.fixed() {
            Some(text) => Delaying::Fixed(parse(&text).map_err(|failure| written.error(failure))?),
            None => Delaying::PerMessage(pattern),
        })))
    }
}

fn parse(text: &str) -> Result<Duration, MessageError> {
    text.parse().map_err(|reason| MessageError::new("expression", 400, format_args!("`delay` {reason}")))
}

impl AsyncOperator for Delaying {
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
    let (sleep, value) = (call_context.sleep(wait), message.value().clone());
    Box::pin(async move {
        sleep.await;
        Ok(vec![value])
    })
}
