//! `+`, `-`, `*`, `/` and `%` on values of every type. An owned left side is changed in place.

use std::borrow::Cow;

use flyball_json::{Array, Number, Object, Text, Value};

use super::number;
use super::{SmallNumber, equal};
use crate::error::{Outcome, Stop};
use crate::meter::{FIELD, ITEM, Meter};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    #[inline(always)]
    pub fn apply(self, meter: &Meter, left: Cow<Value>, right: &Value) -> Outcome<Value> {
        match self.on_small_numbers(&left, right) {
            Some(number) => Ok(number.into()),
            None => {
                let mut result = left.into_owned();
                self.apply_to_any(meter, &mut result, right).map(|()| result)
            }
        }
    }

    #[inline(always)]
    pub fn apply_in_place(self, meter: &Meter, left: &mut Value, right: &Value) -> Outcome {
        match (self.on_small_numbers(left, right), left) {
            (Some(number), Value::Number(left)) => {
                *left = number.into();
                Ok(())
            }
            (_, left) => self.apply_to_any(meter, left, right),
        }
    }

    #[inline(always)]
    fn on_small_numbers(self, left: &Value, right: &Value) -> Option<SmallNumber> {
        SmallNumber::of(left)?.apply(self, SmallNumber::of(right)?)
    }

    fn apply_to_any(self, meter: &Meter, left: &mut Value, right: &Value) -> Outcome {
        use Value::{Array, Null, Number, Object, String};

        *left = match (self, &mut *left, right) {
            (_, Number(first), Number(second)) => match number::calculate(meter, self, first, second)? {
                Some(result) => result.into(),
                None => return Err(self.type_error(left, right, " because the divisor is zero")),
            },
            (Self::Add, _, Null) => return Ok(()),
            (Self::Add, Null, _) => right.clone(),
            (Self::Add, String(text), String(more)) => return append(meter, text, more),
            (Self::Add, Array(items), Array(more)) => return extend(meter, items, more),
            (Self::Add | Self::Multiply, Object(fields), Object(more)) => {
                return merge(meter, fields, more, self == Self::Multiply);
            }
            (Self::Subtract, Array(items), Array(unwanted)) => without(meter, items, unwanted)?,
            (Self::Multiply, String(text), Number(times)) => repeat(meter, text, times)?,
            (Self::Multiply, Number(times), String(text)) => repeat(meter, text, times)?,
            (Self::Divide, String(text), String(separator)) => split(meter, text, separator)?,
            _ => return Err(self.type_error(left, right, "")),
        };
        Ok(())
    }

    #[cold]
    fn type_error(self, left: &Value, right: &Value, reason: &str) -> Stop {
        let verb = match self {
            Self::Add => "added",
            Self::Subtract => "subtracted",
            Self::Multiply => "multiplied",
            Self::Divide => "divided",
            Self::Remainder => "divided (remainder)",
        };
        Stop::about_both(left, right, &format!("cannot be {verb}{reason}"))
    }
}

fn append(meter: &Meter, text: &mut Text, more: &str) -> Outcome {
    meter.grow(more.len())?;
    let address = text.as_ptr();
    let length = text.len();
    text.push_str(more);
    // A string that moved may have been shared, and then the old one is still there.
    if text.as_ptr() == address { Ok(()) } else { meter.allocate(length) }
}

fn extend(meter: &Meter, items: &mut Array, more: &Array) -> Outcome {
    meter.grow((more.len() + if items.is_shared() { items.len() } else { 0 }) * ITEM)?;
    items.extend(more.iter().cloned());
    Ok(())
}

fn merge(meter: &Meter, fields: &mut Object, more: &Object, deeply: bool) -> Outcome {
    meter.grow((more.len() + if fields.is_shared() { fields.len() } else { 0 }) * FIELD)?;
    for (key, new) in more.iter() {
        match (fields.get_mut(key), new) {
            (Some(Value::Object(old)), Value::Object(new)) if deeply => {
                meter.step(|| merge(meter, old, new, true))?;
            }
            (Some(old), _) => *old = new.clone(),
            (None, _) => fields.push_distinct(key.clone(), new.clone()),
        }
    }
    Ok(())
}

fn without(meter: &Meter, items: &[Value], unwanted: &[Value]) -> Outcome<Value> {
    /// Beyond this many, sorting the unwanted items and bisecting them is quicker than trying each.
    const MAX_TRIED: usize = 16;

    meter.allocate(items.len() * ITEM)?;
    let order = if unwanted.len() > MAX_TRIED {
        super::sorted_positions(meter, unwanted.len(), |position| Some(&unwanted[position]))?
    } else {
        Vec::new()
    };
    let mut kept = Array::with_capacity(items.len());
    'items: for item in items {
        let mut candidates = unwanted;
        if !order.is_empty() {
            meter.work(meter.traverse(item)? / ITEM * order.len().ilog2() as usize)?;
            let found = order.binary_search_by(|&position| unwanted[position].compare(item));
            candidates = found.map_or(&[], |found| std::slice::from_ref(&unwanted[order[found]]));
        }
        for candidate in candidates {
            if equal(meter, item, candidate)? {
                continue 'items;
            }
        }
        kept.push(item.clone());
    }
    Ok(kept.into())
}

fn repeat(meter: &Meter, text: &str, times: &Number) -> Outcome<Value> {
    let times = times.to_f64();
    if times < 0.0 || times.is_nan() {
        return Ok(Value::Null);
    }
    meter.allocate(text.len().saturating_mul(times as usize))?;
    Ok(text.repeat(times as usize).into())
}

pub(crate) fn split(meter: &Meter, text: &str, separator: &str) -> Outcome<Value> {
    meter.allocate(text.len())?;
    let mut parts = Array::new();
    let mut add = |part: &str| meter.grow(ITEM).map(|()| parts.push(part.into()));
    match separator.as_bytes() {
        _ if text.is_empty() => {}
        [] => text.split_inclusive(|_| true).try_for_each(&mut add)?,
        [byte] => text.split(char::from(*byte)).try_for_each(&mut add)?,
        _ => text.split(separator).try_for_each(&mut add)?,
    }
    Ok(parts.into())
}
