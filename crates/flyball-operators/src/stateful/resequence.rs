use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};

use flyball_component::settings::{Compiled, Duration, Expression};
use flyball_component::state::{Rows, StateHandle, StateKind};
use flyball_component::stateful::{self, DamagedState, Micros, Released, Stateful, canonical_key, micros};
use flyball_component::{BuildContext, Built, Component, Grouping};
use flyball_engine::{Ack, Message, MessageError, OperatorContext, Origin};
use flyball_json::{Text, Value};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::held::{self, HeldMessage, HeldMessages};

/// The row `last KEY` has the last value that the sequence with that key has sent.
const LAST_PREFIX: &str = "last ";
/// The first node of a sequence's tree of waiting messages, however few it has.
const TREE_BYTES: usize = 16 + 11 * size_of::<(SortKey, u64)>();

/// Puts messages in order. A whole number leaves as soon as the one before it has; any other message waits for `within` or
/// the end of the input. One that comes after its turn leaves at once.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Resequence {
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

struct ResequenceStep {
    by: Compiled,
    key: Option<Compiled>,
    within: Option<Micros>,
    from: f64,
    held: HeldMessages,
    sequences: HashMap<Text, Sequence>,
    /// The sequences that have moved on since they were saved.
    moved: HashSet<Text>,
    /// What the sequences take outside their table.
    sequence_bytes: usize,
}

#[derive(Default)]
struct Sequence {
    waiting: BTreeSet<(SortKey, u64)>,
    last: Option<Value>,
}

/// A value in jq's order.
#[derive(PartialEq)]
struct SortKey(Value);

impl Eq for SortKey {}

impl Ord for SortKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(&other.0)
    }
}

impl PartialOrd for SortKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Component for Resequence {
    const NAME: &str = "resequence";
    const GROUPING: Grouping = Grouping::Regroup;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let step = ResequenceStep {
            by: context.compiler.expression(&self.by)?,
            key: self.key.map(|key| context.compiler.expression(&key)).transpose()?,
            within: self.within.map(|within| micros(within.0)),
            from: self.from as f64,
            held: HeldMessages::default(),
            sequences: HashMap::new(),
            moved: HashSet::new(),
            sequence_bytes: 0,
        };
        stateful::build(step, context)
    }

    fn count_entries(rows: &Rows) -> usize {
        held::count(rows)
    }

    fn forget_key(rows: &mut Rows, key: &Value) -> Option<bool> {
        let key = canonical_key(key);
        let had_position = rows.remove(&format!("{LAST_PREFIX}{key}")).is_some();
        Some(held::forget(rows, &key) || had_position)
    }
}

impl Sequence {
    fn bytes(&self) -> usize {
        let tree = if self.waiting.is_empty() { 0 } else { TREE_BYTES };
        tree + self.last.as_ref().map_or(0, |last| last.weight(usize::MAX) - size_of::<Value>())
    }

    fn is_next(&self, order: &Value, from: f64) -> bool {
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

impl ResequenceStep {
    fn evaluate(&self, message: &Message, origin: &dyn Origin) -> Result<(Text, Value), MessageError> {
        let key = self.key.as_ref().map(|key| key.single(Some((message, origin)))).transpose()?;
        let order = match self.by.single(Some((message, origin)))? {
            Value::Null => {
                return Err(MessageError::new("expression", 400, "`by` gave null; check the field's name"));
            }
            Value::String(text) => text.trim().parse::<i64>().map_or(Value::String(text), Value::from),
            order => order,
        };
        Ok((key.as_ref().map(canonical_key).unwrap_or_default().into(), order))
    }

    /// Changes the sequence with this key, which starts if it is new.
    fn edit(&mut self, key: &Text, change: impl FnOnce(&mut Sequence)) {
        let sequence = self.sequences.entry(key.clone()).or_insert_with(|| {
            self.sequence_bytes += key.len();
            Sequence::default()
        });
        self.sequence_bytes -= sequence.bytes();
        change(sequence);
        self.sequence_bytes += sequence.bytes();
    }

    /// Releases what is in turn, and in any case all up to `through`.
    fn drain(&mut self, key: &Text, through: Option<&Value>, released: &mut Vec<Released>) {
        let Some(sequence) = self.sequences.get_mut(key) else { return };
        self.sequence_bytes -= sequence.bytes();
        while let Some((SortKey(order), _)) = sequence.waiting.first()
            && (through.is_some_and(|through| order.compare(through).is_le())
                || sequence.is_next(order, self.from))
            && let Some((SortKey(order), number)) = sequence.waiting.pop_first()
        {
            let HeldMessage { value, meta, ack, .. } = self.held.remove(number);
            released.push(Released { value, meta, acks: vec![ack] });
            sequence.last = sequence.last.take().into_iter().chain([order]).max_by(Value::compare);
            self.moved.insert(key.clone());
        }
        if sequence.waiting.is_empty() {
            // A tree that has been emptied keeps its first node.
            sequence.waiting = BTreeSet::new();
        }
        self.sequence_bytes += sequence.bytes();
    }
}

impl Stateful for ResequenceStep {
    const KIND: StateKind = StateKind::Messages;
    const IDENTITY: &[&str] = &["by", "key"];
    const ADVICE: &str = "give it a shorter `within`, or say with `from` where its sequences start";

    fn process(&mut self, input: &mut OperatorContext<'_>, now: Micros, released: &mut Vec<Released>) {
        while let Some(mut message) = input.take() {
            match self.evaluate(&message, input.origin()) {
                Ok((key, order)) => {
                    let meta = message.meta(input.origin());
                    let value = message.release();
                    let ack = input.ack().share();
                    let number = self.held.add(HeldMessage {
                        key: key.clone(),
                        order: order.clone(),
                        value,
                        meta,
                        since: now,
                        ack,
                    });
                    self.edit(&key, |sequence| sequence.waiting.extend([(SortKey(order), number)]));
                    self.drain(&key, None, released);
                }
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn release(&mut self, now: Micros, released: &mut Vec<Released>) {
        while let Some((key, order)) =
            self.held.overdue(self.within, now).map(|held| (held.key.clone(), held.order.clone()))
        {
            self.drain(&key, Some(&order), released);
        }
    }

    fn due(&self) -> Option<Micros> {
        self.held.due(self.within)
    }

    fn bytes(&self) -> usize {
        let tables = held::table_bytes::<(Text, Sequence)>(self.sequences.capacity())
            + held::table_bytes::<Text>(self.moved.capacity());
        self.held.bytes + self.sequence_bytes + tables
    }

    fn save(&mut self, state: &StateHandle) {
        self.held.save(state);
        for key in self.moved.drain() {
            self.sequences[&key].last.iter().for_each(|last| state.put(format!("{LAST_PREFIX}{key}"), last));
        }
    }

    fn restore(
        &mut self,
        saved: Rows,
        ack: &Ack,
        _state: &StateHandle,
        _now: Micros,
    ) -> Result<(), DamagedState> {
        for (key, last) in saved.iter().filter_map(|(row, last)| Some((row.strip_prefix(LAST_PREFIX)?, last)))
        {
            self.sequences.entry(key.into()).or_default().last = Some(last.clone());
        }
        self.held.restore(&saved, ack, |number, held| {
            self.sequences
                .entry(held.key.clone())
                .or_default()
                .waiting
                .insert((SortKey(held.order.clone()), number));
        })?;
        self.sequence_bytes = self.sequences.iter().map(|(key, sequence)| key.len() + sequence.bytes()).sum();
        Ok(())
    }
}
