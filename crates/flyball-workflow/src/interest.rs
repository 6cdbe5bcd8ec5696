//! Events and listeners find each other by a key, so that neither has to look through the others.
//!
//! Equal keys only make a match likely. The listener has the last word.

use std::borrow::Cow;
use std::ops::ControlFlow;

use flyball_jq::{Machine, Program, Scope};
use flyball_json::{Object, Value};
use xxhash_rust::xxh3::Xxh3Default;

use crate::Event;

/// One way of giving events a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The type of the events, or nothing for all.
    pub kind: String,
    /// The expressions that take the constant and the correlated values out of one, as a JSON list.
    pub extractors: String,
}

/// The events that have one key.
#[derive(Clone, Debug)]
pub struct Interest {
    /// How they get it.
    pub shape: Shape,
    /// The key.
    pub key: i64,
    /// Whether the key has a correlated value in it. If not, its filter has no other key.
    pub is_correlated: bool,
}

/// Gives events their key for one shape.
pub struct Indexer {
    shape: Shape,
    extractors: Option<Vec<Program>>,
}

impl Interest {
    /// `values` are pairs of an expression and the [`canonical`] value that it has to give.
    pub(crate) fn new(kind: &str, values: &[(&str, &str)], is_correlated: bool) -> Self {
        let extractors = Value::Array(values.iter().map(|&(from, _)| from.into()).collect());
        let shape = Shape { kind: kind.into(), extractors: extractors.to_string() };
        Self { key: shape.key(values.iter().map(|&(_, value)| value)), shape, is_correlated }
    }
}

impl Shape {
    fn key<'a>(&'a self, values: impl Iterator<Item = &'a str>) -> i64 {
        let mut hasher = Xxh3Default::new();
        for part in [&*self.kind, &*self.extractors].into_iter().chain(values) {
            hasher.update(part.as_bytes());
            hasher.update(&[0xFF]);
        }
        hasher.digest() as i64
    }
}

impl Indexer {
    /// Compiles the shape's expressions.
    pub fn new(shape: Shape) -> Self {
        let sources = shape.extractors.parse::<Value>().unwrap_or_default();
        let scope = Scope::new(Object::new());
        let compile = |source: &Value| Program::compile(source.as_str()?, &scope).ok();
        Self { extractors: sources.items().iter().map(compile).collect(), shape }
    }

    /// None if the event lacks one of the values.
    pub fn key(&self, event: &Event) -> Option<i64> {
        let extract = |program| {
            let mut found = None;
            let mut keep = |value: Value| {
                found = canonical(&value);
                ControlFlow::Break(())
            };
            Machine::default().run(program, Cow::Borrowed(event.envelope()), &(), &mut keep).ok()?;
            found
        };
        let values = self.extractors.as_ref()?.iter().map(extract).collect::<Option<Vec<_>>>()?;
        Some(self.shape.key(values.iter().map(String::as_str)))
    }
}

/// The text by which correlated values are compared, so that `17`, `17.0` and `"17"` are one. Null has none.
pub(crate) fn canonical(value: &Value) -> Option<String> {
    let inner = |value| {
        let text = flyball_json::with_stack(|| canonical(value)).unwrap_or_default();
        format!("{} {text}", text.len())
    };
    Some(match value {
        Value::Null => return None,
        Value::Number(_) => value.to_trimmed_json(),
        Value::Array(items) => format!("[{}]", items.iter().map(inner).collect::<String>()),
        Value::Object(fields) => {
            let mut pairs: Vec<_> =
                fields.iter().map(|(key, value)| format!("{} {key}{}", key.len(), inner(value))).collect();
            pairs.sort();
            format!("{{{}}}", pairs.concat())
        }
        other => other.to_text().into(),
    })
}
