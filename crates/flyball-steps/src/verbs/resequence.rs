use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use flyball_engine::{Ack, Message, MessageError, OperatorContext, Origin, Work};
use flyball_json::{Text, Value};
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

/// Roughly what is remembered of a key that has nothing held.
const KEY_BYTES: usize = 160;

/// Puts messages in order. A whole number leaves as soon as the one before it has; any other message waits for `within` or
/// the end of the input. One that comes after its turn leaves at once.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Resequence {
    /// What to order by. Text that is a number counts as that number.
    by: Expression,
    /// What the messages of one sequence have in common. Default: all are one sequence.
    key: Option<Expression>,
    /// The longest that a message waits for those before it. Default: until the input ends.
    within: Option<Duration>,
    /// The number that each sequence starts with. Default: 0, so that one which starts with 1 first waits for 0.
    #[serde(default)]
    from: u64,
}

struct Resequencing {
    by: Compiled,
    key: Option<Compiled>,
    within: Option<Time>,
    from: f64,
    hold: Hold,
    sequences: HashMap<Text, Sequence>,
    /// The sequences that have moved on since they were saved.
    moved: HashSet<Text>,
}

#[derive(Default)]
struct Sequence {
    waiting: BTreeSet<(Rank, u64)>,
    last: Option<Value>,
}

/// A value in jq's order.
#[derive(PartialEq)]
struct Rank(Value);

impl Eq for Rank {}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(&other.0)
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Verb for Resequence {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let resequencing = Resequencing {
            by: context.compiler.expression(&self.by)?,
            key: self.key.map(|key| context.compiler.expression(&key)).transpose()?,
            within: self.within.map(|within| microseconds(within.0)),
            from: self.from as f64,
            hold: Hold::default(),
            sequences: HashMap::new(),
            moved: HashSet::new(),
        };
        keeper("resequence", resequencing, context)
    }
}

impl Sequence {
    fn is_turn_of(&self, order: &Value, from: f64) -> bool {
        match (&self.last, order) {
            (Some(last), _) if order.compare(last).is_le() => true,
            (Some(Value::Number(last)), Value::Number(number)) => {
                last.to_f64().fract() == 0.0 && number.to_f64() == last.to_f64() + 1.0
            }
            (None, Value::Number(number)) => number.to_f64() == from,
            _ => false,
        }
    }
}

impl Resequencing {
    fn judge(&self, message: &Message, origin: &dyn Origin) -> Result<(Text, Value), MessageError> {
        let key = self.key.as_ref().map(|key| key.single(Some((message, origin)))).transpose()?;
        let order = match self.by.single(Some((message, origin)))? {
            Value::Null => {
                return Err(MessageError::new("expression", 400, "`by` gave null; check the field's name"));
            }
            Value::String(text) => text.trim().parse::<i64>().map_or(Value::String(text), Value::from),
            order => order,
        };
        Ok((key.as_ref().map(identity).unwrap_or_default().into(), order))
    }

    /// Releases what is in turn, and in any case all up to `through`.
    fn drain(&mut self, key: &Text, through: Option<&Value>, released: &mut Vec<Released>) {
        let Some(sequence) = self.sequences.get_mut(key) else { return };
        while let Some((Rank(order), _)) = sequence.waiting.first()
            && (through.is_some_and(|through| order.compare(through).is_le())
                || sequence.is_turn_of(order, self.from))
            && let Some((Rank(order), number)) = sequence.waiting.pop_first()
        {
            let Held { value, meta, ack, .. } = self.hold.remove(number);
            released.push(Released { value, meta, acks: vec![ack] });
            sequence.last = sequence.last.take().into_iter().chain([order]).max_by(Value::compare);
            self.moved.insert(key.clone());
        }
    }
}

impl Memory for Resequencing {
    const ADVICE: &str = "give it a shorter `within`, or say with `from` where its sequences start";

    fn take(&mut self, turn: &mut OperatorContext<'_>, now: Time, released: &mut Vec<Released>) {
        while let Some(mut message) = turn.take() {
            match self.judge(&message, turn.origin()) {
                Ok((key, order)) => {
                    let (meta, value, ack) =
                        (message.meta(turn.origin()), message.release(), turn.ack().share());
                    let number = self.hold.add(Held {
                        key: key.clone(),
                        order: order.clone(),
                        value,
                        meta,
                        since: now,
                        ack,
                    });
                    self.sequences.entry(key.clone()).or_default().waiting.insert((Rank(order), number));
                    self.drain(&key, None, released);
                }
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn release(&mut self, now: Time, released: &mut Vec<Released>) {
        while let Some((key, order)) =
            self.hold.overdue(self.within, now).map(|held| (held.key.clone(), held.order.clone()))
        {
            self.drain(&key, Some(&order), released);
        }
    }

    fn due(&self) -> Option<Time> {
        self.hold.due(self.within)
    }

    fn bytes(&self) -> usize {
        self.hold.bytes + self.sequences.len() * KEY_BYTES
    }

    fn save(&mut self, locker: &StateHandle) {
        self.hold.save(locker);
        for key in self.moved.drain() {
            self.sequences[&key].last.iter().for_each(|last| locker.put(format!("last {key}"), last));
        }
    }

    fn restore(
        &mut self,
        saved: BTreeMap<String, Value>,
        inherited: &Ack,
        _locker: &StateHandle,
        _now: Time,
    ) {
        for (key, last) in saved.iter().filter_map(|(row, last)| Some((row.strip_prefix("last ")?, last))) {
            self.sequences.entry(key.into()).or_default().last = Some(last.clone());
        }
        self.hold.restore(&saved, inherited, |number, held| {
            self.sequences
                .entry(held.key.clone())
                .or_default()
                .waiting
                .insert((Rank(held.order.clone()), number));
        });
    }
}
