use std::collections::HashMap;
use std::num::NonZeroUsize;

use flyball_component::settings::{Compiled, Duration, Expression};
use flyball_component::state::{Rows, StateHandle, StateKind};
use flyball_component::stateful::{self, DamagedState, Micros, Released, Stateful, canonical_key, micros};
use flyball_component::{BuildContext, Built, Component, Grouping};
use flyball_engine::{Ack, Message, MessageError, OperatorContext, Origin};
use flyball_json::{Object, Text, Value};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::held::{self, HeldMessage, HeldMessages};

/// Gathers messages into groups, and sends each group as a list when the first of its conditions is met. Open groups
/// are sent when the input ends, oldest first. A list has the `$meta` of its first message.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Aggregate {
    /// What the messages of one group have in common. Default: all are one group.
    key: Option<Expression>,
    /// The most messages in a group.
    size: Option<NonZeroUsize>,
    /// A condition on a message that makes it the last of its group.
    until: Option<Expression>,
    /// The longest time from a group's first message.
    within: Option<Duration>,
}

struct AggregateStep {
    key: Option<Compiled>,
    size: usize,
    until: Option<Compiled>,
    within: Option<Micros>,
    held: HeldMessages,
    groups: HashMap<Text, Vec<u64>>,
}

impl Component for Aggregate {
    const NAME: &str = "aggregate";
    const GROUPING: Grouping = Grouping::Regroup;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let step = AggregateStep {
            key: self.key.map(|key| context.compiler.expression(&key)).transpose()?,
            size: self.size.map_or(usize::MAX, NonZeroUsize::get),
            until: self.until.map(|until| context.compiler.condition(&until)).transpose()?,
            within: self.within.map(|within| micros(within.0)),
            held: HeldMessages::default(),
            groups: HashMap::new(),
        };
        stateful::build(step, context)
    }

    fn count_entries(rows: &Rows) -> usize {
        held::count(rows)
    }

    fn forget_key(rows: &mut Rows, key: &Value) -> Option<bool> {
        Some(held::forget(rows, &canonical_key(key)))
    }
}

impl AggregateStep {
    /// Its key, and whether it is the last of its group.
    fn evaluate(&self, message: &Message, origin: &dyn Origin) -> Result<(Text, bool), MessageError> {
        let key = self.key.as_ref().map(|key| key.single(Some((message, origin)))).transpose()?;
        let is_last = self.until.as_ref().map_or(Ok(false), |until| until.holds(message, origin))?;
        Ok((key.as_ref().map(canonical_key).unwrap_or_default().into(), is_last))
    }

    fn close(&mut self, key: &Text) -> Released {
        let mut values = Vec::new();
        let mut first_meta = None;
        let mut acks = Vec::<Ack>::new();
        for number in self.groups.remove(key).unwrap_or_default() {
            let HeldMessage { value, meta, ack, .. } = self.held.remove(number);
            values.push(value);
            first_meta.get_or_insert(meta);
            if acks.last().is_some_and(|last| last.is_same(&ack)) { ack.settle() } else { acks.push(ack) }
        }
        Released {
            value: Value::Array(values.into_iter().collect()),
            meta: first_meta.unwrap_or_default(),
            acks,
        }
    }
}

impl Stateful for AggregateStep {
    const KIND: StateKind = StateKind::Messages;
    const IDENTITY: &[&str] = &["key"];
    const ADVICE: &str = "give it a smaller `size` or a shorter `within`";

    fn process(&mut self, input: &mut OperatorContext<'_>, now: Micros, released: &mut Vec<Released>) {
        while let Some(mut message) = input.take() {
            let (key, is_last) = match self.evaluate(&message, input.origin()) {
                Ok(evaluated) => evaluated,
                Err(error) => {
                    input.fail(&message, error);
                    continue;
                }
            };
            let group = self.groups.entry(key.clone()).or_default();
            let meta = if group.is_empty() { message.meta(input.origin()) } else { Object::new() };
            let value = message.release();
            let ack = input.ack().share();
            group.push(self.held.add(HeldMessage {
                key: key.clone(),
                order: Value::Null,
                value,
                meta,
                since: now,
                ack,
            }));
            if is_last || group.len() >= self.size {
                released.push(self.close(&key));
            }
        }
    }

    fn release(&mut self, now: Micros, released: &mut Vec<Released>) {
        while let Some(key) = self.held.overdue(self.within, now).map(|held| held.key.clone()) {
            released.push(self.close(&key));
        }
    }

    fn due(&self) -> Option<Micros> {
        self.held.due(self.within)
    }

    fn bytes(&self) -> usize {
        self.held.bytes + held::table_bytes::<(Text, Vec<u64>)>(self.groups.capacity())
    }

    fn save(&mut self, state: &StateHandle) {
        self.held.save(state);
    }

    fn restore(
        &mut self,
        saved: Rows,
        ack: &Ack,
        _state: &StateHandle,
        _now: Micros,
    ) -> Result<(), DamagedState> {
        self.held.restore(&saved, ack, |number, held| {
            self.groups.entry(held.key.clone()).or_default().push(number)
        })
    }
}
