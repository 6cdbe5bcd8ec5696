//! Conversions between types.

use flyball_json::{Number, Style, Value};

use super::{Builtin, Invocation, function, lenient};
use crate::error::{Outcome, Stop};
use crate::meter::{ITEM, Meter};
use crate::ops::parse_number;

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("tostring", 0, to_string),
    function("@text", 0, to_string),
    function("tojson", 0, to_json),
    function("@json", 0, to_json),
    function("fromjson", 0, from_json),
    function("tonumber", 0, to_number),
    function("toboolean", 0, |call| match (&*call.input, call.input.as_str()) {
        (Value::Bool(true), _) | (_, Some("true")) => Ok(true.into()),
        (Value::Bool(false), _) | (_, Some("false")) => Ok(false.into()),
        _ => call.fail("cannot be parsed as a boolean"),
    }),
];

pub(super) fn json(meter: &Meter, value: &Value) -> Outcome<String> {
    let mut json = Vec::with_capacity(meter.traverse(value)?);
    flyball_json::write(value, Style::Jq, &mut json).map_err(|too_deep| Stop::limit(too_deep.to_string()))?;
    meter.allocate(json.len())?;
    Ok(String::from_utf8(json).expect("JSON is written as UTF-8"))
}

/// Appends a string as it is, and anything else as JSON.
#[inline]
pub(crate) fn append_text(meter: &Meter, value: &Value, text: &mut String) -> Outcome {
    match value {
        Value::String(more) => meter.grow(more.len()).map(|()| text.push_str(more)),
        Value::Number(Number::Int(whole)) => {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(*whole);
            meter.grow(digits.len()).map(|()| text.push_str(digits))
        }
        _ => json(meter, value).map(|json| text.push_str(&json)),
    }
}

fn to_json(call: Invocation) -> Outcome<Value> {
    json(call.meter, &call.input).map(Value::from)
}

fn from_json(call: Invocation) -> Outcome<Value> {
    let Some(text) = call.input.as_str() else { return call.fail("only strings can be parsed") };
    // Each child but the first of its parent follows a comma.
    let children = text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    call.meter.allocate(text.len() + children * ITEM)?;
    call.meter.work(text.len() / 2)?;
    text.parse().or_else(|_| lenient::parse(text).map_err(Stop::raise))
}

fn to_string(call: Invocation) -> Outcome<Value> {
    match *call.input {
        Value::String(_) => Ok(call.input.into_owned()),
        Value::Number(Number::Int(whole)) => call.meter.text(itoa::Buffer::new().format(whole)),
        _ => to_json(call),
    }
}

fn to_number(call: Invocation) -> Outcome<Value> {
    let number = match &*call.input {
        Value::Number(number) => Some(number.clone()),
        Value::String(text) => call.meter.grow(text.len()).map(|()| parse_number(text))?,
        _ => None,
    };
    number.map_or_else(|| call.fail("cannot be parsed as a number"), |number| Ok(number.into()))
}
