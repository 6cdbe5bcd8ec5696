//! What operators, indexing and assignment do to values.

mod arithmetic;
mod edit;
mod index;
mod number;
mod sort;

use std::cmp::Ordering;

use flyball_json::{Number, Value};

use crate::container::{children, is_container};
use crate::error::{Outcome, Stop};
use crate::meter::Meter;
pub(crate) use arithmetic::{Operator, split};
pub(crate) use edit::{Edit, Editor, delete_children, delete_paths, edit_child, edit_field, edit_path};
pub(crate) use index::{NULL, as_path, field, field_if_any, get_path, index, positions_of};
pub(crate) use number::{SmallNumber, is_whole, negate, parse_number, whole_if_exact};
pub(crate) use sort::sorted_positions;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    pub fn holds(self, meter: &Meter, left: &Value, right: &Value) -> Outcome<bool> {
        Ok(match self {
            Self::Equal => equal(meter, left, right)?,
            Self::Unequal => !equal(meter, left, right)?,
            Self::Less => order(meter, left, right)?.is_lt(),
            Self::AtMost => order(meter, left, right)?.is_le(),
            Self::Greater => order(meter, left, right)?.is_gt(),
            Self::AtLeast => order(meter, left, right)?.is_ge(),
        })
    }
}

#[inline]
pub(crate) fn equal(meter: &Meter, left: &Value, right: &Value) -> Outcome<bool> {
    meter.compare(left, right).map(|()| left == right)
}

/// The order of `<`, in which NaN is less than every number, even NaN.
#[inline]
pub(crate) fn order(meter: &Meter, left: &Value, right: &Value) -> Outcome<Ordering> {
    match (left, right) {
        (Value::Number(Number::Float(float)), Value::Number(_)) if float.is_nan() => Ok(Ordering::Less),
        _ => meter.compare(left, right).map(|()| left.compare(right)),
    }
}

/// A different bit for each type.
#[inline(always)]
pub(crate) fn type_bit(value: &Value) -> u8 {
    match value {
        Value::Null => 1,
        Value::Bool(_) => 2,
        Value::Number(_) => 4,
        Value::String(_) => 8,
        Value::Array(_) => 16,
        Value::Object(_) => 32,
    }
}

/// Like [`children`], but fails for a scalar as `.[]` does.
#[inline]
pub(crate) fn iterate(value: &Value) -> Outcome<impl ExactSizeIterator<Item = &Value>> {
    if is_container(value) { Ok(children(value)) } else { Err(Stop::cannot_iterate(value)) }
}

#[inline]
pub(crate) fn as_float(value: &Value) -> Option<f64> {
    if let Value::Number(number) = value { Some(number.to_f64()) } else { None }
}
