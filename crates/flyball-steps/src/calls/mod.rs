//! What the steps that wait for the outside world have in common.

pub(crate) mod child;
pub(crate) mod http;
mod network;
mod once;
mod policy;
mod retry;
mod secrets;

use flyball_engine::MessageError;
use flyball_json::{Object, Text, Value};

pub(crate) use network::{Network, Spawned};
pub(crate) use policy::{Policy, within};
pub(crate) use retry::{Retry, RetrySettings};
pub use secrets::Secrets;

/// Where a call's result goes: into a field of the message, or in its place.
pub(crate) struct Destination(Option<(Object, Text)>);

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

    pub fn fill(self, result: Value) -> Vec<Value> {
        let Some((mut fields, field)) = self.0 else { return vec![result] };
        fields.insert(field, result);
        vec![fields.into()]
    }
}

pub(crate) fn too_large(what: &str, limit: usize) -> MessageError {
    let limit = bytesize::ByteSize(limit as u64);
    MessageError::new(
        "limit",
        413,
        format_args!("{what} is larger than the limit of {limit}; raise `limits.response`"),
    )
}
