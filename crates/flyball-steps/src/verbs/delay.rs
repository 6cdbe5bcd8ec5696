use std::sync::Arc;

use flyball_engine::{Attendant, Failure, Message, Origin, Pending, Waiter, Work};
use flyball_yaml::Mistake;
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
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        let Template(written) = &self.duration;
        let pattern = context.compiler.pattern(written)?;
        Ok(Work::Waiter(Box::new(match pattern.fixed() {
            Some(text) => Delaying::Fixed(parse(&text).map_err(|failure| written.mistake(failure))?),
            None => Delaying::PerMessage(pattern),
        })))
    }
}

fn parse(text: &str) -> Result<Duration, Failure> {
    text.parse().map_err(|reason| Failure::new("expression", 400, format_args!("`delay` {reason}")))
}

impl Waiter for Delaying {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        attendant: &Attendant,
    ) -> Result<Pending, Failure> {
        let Duration(wait) = match self {
            Self::Fixed(duration) => *duration,
            Self::PerMessage(pattern) => parse(&pattern.text(message, &**origin)?)?,
        };
        Ok(pass_after(wait, message, attendant))
    }
}

pub(super) fn pass_after(wait: std::time::Duration, message: &Message, attendant: &Attendant) -> Pending {
    let (sleep, value) = (attendant.sleep(wait), message.value().clone());
    Box::pin(async move {
        sleep.await;
        Ok(vec![value])
    })
}
