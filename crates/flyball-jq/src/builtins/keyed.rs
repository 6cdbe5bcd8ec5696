//! Sorting, grouping and choosing the items of a list by their keys.

use flyball_json::{Array, Value};

use super::{Builtin, Invocation, function};
use crate::error::{Outcome, Stop};
use crate::meter::{ITEM, Meter};
use crate::ops;

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("sort", 0, |call| KeyedOp::Sort.by_value(&call)),
    function("unique", 0, |call| KeyedOp::Unique.by_value(&call)),
    function("min", 0, |call| KeyedOp::Min.by_value(&call)),
    function("max", 0, |call| KeyedOp::Max.by_value(&call)),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyedOp {
    Sort,
    Group,
    Unique,
    Min,
    Max,
}

impl KeyedOp {
    fn by_value(self, call: &Invocation) -> Outcome<Value> {
        match (&*call.input, self) {
            (Value::Array(items), _) => self.apply(call.meter, items, |position| Some(&items[position])),
            (other, Self::Min | Self::Max) => Err(self.type_error(other, other)),
            _ => call.fail("cannot be sorted, as it is not an array"),
        }
    }

    /// The error for an input that is not a list.
    pub fn type_error(self, input: &Value, keys: &Value) -> Stop {
        match self {
            Self::Min | Self::Max => Stop::about_both(input, keys, "cannot be iterated over"),
            _ => Stop::about_both(input, keys, "cannot be sorted, as they are not both arrays"),
        }
    }

    /// An item without a key comes before all others.
    pub fn apply<'k>(
        self,
        meter: &Meter,
        items: &[Value],
        key: impl Fn(usize) -> Option<&'k Value>,
    ) -> Outcome<Value> {
        if matches!(self, Self::Min | Self::Max) {
            return self.extreme(meter, items, key);
        }
        meter.allocate(items.len() * ITEM * if self == Self::Group { 2 } else { 1 })?;
        let order = ops::sorted_positions(meter, items.len(), &key)?;
        let pick =
            |positions: &[usize]| Value::Array(positions.iter().map(|&at| items[at].clone()).collect());
        // Sorting has paid for looking at each key.
        let groups = order.chunk_by(|&left, &right| key(left) == key(right));
        Ok(match self {
            Self::Group => groups.map(pick).collect::<Array>().into(),
            Self::Unique => groups.map(|group| items[group[0]].clone()).collect::<Array>().into(),
            _ => pick(&order),
        })
    }

    /// Of equal items, the least is the first and the greatest is the last.
    fn extreme<'k>(
        self,
        meter: &Meter,
        items: &[Value],
        key: impl Fn(usize) -> Option<&'k Value>,
    ) -> Outcome<Value> {
        meter.work(items.len())?;
        let mut best = 0;
        for position in 1..items.len() {
            let is_less = match (key(position), key(best)) {
                (Some(candidate), Some(best)) => ops::order(meter, candidate, best)?.is_lt(),
                (candidate, best) => candidate.is_none() && best.is_some(),
            };
            if is_less == (self == Self::Min) {
                best = position;
            }
        }
        Ok(items.get(best).cloned().unwrap_or_default())
    }
}
