//! The results and the usual errors of steps.

use flyball_engine::MessageError;
use flyball_json::{Object, Text, Value};

/// Where a call's result goes: into a field of the message, or in its place.
pub struct Destination(Option<(Object, Text)>);

impl Destination {
    /// Fails before the call is made if the result could not be put `into` the message.
    pub fn new(into: Option<&str>, message: &Value) -> Result<Self, MessageError> {
        match (into, message) {
            (None, _) => Ok(Self(None)),
            (Some(field), Value::Object(fields)) => Ok(Self(Some((fields.clone(), field.into())))),
            (Some(_), other) => {
                let reason = format_args!(
                    "`into` needs an object, but the message is a {}; `map` it to one first",
                    other.type_name()
                );
                Err(MessageError::new("expression", 400, reason))
            }
        }
    }

    /// The message that carries `result`.
    pub fn fill(self, result: Value) -> Vec<Value> {
        let Some((mut fields, field)) = self.0 else { return vec![result] };
        fields.insert(field, result);
        vec![fields.into()]
    }
}

/// The error for an answer that is past `limits.response`.
pub fn too_large(what: &str, limit: usize) -> MessageError {
    let limit = bytesize::ByteSize(limit as u64);
    MessageError::new(
        "limit",
        413,
        format_args!("{what} is larger than the limit of {limit}; raise `limits.response`"),
    )
}

/// The error for a message that cannot be put into the form that a sink needs.
pub fn unwritable(reason: impl std::fmt::Display) -> MessageError {
    MessageError::new("encode", 422, reason)
}
