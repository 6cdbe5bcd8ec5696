use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_component::clock::Clock;
use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Logger};
use flyball_engine::{MessageError, OperatorContext, Transform};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes an expression that gives a deadline, in RFC 3339 or as seconds since 1970; null is none. A message that is past it
/// fails with the type `expired`, or is dropped if nothing takes failed messages.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Expire(Expression);

struct ExpireStep {
    deadline: Compiled,
    log: Logger,
    clock: Clock,
    has_warned: AtomicBool,
}

impl Component for Expire {
    const NAME: &str = "expire";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        Ok(Built::transform(ExpireStep {
            deadline: context.compiler.expression(&self.0)?,
            log: context.log(),
            clock: context.services().clock.clone(),
            has_warned: false.into(),
        }))
    }
}

fn parse_deadline(deadline: Value) -> Result<Option<Timestamp>, MessageError> {
    let text = deadline.to_text();
    let time = match text.trim().parse::<f64>() {
        _ if matches!(deadline, Value::Null) => return Ok(None),
        Ok(seconds) => Timestamp::from_microsecond((seconds * 1e6) as i64).ok(),
        Err(_) => text.trim().parse().ok(),
    };
    let reason = || {
        format!(
            "{deadline} is not a deadline; give seconds since 1970, or a time with its zone as in `2030-01-31T12:00:00Z`"
        )
    };
    time.map(Some).ok_or_else(|| MessageError::new("expression", 400, reason()))
}

impl Transform for ExpireStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        let now = self.clock.now();
        while let Some(message) = input.take() {
            let deadline = self.deadline.single(Some((&message, input.origin()))).and_then(parse_deadline);
            match deadline.map(|deadline| deadline.filter(|&deadline| deadline <= now)) {
                Ok(None) => input.send(0, message),
                Ok(Some(time)) if input.has_error_reader() => input.fail(
                    &message,
                    MessageError::new("expired", 410, format_args!("its deadline was {time}")),
                ),
                Ok(Some(_)) if self.has_warned.swap(true, Relaxed) => {}
                Ok(Some(_)) => self
                    .log
                    .warn("messages past their deadline are dropped; a `dead_letter` file would keep them"),
                Err(error) => input.fail(&message, error),
            }
        }
    }
}
