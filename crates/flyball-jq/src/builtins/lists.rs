//! Functions on lists.

use std::borrow::Cow;
use std::cmp::Ordering;

use flyball_json::{Array, Value};

use super::{Builtin, Invocation, append_text, function};
use crate::error::{Outcome, Stop};
use crate::meter::{ITEM, Meter};
use crate::ops::{self, Operator};

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("reverse", 0, reverse),
    function("flatten", 0, |call| flatten(&call, &(-1i64).into())),
    function("flatten", 1, |call| match ops::order(call.meter, &call.arguments[0], &0i64.into())? {
        Ordering::Less => Err(Stop::raise("flatten depth must not be negative")),
        _ => flatten(&call, &call.arguments[0]),
    }),
    function("join", 1, join),
    function("indices", 1, indices),
    function("bsearch", 1, bisect),
];

fn reverse(call: Invocation) -> Outcome<Value> {
    // jq counts down from the length of whatever it is given.
    let length = match &*call.input {
        Value::Array(items) => {
            call.meter.allocate(items.len() * ITEM)?;
            return Ok(Value::Array(items.iter().rev().cloned().collect()));
        }
        _ => super::general::length(Invocation { input: Cow::Borrowed(&call.input), ..call })?,
    };
    if length == 0i64.into() {
        return Ok(Array::new().into());
    }
    let last = Operator::Subtract.apply(call.meter, Cow::Owned(length), &1i64.into())?;
    Err(Stop::cannot_index(&call.input, &last))
}

fn flatten(call: &Invocation, levels: &Value) -> Outcome<Value> {
    fn gather(meter: &Meter, nested: &Value, levels: &Value, flat: &mut Array) -> Outcome {
        ops::iterate(nested)?.try_for_each(|item| match item {
            Value::Array(_) if *levels != 0i64.into() => {
                let below = Operator::Subtract.apply(meter, Cow::Borrowed(levels), &1i64.into())?;
                meter.step(|| gather(meter, item, &below, flat))
            }
            _ => meter.grow(ITEM).map(|()| flat.push(item.clone())),
        })
    }

    let mut flat = Array::new();
    gather(call.meter, &call.input, levels, &mut flat).map(|()| flat.into())
}

fn join(call: Invocation) -> Outcome<Value> {
    let mut joined = String::with_capacity(64);
    let unjoinable = |joined: String, part| Err(Stop::about_both(&joined.into(), part, "cannot be added"));
    for (position, item) in ops::iterate(&call.input)?.enumerate() {
        call.meter.work(1)?;
        match &*call.arguments[0] {
            _ if position == 0 => {}
            Value::Null => {}
            separator @ Value::String(_) => append_text(call.meter, separator, &mut joined)?,
            separator => return unjoinable(joined, separator),
        }
        match item {
            Value::Null => {}
            Value::Array(_) | Value::Object(_) => return unjoinable(joined, item),
            _ => append_text(call.meter, item, &mut joined)?,
        }
    }
    Ok(joined.into())
}

fn indices(call: Invocation) -> Outcome<Value> {
    match (&*call.input, &*call.arguments[0]) {
        (Value::String(text), Value::String(part)) => positions_in_text(call.meter, text, part),
        (Value::Array(items), Value::Array(run)) => ops::positions_of(call.meter, items, run),
        (Value::Array(items), item) => ops::positions_of(call.meter, items, std::slice::from_ref(item)),
        (target, key) => ops::index(call.meter, target, key).map(Cow::into_owned),
    }
}

/// Positions are counted in characters, and occurrences may overlap.
fn positions_in_text(meter: &Meter, text: &str, part: &str) -> Outcome<Value> {
    meter.scan(text.len())?;
    let mut positions = Array::new();
    let mut rest = text;
    let mut position = 0;
    while let Some((first, offset)) = part.chars().next().zip(rest.find(part)) {
        meter.scan(part.len())?;
        meter.grow(ITEM)?;
        position += rest[..offset].chars().count();
        positions.push(position.into());
        rest = &rest[offset + first.len_utf8()..];
        position += 1;
    }
    Ok(positions.into())
}

fn bisect(call: Invocation) -> Outcome<Value> {
    let Value::Array(items) = &*call.input else { return call.fail("cannot be searched from") };
    let mut start = 0;
    let mut end = items.len();
    while start < end {
        let middle = start.midpoint(end);
        match ops::order(call.meter, &call.arguments[0], &items[middle])? {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => end = middle,
            Ordering::Greater => start = middle + 1,
        }
    }
    Ok((-1 - start as i64).into())
}
