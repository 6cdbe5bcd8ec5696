use flyball_component::settings::{Compiled, Duration, Expression};
use flyball_component::state::{Rows, StateHandle, StateKind};
use flyball_component::stateful::{self, DamagedState, Micros, Released, Stateful, canonical_key, micros};
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{Ack, MessageError, OperatorContext};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::seen_keys::{self, SeenKeys};

/// Drops messages whose key has been seen. With `--state`, keys are kept for later runs with the same `--id`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Dedupe {
    /// What makes two messages the same. Default: the whole message.
    key: Option<Expression>,
    /// How long a key is remembered after it was first seen. Default: for ever.
    within: Option<Duration>,
}

struct DedupeStep {
    key: Option<Compiled>,
    seen: SeenKeys,
}

impl Component for Dedupe {
    const NAME: &str = "dedupe";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let key = self.key.map(|key| context.compiler.expression(&key)).transpose()?;
        let seen = SeenKeys::new(self.within.map(|within| micros(within.0)));
        stateful::build(DedupeStep { key, seen }, context)
    }

    fn count_entries(rows: &Rows) -> usize {
        seen_keys::count(rows)
    }

    fn forget_key(rows: &mut Rows, key: &Value) -> Option<bool> {
        Some(seen_keys::forget(rows, &canonical_key(key)))
    }
}

impl Stateful for DedupeStep {
    const KIND: StateKind = StateKind::Keys;
    const IDENTITY: &[&str] = &["key"];
    const ADVICE: &str = "give it a shorter `within`";

    fn process(&mut self, input: &mut OperatorContext<'_>, now: Micros, _released: &mut Vec<Released>) {
        while let Some(message) = input.take() {
            match self.key.as_ref().map(|key| key.single(Some((&message, input.origin())))).transpose() {
                // A misspelled field would otherwise have every message after the first dropped.
                Ok(Some(Value::Null)) => input.fail(
                    &message,
                    MessageError::new("expression", 400, "`key` gave null; check the field's name"),
                ),
                Ok(key) if self.seen.insert(&canonical_key(key.as_ref().unwrap_or(message.value())), now) => {
                    input.send(0, message)
                }
                Ok(_) => {}
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }

    fn save(&mut self, state: &StateHandle) {
        self.seen.save(state);
    }

    fn restore(
        &mut self,
        saved: Rows,
        _ack: &Ack,
        state: &StateHandle,
        now: Micros,
    ) -> Result<(), DamagedState> {
        self.seen.restore(saved, state, now)
    }
}
