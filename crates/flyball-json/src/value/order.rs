//! Equality and order of values, as jq defines them.

use std::cmp::Ordering;

use crate::{Number, Object, Text, Value, with_stack};

impl Value {
    /// jq's order for sorting: null, false, true, numbers, strings, lists, objects.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.compare(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => compare_lists(left.iter(), right.iter()),
            (Self::Object(left), Self::Object(right)) => compare_objects(left, right),
            _ => self.rank().cmp(&other.rank()),
        }
    }

    #[inline]
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(false) => 1,
            Self::Bool(true) => 2,
            Self::Number(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }
}

fn compare_lists<'a, L: ExactSizeIterator<Item = &'a Value>>(left: L, right: L) -> Ordering {
    let by_length = left.len().cmp(&right.len());
    with_stack(|| left.zip(right).map(|(left, right)| left.compare(right)).find(|order| order.is_ne()))
        .unwrap_or(by_length)
}

fn compare_objects(left: &Object, right: &Object) -> Ordering {
    fn by_key(object: &Object) -> (Vec<&Text>, Vec<&Value>) {
        let mut fields: Vec<_> = object.iter().collect();
        fields.sort_unstable_by_key(|(key, _)| *key);
        fields.into_iter().unzip()
    }

    let (left_keys, left) = by_key(left);
    let (right_keys, right) = by_key(right);
    left_keys.cmp(&right_keys).then_with(|| compare_lists(left.into_iter(), right.into_iter()))
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Number(Number::Float(float)), _) if float.is_nan() => false,
            (Self::Number(left), Self::Number(right)) => left.compare(right).is_eq(),
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Array(left), Self::Array(right)) => equal_lists(left, right),
            (Self::Object(left), Self::Object(right)) => equal_objects(left, right),
            _ => false,
        }
    }
}

fn equal_lists(left: &[Value], right: &[Value]) -> bool {
    with_stack(|| left == right)
}

fn equal_objects(left: &Object, right: &Object) -> bool {
    left.len() == right.len() && with_stack(|| left.iter().all(|(key, value)| right.get(key) == Some(value)))
}
