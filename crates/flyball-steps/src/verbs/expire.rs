use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::{MessageError, OperatorContext, Transform, Work};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::clock::Clock;
use crate::context::Context;
use crate::settings::{Compiled, Expression};
use crate::{Level, Log};

/// Takes an expression that gives a deadline, in RFC 3339 or as seconds since 1970; null is none. A message that is past it
/// fails with the type `expired`, or is dropped if nothing takes failed messages.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Expire(Expression);

struct Expiring {
    deadline: Compiled,
    step: String,
    log: Arc<dyn Log>,
    clock: Clock,
    has_warned: AtomicBool,
}

impl Verb for Expire {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let (deadline, step, log) =
            (context.compiler.expression(&self.0)?, context.step.clone(), context.log.clone());
        Ok(Work::Transform(Box::new(Expiring {
            deadline,
            step,
            log,
            clock: context.services.clock.clone(),
            has_warned: false.into(),
        })))
    }
}

fn time(deadline: Value) -> Result<Option<Timestamp>, MessageError> {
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

impl Transform for Expiring {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        let now = self.clock.now();
        while let Some(message) = turn.take() {
            match self
                .deadline
                .single(Some((&message, turn.origin())))
                .and_then(time)
                .map(|time| time.filter(|&time| time <= now))
            {
                Ok(None) => turn.send(0, message),
                Ok(Some(time)) if turn.has_error_reader() => turn.fail(
                    &message,
                    MessageError::new("expired", 410, format_args!("its deadline was {time}")),
                ),
                Ok(Some(_)) if self.has_warned.swap(true, Relaxed) => {}
                Ok(Some(_)) => self.log.write(
                    Level::Warn,
                    &self.step,
                    "messages past their deadline are dropped; a `dead_letter` file would keep them",
                ),
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }
}
