use std::collections::{HashMap, HashSet, hash_map};

use flyball_component::state::{Rows, StateHandle, StateKind, from_row};
use flyball_component::stateful::{self, DamagedState, Micros, Released, Stateful};
use flyball_component::{BuildContext, Built, Role, Verb};
use flyball_engine::OperatorContext;
use flyball_json::{Object, Value};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use super::convert::{from_value, guarded, to_value};
use super::{Error, InvalidSetting};

/// Roughly what the tables take for each key.
const ENTRY_BYTES: usize = 128;

/// A verb that remembers something for each key, from one message to the next.
///
/// One thread at a time runs it, in the order of input, and it must not wait. With `--state`, what it remembers is saved
/// in checkpoints and kept for later runs with the same `--id`. It counts towards `limits.held`.
pub trait StatefulStep: DeserializeOwned + JsonSchema + Send + 'static {
    /// What a flow calls it.
    const NAME: &str;

    /// The settings that its saved state is meaningless without. A change to one is refused.
    const IDENTITY: &[&str] = &[];

    /// What it takes. A message that is no such thing fails alone.
    type Input: DeserializeOwned;

    /// What it sends.
    type Output: Serialize;

    /// What it remembers for one key. A new key starts with the default.
    type State: Serialize + DeserializeOwned + Default + Send;

    /// Gives the message to send, if there is one, and may change the `state` of the input's key.
    ///
    /// # Errors
    ///
    /// An error fails this message alone. Changes that it has made to `state` stay.
    fn process(&self, input: Self::Input, state: &mut Self::State) -> Result<Option<Self::Output>, Error>;

    /// The key of a message. By default all have the same.
    fn key(&self, _input: &Self::Input) -> String {
        String::new()
    }

    /// Checks its settings when the flow is loaded, also by `flyball check`.
    ///
    /// # Errors
    ///
    /// If one cannot be used.
    fn check(&self) -> Result<(), InvalidSetting> {
        Ok(())
    }
}

/// The stored format: each key's state is `{key, state}`, in the row `RUN-HASH`. The row of the last run that has
/// succeeded stays beside this run's, which is dropped if this run is given up.
struct KeyedStep<S: StatefulStep> {
    step: S,
    entries: HashMap<String, Entry<S::State>>,
    changed: HashSet<String>,
    bytes: usize,
}

#[derive(Default)]
struct Entry<T> {
    state: T,
    updates: u64,
    bytes: usize,
}

pub(crate) fn stateful_verb<S: StatefulStep>() -> Verb {
    Verb { count_entries, forget_key, ..Verb::new::<S>(S::NAME, Role::Operator, build::<S>) }
}

fn build<S: StatefulStep>(context: &BuildContext<'_>) -> Result<Built, ConfigError> {
    let step: S = context.read_settings()?;
    step.check().map_err(|invalid| invalid.locate(context))?;
    stateful::build(KeyedStep { step, entries: HashMap::new(), changed: HashSet::new(), bytes: 0 }, context)
}

fn key_of(row: &Value) -> Option<&str> {
    row.field("key")?.as_str()
}

fn count_entries(rows: &Rows) -> usize {
    HashSet::<&str>::from_iter(rows.values().filter_map(key_of)).len()
}

fn forget_key(rows: &mut Rows, key: &Value) -> Option<bool> {
    Some(rows.extract_if(.., |_, row| key_of(row) == Some(&key.to_text())).count() > 0)
}

impl<S: StatefulStep> KeyedStep<S> {
    fn process_one(&mut self, message: &Value) -> Result<Option<Value>, Error> {
        let input = from_value(S::NAME, message)?;
        let key = self.step.key(&input);
        let entry = self.entries.entry(key.clone()).or_default();
        let output = self.step.process(input, &mut entry.state);
        entry.updates += 1;
        // Measuring a state that keeps growing at each update would take quadratic time.
        if entry.updates.is_power_of_two() {
            self.bytes -= entry.bytes;
            entry.bytes = ENTRY_BYTES + 2 * key.len() + to_value(S::NAME, &entry.state)?.weight(usize::MAX);
            self.bytes += entry.bytes;
        }
        self.changed.insert(key);
        output?.map(|output| to_value(S::NAME, &output)).transpose()
    }
}

impl<S: StatefulStep> Stateful for KeyedStep<S> {
    const KIND: StateKind = StateKind::Keys;
    const IDENTITY: &[&str] = S::IDENTITY;
    const ADVICE: &str = "give it fewer keys";

    fn process(&mut self, input: &mut OperatorContext<'_>, _now: Micros, _released: &mut Vec<Released>) {
        while let Some(message) = input.take() {
            match guarded(S::NAME, || self.process_one(message.value())) {
                Ok(Some(output)) => input.send(0, message.result(0, output)),
                Ok(None) => {}
                Err(error) => input.fail(&message, error.into_message_error()),
            }
        }
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn save(&mut self, state: &StateHandle) {
        for key in self.changed.drain() {
            // A state that cannot be written is saved as a row without it, which the next run refuses.
            let saved = to_value(S::NAME, &self.entries[&key].state).map(|value| ("state", value));
            let row_key = format!("{}{:032x}", state.run_prefix(), xxh3_128(key.as_bytes()));
            state
                .put(row_key, &Object::from_iter([("key", key.into())].into_iter().chain(saved.ok())).into());
        }
    }

    fn restore(
        &mut self,
        saved: Rows,
        _ack: &flyball_engine::Ack,
        state: &StateHandle,
        _now: Micros,
    ) -> Result<(), DamagedState> {
        let this_run = state.run_prefix();
        let mut has_earlier_row = HashSet::new();
        // The latest run comes first.
        for (row_key, row) in saved.into_iter().rev() {
            let damaged = || DamagedState(row_key.clone());
            let key = key_of(&row).ok_or_else(damaged)?.to_string();
            if !row_key.starts_with(&this_run) && !has_earlier_row.insert(key.clone()) {
                state.remove(row_key);
            } else if let hash_map::Entry::Vacant(vacant) = self.entries.entry(key) {
                let bytes = ENTRY_BYTES + row.weight(usize::MAX);
                let state = row.field("state").and_then(from_row).ok_or_else(damaged)?;
                vacant.insert(Entry { state, updates: 0, bytes });
                self.bytes += bytes;
            }
        }
        Ok(())
    }
}
