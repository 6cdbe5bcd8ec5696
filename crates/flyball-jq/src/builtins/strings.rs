//! Functions on strings.

use flyball_json::Value;

use super::{Builtin, Invocation, function};
use crate::error::{Outcome, Stop};
use crate::meter::ITEM;
use crate::ops;

const STARTS_WITH: &str = "startswith() requires string inputs";
const ENDS_WITH: &str = "endswith() requires string inputs";
const EXPLODE: &str = "explode input must be a string";

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("startswith", 1, |call| {
        call.texts(STARTS_WITH).map(|(text, start)| text.starts_with(start).into())
    }),
    function("endswith", 1, |call| call.texts(ENDS_WITH).map(|(text, end)| text.ends_with(end).into())),
    function("ltrimstr", 1, |call| {
        let (text, start) = call.texts(STARTS_WITH)?;
        call.meter.text(text.strip_prefix(start).unwrap_or(text))
    }),
    function("rtrimstr", 1, |call| {
        let (text, end) = call.texts(ENDS_WITH)?;
        call.meter.text(text.strip_suffix(end).unwrap_or(text))
    }),
    function("trim", 0, |call| trim(&call, str::trim)),
    function("ltrim", 0, |call| trim(&call, str::trim_start)),
    function("rtrim", 0, |call| trim(&call, str::trim_end)),
    function("ascii_downcase", 0, |call| call.meter.text(&call.text(EXPLODE)?.to_ascii_lowercase())),
    function("ascii_upcase", 0, |call| call.meter.text(&call.text(EXPLODE)?.to_ascii_uppercase())),
    function("split", 1, |call| {
        let (text, separator) = call.texts("split input and separator must be strings")?;
        ops::split(call.meter, text, separator)
    }),
    function("utf8bytelength", 0, |call| match call.input.as_str() {
        Some(text) => Ok(text.len().into()),
        None => call.fail("only strings have UTF-8 byte length"),
    }),
    function("explode", 0, |call| {
        let text = call.text(EXPLODE)?;
        call.meter.allocate(text.len() * ITEM)?;
        Ok(Value::Array(text.chars().map(|character| u64::from(character).into()).collect()))
    }),
    function("implode", 0, implode),
];

fn trim(call: &Invocation, trimmed: fn(&str) -> &str) -> Outcome<Value> {
    let text = call.text("trim input must be a string")?;
    call.meter.scan(text.len())?;
    call.meter.text(trimmed(text))
}

fn implode(call: Invocation) -> Outcome<Value> {
    let Value::Array(codes) = &*call.input else { return Err(Stop::raise("implode input must be an array")) };
    call.meter.work(codes.len())?;
    let characters = codes.iter().map(|code| match ops::as_float(code).filter(|code| !code.is_nan()) {
        Some(code) => Ok(u32::try_from(code as i64)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER)),
        None => Err(Stop::about(code, "can't be imploded, unicode codepoint needs to be numeric")),
    });
    call.meter.text(&characters.collect::<Outcome<String>>()?)
}
