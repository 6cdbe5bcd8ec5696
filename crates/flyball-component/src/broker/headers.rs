//! The headers and ids of messages, in both directions.
//!
//! No header that a broker delivers is left out of `$meta.headers`, and a writer that is given those sends them all again.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Object, Text, Value};
use flyball_yaml::ConfigError;

use crate::component::BuildContext;
use crate::settings::Tree;

const NOT_A_MAPPING: &str = "`headers` must be a mapping of names to values";

/// A writer's setting `headers`.
pub struct Headers(Option<Tree>);

impl Headers {
    /// For a protocol whose headers are text, so that `007` stays as it is written.
    pub fn of_text(context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        let node = context.settings.get("headers").filter(|node| !node.is_null());
        Self::checked(node.map(|node| context.compiler.tree_of_text(node)).transpose()?, context)
    }

    /// For a protocol whose headers have types.
    pub fn typed(context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        let node = context.settings.get("headers").filter(|node| !node.is_null());
        Self::checked(node.map(|node| context.compiler.tree(node)).transpose()?, context)
    }

    fn checked(tree: Option<Tree>, context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        match tree.as_ref().and_then(Tree::constant) {
            None | Some(Value::Object(_) | Value::Null) => Ok(Self(tree)),
            Some(_) => Err(context.error("headers", NOT_A_MAPPING)),
        }
    }

    /// The headers for `message`. Those that are null are left out.
    pub(super) fn of(
        &self,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Vec<(Text, Value)>, MessageError> {
        let Some(tree) = &self.0 else { return Ok(Vec::new()) };
        match &tree.value(message, origin)? {
            Value::Null => Ok(Vec::new()),
            Value::Object(fields) => {
                let given = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
                Ok(given.map(|(name, value)| (name.clone(), value.clone())).collect())
            }
            _ => Err(MessageError::new("expression", 400, NOT_A_MAPPING)),
        }
    }
}

/// Headers as pairs of text. A list gives its name once for each item.
pub fn header_pairs(headers: &[(Text, Value)]) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    headers.iter().flat_map(|(name, value)| {
        let values = match value {
            Value::Array(_) => value.items(),
            _ => std::slice::from_ref(value),
        };
        values.iter().map(move |value| (name.as_str(), value.to_text()))
    })
}

/// Names and texts as `$meta.headers`. A name that is repeated gets the list of its values.
pub fn headers_value<'a>(pairs: impl Iterator<Item = (&'a str, impl Into<Value>)>) -> Value {
    let mut headers = Object::new();
    for (name, text) in pairs {
        let name = Text::from(name);
        match headers.get_mut(&name) {
            None => headers.push_distinct(name, text.into()),
            Some(Value::Array(values)) => values.push(text.into()),
            Some(first) => *first = Value::Array([first.clone(), text.into()].into_iter().collect()),
        }
    }
    Value::Object(headers)
}

/// Bytes as a string if they are UTF-8, and otherwise as `{base64}`.
pub fn bytes_value(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => Value::Object(Object::from_iter([("base64", BASE64_STANDARD.encode(bytes).into())])),
    }
}

/// The bytes of a `{base64}` that [`bytes_value`] has made.
pub fn value_bytes(value: &Value) -> Option<Vec<u8>> {
    let Value::Object(fields) = value else { return None };
    let bytes = BASE64_STANDARD.decode(value.field("base64")?.as_str()?).ok()?;
    (fields.len() == 1 && str::from_utf8(&bytes).is_err()).then_some(bytes)
}

/// The id of a message that has none of its own. A hash would not do, because equal bodies are different messages.
#[derive(Clone, Copy, Debug)]
pub struct RandomId(u128);

impl RandomId {
    /// One that no other message has.
    #[inline]
    pub fn generate() -> Self {
        Self(fastrand::u128(..))
    }
}

impl std::fmt::Display for RandomId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}
