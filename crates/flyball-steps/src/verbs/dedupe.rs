use std::collections::BTreeMap;

use flyball_engine::{Ack, MessageError, OperatorContext, Work};
use flyball_json::Value;
use flyball_workflow::Time;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::checkpoint::StateHandle;
use crate::context::Context;
use crate::memory::{Memory, Released, Seen, identity, keeper};
use crate::settings::{Compiled, Expression};
use crate::workflows::microseconds;

/// Drops messages whose key has been seen. With `--state`, keys are kept for later runs with the same `--id`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Dedupe {
    /// What makes two messages the same. Default: the whole message.
    key: Option<Expression>,
    /// How long a key is remembered after it was first seen. Default: for ever.
    within: Option<Duration>,
}

struct Deduping {
    key: Option<Compiled>,
    seen: Seen,
}

impl Verb for Dedupe {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let key = self.key.map(|key| context.compiler.expression(&key)).transpose()?;
        keeper(
            "dedupe",
            Deduping { key, seen: Seen::new(self.within.map(|within| microseconds(within.0))) },
            context,
        )
    }
}

impl Memory for Deduping {
    const OUTLASTS_RUN: bool = true;
    const ADVICE: &str = "give it a shorter `within`";

    fn take(&mut self, turn: &mut OperatorContext<'_>, now: Time, _released: &mut Vec<Released>) {
        while let Some(message) = turn.take() {
            match self.key.as_ref().map(|key| key.single(Some((&message, turn.origin())))).transpose() {
                // A misspelled field would otherwise have every message after the first dropped.
                Ok(Some(Value::Null)) => turn.fail(
                    &message,
                    MessageError::new("expression", 400, "`key` gave null; check the field's name"),
                ),
                Ok(key) if self.seen.insert(&identity(key.as_ref().unwrap_or(message.value())), now) => {
                    turn.send(0, message)
                }
                Ok(_) => {}
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }

    fn save(&mut self, locker: &StateHandle) {
        self.seen.save(locker);
    }

    fn restore(&mut self, saved: BTreeMap<String, Value>, _inherited: &Ack, locker: &StateHandle, now: Time) {
        self.seen.restore(saved, locker, now);
    }
}
