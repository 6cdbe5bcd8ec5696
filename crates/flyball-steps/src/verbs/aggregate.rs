use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;

use flyball_engine::{Ack, Message, MessageError, OperatorContext, Origin, Work};
use flyball_json::{Object, Text, Value};
use flyball_workflow::Time;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::checkpoint::StateHandle;
use crate::context::Context;
use crate::memory::{Held, Hold, Memory, Released, identity, keeper};
use crate::settings::{Compiled, Expression};
use crate::workflows::microseconds;

/// Gathers messages into groups, and sends each group as a list when the first of its conditions is met. Open groups
/// are sent when the input ends, oldest first. A list has the `$meta` of its first message.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Aggregate {
    /// What the messages of one group have in common. Default: all are one group.
    key: Option<Expression>,
    /// The most messages in a group.
    size: Option<NonZeroUsize>,
    /// A condition on a message that makes it the last of its group.
    until: Option<Expression>,
    /// The longest time from a group's first message.
    within: Option<Duration>,
}

struct Aggregating {
    key: Option<Compiled>,
    size: usize,
    until: Option<Compiled>,
    within: Option<Time>,
    hold: Hold,
    groups: HashMap<Text, Vec<u64>>,
}

impl Verb for Aggregate {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let aggregating = Aggregating {
            key: self.key.map(|key| context.compiler.expression(&key)).transpose()?,
            size: self.size.map_or(usize::MAX, NonZeroUsize::get),
            until: self.until.map(|until| context.compiler.condition(&until)).transpose()?,
            within: self.within.map(|within| microseconds(within.0)),
            hold: Hold::default(),
            groups: HashMap::new(),
        };
        keeper("aggregate", aggregating, context)
    }
}

impl Aggregating {
    /// Its key, and whether it is the last of its group.
    fn judge(&self, message: &Message, origin: &dyn Origin) -> Result<(Text, bool), MessageError> {
        let key = self.key.as_ref().map(|key| key.single(Some((message, origin)))).transpose()?;
        let is_last = self.until.as_ref().map_or(Ok(false), |until| until.holds(message, origin))?;
        Ok((key.as_ref().map(identity).unwrap_or_default().into(), is_last))
    }

    fn close(&mut self, key: &Text) -> Released {
        let (mut values, mut first_meta, mut acks) = (Vec::new(), None, Vec::<Ack>::new());
        for number in self.groups.remove(key).unwrap_or_default() {
            let Held { value, meta, ack, .. } = self.hold.remove(number);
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

impl Memory for Aggregating {
    const ADVICE: &str = "give it a smaller `size` or a shorter `within`";

    fn take(&mut self, turn: &mut OperatorContext<'_>, now: Time, released: &mut Vec<Released>) {
        while let Some(mut message) = turn.take() {
            let (key, is_last) = match self.judge(&message, turn.origin()) {
                Ok(verdict) => verdict,
                Err(failure) => {
                    turn.fail(&message, failure);
                    continue;
                }
            };
            let group = self.groups.entry(key.clone()).or_default();
            let meta = if group.is_empty() { message.meta(turn.origin()) } else { Object::new() };
            let (value, ack) = (message.release(), turn.ack().share());
            group.push(self.hold.add(Held {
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

    fn release(&mut self, now: Time, released: &mut Vec<Released>) {
        while let Some(key) = self.hold.overdue(self.within, now).map(|held| held.key.clone()) {
            released.push(self.close(&key));
        }
    }

    fn due(&self) -> Option<Time> {
        self.hold.due(self.within)
    }

    fn bytes(&self) -> usize {
        self.hold.bytes
    }

    fn save(&mut self, locker: &StateHandle) {
        self.hold.save(locker);
    }

    fn restore(
        &mut self,
        saved: BTreeMap<String, Value>,
        inherited: &Ack,
        _locker: &StateHandle,
        _now: Time,
    ) {
        self.hold.restore(&saved, inherited, |number, held| {
            self.groups.entry(held.key.clone()).or_default().push(number)
        });
    }
}
