//! The tree of a document, in which each node knows where it was written.

use std::fmt::Display;
use std::rc::Rc;

use flyball_json::{Object, Value};

use crate::{ConfigError, Scalar};

/// A value in a document. Aliases share their content.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) start: usize,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// `plain` text has no quotes, and so may stand for a number, a boolean or null.
    Text {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[(Scalar, Node)]>),
}

/// Works out the `${ }` in settings.
pub trait Expand {
    /// The value that `scalar` stands for, or none if it has no `${ }`.
    fn expand(&self, scalar: &Scalar) -> Result<Option<Value>, ConfigError>;
}

/// Leaves all text as it is.
pub struct Verbatim;

impl Expand for Verbatim {
    fn expand(&self, _scalar: &Scalar) -> Result<Option<Value>, ConfigError> {
        Ok(None)
    }
}

impl Node {
    /// Text from outside any document, such as a command line, to be read as a setting would be.
    pub fn text(text: &str) -> Self {
        Self::from_value(&text.into(), 0)
    }

    /// Like [`Self::text`], for any value.
    pub fn value(value: &Value) -> Self {
        Self::from_value(value, 0)
    }

    /// An error in this node.
    pub fn error(&self, message: impl Display) -> ConfigError {
        ConfigError::at(self.start, message)
    }

    /// The text, if this is a scalar.
    pub fn scalar(&self) -> Option<Scalar> {
        let Content::Text { text, .. } = &self.content else { return None };
        Some(Scalar { text: text.to_string(), start: self.start })
    }

    /// The items, if this is a list.
    pub fn items(&self) -> Option<&[Self]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    /// The keys and values in order, if this is a mapping. Null is an empty one.
    pub fn entries(&self) -> Option<&[(Scalar, Self)]> {
        if let Content::Map(entries) = &self.content { Some(entries) } else { self.is_null().then_some(&[]) }
    }

    /// The value of `key` in this mapping.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()?.iter().find(|(name, _)| name.text == key).map(|(_, value)| value)
    }

    /// This mapping without `key`.
    #[must_use]
    pub fn without(&self, key: &str) -> Self {
        let others = self.entries().unwrap_or_default().iter().filter(|(name, _)| name.text != key);
        Self { start: self.start, content: Content::Map(others.cloned().collect()) }
    }

    /// The JSON value. Only what JSON itself would read as a number is one, and it keeps its digits.
    pub fn to_value(&self, expand: &dyn Expand) -> Result<Value, ConfigError> {
        Ok(match &self.content {
            Content::List(items) => {
                Value::Array(items.iter().map(|item| item.to_value(expand)).collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => {
                let fields = entries.iter().map(|(key, value)| Ok((key.text(), value.to_value(expand)?)));
                fields.collect::<Result<Object, _>>()?.into()
            }
            Content::Text { .. } if self.is_null() => Value::Null,
            Content::Text { text, plain } => {
                match (self.expanded(expand)?, text.to_ascii_lowercase().parse()) {
                    (Some(value), _) => value,
                    (None, Ok(Value::Bool(truth))) if *plain => truth.into(),
                    (None, Ok(Value::Number(_))) if *plain => flyball_json::Number::from_literal(text).into(),
                    (None, _) => (**text).into(),
                }
            }
        })
    }

    /// Whether it is null, or has been left empty.
    pub fn is_null(&self) -> bool {
        let Content::Text { text, plain: true } = &self.content else { return false };
        matches!(&**text, "" | "~" | "null" | "Null" | "NULL")
    }

    pub(crate) fn expanded(&self, expand: &dyn Expand) -> Result<Option<Value>, ConfigError> {
        self.scalar().map_or(Ok(None), |scalar| expand.expand(&scalar))
    }

    /// `value`, as if it had been written at `start`.
    pub(crate) fn from_value(value: &Value, start: usize) -> Self {
        let child = |value| flyball_json::with_stack(|| Self::from_value(value, start));
        let content = match value {
            Value::String(text) => Content::Text { text: text.as_str().into(), plain: false },
            Value::Array(items) => Content::List(items.iter().map(child).collect()),
            Value::Object(fields) => Content::Map(
                fields
                    .iter()
                    .map(|(key, value)| (Scalar { text: key.to_string(), start }, child(value)))
                    .collect(),
            ),
            other => Content::Text { text: other.to_string().into(), plain: true },
        };
        Self { start, content }
    }
}
