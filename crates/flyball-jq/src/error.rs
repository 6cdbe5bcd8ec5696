//! The ways in which evaluation ends without a value, and jq's manner of quoting values in errors.

use std::fmt;

use flyball_json::{Style, Value, with_stack};

use crate::container::children;

/// Why a run failed.
#[derive(Clone, Debug)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug)]
enum Cause {
    Raised(Value),
    Halted(Value),
    Limit(String),
}

impl Error {
    /// What `catch` would see. Limits and `halt_error` cannot be caught.
    #[inline]
    pub fn value(&self) -> Option<&Value> {
        match &*self.0 {
            Cause::Raised(value) => Some(value),
            Cause::Halted(_) | Cause::Limit(_) => None,
        }
    }

    /// Whether the run passed one of its [`Limits`](crate::Limits), or a fixed limit.
    #[inline]
    pub fn is_limit(&self) -> bool {
        matches!(*self.0, Cause::Limit(_))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Limit(text) => formatter.write_str(text),
            Cause::Raised(value) | Cause::Halted(value) => match value.as_str() {
                Some(text) => formatter.write_str(text),
                None => write!(formatter, "{} (not a string)", abridged(value, 4096)),
            },
        }
    }
}

impl std::error::Error for Error {}

/// Everything that unwinds the evaluator.
#[derive(Debug)]
pub(crate) enum Stop {
    /// An expression with at most one result has none. This never passes through a generator.
    Empty,
    /// Whoever takes the results wants no more. It knows this stop for its own, and ends it.
    Done,
    /// Ends the `label` that has this number.
    Break(u64),
    /// A function has called itself as its last act, and is to start again.
    Restart,
    Fail(Error),
}

pub(crate) type Outcome<T = ()> = Result<T, Stop>;

impl Stop {
    #[cold]
    pub fn raise(value: impl Into<Value>) -> Self {
        Self::Fail(Error(Box::new(Cause::Raised(value.into()))))
    }

    #[cold]
    pub fn halt(value: Value) -> Self {
        Self::Fail(Error(Box::new(Cause::Halted(value))))
    }

    #[cold]
    pub fn limit(text: String) -> Self {
        Self::Fail(Error(Box::new(Cause::Limit(text))))
    }

    /// An error such as `number (1) has no keys`.
    #[cold]
    pub fn about(value: &Value, problem: &str) -> Self {
        Self::raise(format!("{} {problem}", described(value)))
    }

    /// An error such as `number (1) and array ([]) cannot be added`.
    #[cold]
    pub fn about_both(left: &Value, right: &Value, problem: &str) -> Self {
        Self::raise(format!("{} and {} {problem}", described(left), described(right)))
    }

    #[cold]
    pub fn cannot_index(target: &Value, key: &Value) -> Self {
        Self::raise(format!("Cannot index {} with {}", target.type_name(), described(key)))
    }

    #[cold]
    pub fn cannot_iterate(target: &Value) -> Self {
        Self::raise(format!("Cannot iterate over {}", described(target)))
    }

    #[cold]
    pub fn bad_key(key: &Value) -> Self {
        Self::raise(format!("Cannot use {} as object key", described(key)))
    }

    /// Whether this is an error of the kind that `try` catches.
    pub fn is_raised(&self) -> bool {
        matches!(self, Self::Fail(error) if error.value().is_some())
    }

    /// The value of an error of the kind that `try` catches, or else the stop itself.
    pub fn into_raised(self) -> Outcome<Value> {
        let Self::Fail(Error(cause)) = self else { return Err(self) };
        match *cause {
            Cause::Raised(value) => Ok(value),
            Cause::Halted(_) | Cause::Limit(_) => Err(Self::Fail(Error(cause))),
        }
    }
}

/// The value's type, and the start of its JSON in brackets.
fn described(value: &Value) -> String {
    format!("{} ({})", value.type_name(), quoted(value))
}

/// As much of the value's JSON as jq puts in an error.
pub(crate) fn quoted(value: &Value) -> String {
    abridged(value, 29)
}

fn abridged(value: &Value, max_bytes: usize) -> String {
    let mut json = Vec::new();
    write_start(value, max_bytes, &mut json);
    let json = String::from_utf8_lossy(&json);
    if json.len() <= max_bytes {
        return json.into_owned();
    }
    let ending = match value {
        Value::String(_) => "...\"",
        Value::Array(_) => "...]",
        Value::Object(_) => "...}",
        _ => "...",
    };
    format!("{}{ending}", &json[..json.floor_char_boundary(max_bytes - ending.len())])
}

/// Writes JSON that is right for its first `max_bytes`, at a cost that does not grow with the value.
fn write_start(value: &Value, max_bytes: usize, json: &mut Vec<u8>) {
    let write_text = |text: &str, json: &mut Vec<u8>| {
        flyball_json::write_string(&text[..text.ceil_char_boundary(max_bytes)], Style::Jq, json);
    };
    let [open, close] = match value {
        Value::Array(_) => *b"[]",
        Value::Object(_) => *b"{}",
        Value::String(text) => return write_text(text, json),
        _ => return flyball_json::write(value, Style::Jq, json).expect("a scalar has no depth"),
    };
    json.push(open);
    for (position, child) in children(value).enumerate() {
        if json.len() > max_bytes {
            break;
        }
        if position > 0 {
            json.push(b',');
        }
        if let Value::Object(fields) = value {
            write_text(fields.at(position).0, json);
            json.push(b':');
        }
        with_stack(|| write_start(child, max_bytes, json));
    }
    json.push(close);
}
