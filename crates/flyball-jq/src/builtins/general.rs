//! Functions on values of any type, counting, and ways to end a run.

use flyball_json::{Number, Value};

use super::convert::{append_text, json};
use super::{Builtin, Emit, InputUse, Invocation, function, generator};
use crate::container::child_count;
use crate::error::{Outcome, Stop};
use crate::meter::Meter;
use crate::ops::{self, Operator};

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("type", 0, |call| Ok(call.input.type_name().into())).using(InputUse::Surface),
    function("length", 0, length).using(InputUse::Keys),
    function("contains", 1, contains),
    function("_negate", 0, negate),
    function("abs", 0, |call| match ops::order(call.meter, &call.input, &0i64.into())? {
        std::cmp::Ordering::Less => negate(call),
        _ => Ok(call.input.into_owned()),
    }),
    generator("_range", 2, range).using(InputUse::None),
    generator("_range", 3, range_by).using(InputUse::None),
    function("error", 0, |call| Err(Stop::raise(call.input.into_owned()))),
    function("halt", 0, |_| Err(Stop::Done)).using(InputUse::None),
    function("halt_error", 1, |call| match *call.arguments[0] {
        Value::Number(_) => Err(Stop::halt(call.input.into_owned())),
        _ => call.fail("halt_error/1: number required"),
    }),
    function("debug", 0, |call| {
        call.host.debug(&format!("[\"DEBUG:\",{}]", json(call.meter, &call.input)?));
        Ok(call.input.into_owned())
    }),
    function("stderr", 0, |call| {
        let mut text = String::new();
        append_text(call.meter, &call.input, &mut text)?;
        call.host.debug(&text);
        Ok(call.input.into_owned())
    }),
];

pub(super) fn length(call: Invocation) -> Outcome<Value> {
    Ok(match &*call.input {
        Value::Bool(_) => return call.fail("has no length"),
        Value::Number(number) if number.to_f64().is_sign_negative() => ops::negate(number).into(),
        Value::Number(number) => number.clone().into(),
        Value::String(text) => call.meter.scan_fast(text.len()).map(|()| text.chars().count())?.into(),
        other => child_count(other).into(),
    })
}

fn negate(call: Invocation) -> Outcome<Value> {
    let Value::Number(number) = &*call.input else { return call.fail("cannot be negated") };
    call.meter.digits(number)?;
    Ok(ops::negate(number).into())
}

fn contains(call: Invocation) -> Outcome<Value> {
    let whole = &*call.input;
    let part = &*call.arguments[0];
    // To jq, true and false are of different kinds.
    if whole.type_name() != part.type_name() || whole.is_truthy() != part.is_truthy() {
        return Err(Stop::about_both(whole, part, "cannot have their containment checked"));
    }
    is_within(call.meter, part, whole).map(Value::Bool)
}

fn is_within(meter: &Meter, part: &Value, whole: &Value) -> Outcome<bool> {
    meter.step(|| match (part, whole) {
        (Value::String(part), Value::String(whole)) => {
            meter.scan(whole.len()).map(|()| whole.contains(part.as_str()))
        }
        (Value::Array(parts), Value::Array(items)) => {
            let is_missing = |part| Ok(!any(items.iter(), |item| is_within(meter, part, item))?);
            Ok(!any(parts.iter(), is_missing)?)
        }
        (Value::Object(parts), Value::Object(fields)) => {
            let is_missing = |(key, part)| Ok(!any(fields.get(key), |field| is_within(meter, part, field))?);
            Ok(!any(parts.iter(), is_missing)?)
        }
        _ => Ok(part == whole),
    })
}

fn any<T>(items: impl IntoIterator<Item = T>, holds: impl Fn(T) -> Outcome<bool>) -> Outcome<bool> {
    items.into_iter().map(holds).find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false))
}

fn range(call: Invocation, emit: Emit) -> Outcome {
    match (&*call.arguments[0], &*call.arguments[1]) {
        (Value::Number(Number::Int(start)), Value::Number(Number::Int(end))) => {
            (*start..*end).try_for_each(|number| emit(number.into()))
        }
        (start @ Value::Number(_), end @ Value::Number(_)) => {
            count(call.meter, start, end, &1i64.into(), emit)
        }
        _ => Err(Stop::raise("Range bounds must be numeric")),
    }
}

fn range_by(call: Invocation, emit: Emit) -> Outcome {
    count(call.meter, &call.arguments[0], &call.arguments[1], &call.arguments[2], emit)
}

fn count(meter: &Meter, start: &Value, end: &Value, step: &Value, emit: Emit) -> Outcome {
    let mut next = start.clone();
    let direction = ops::order(meter, step, &0i64.into())?;
    while direction.is_ne() && ops::order(meter, &next, end)? == direction.reverse() {
        emit(next.clone())?;
        Operator::Add.apply_in_place(meter, &mut next, step)?;
    }
    Ok(())
}
