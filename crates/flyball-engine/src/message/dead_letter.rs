//! The value that stands for a failed message.
//!
//! It holds the whole message, even if only some fields were decoded.

use flyball_json::Object;

use super::{Message, Origin};
use crate::error::MessageError;

impl MessageError {
    /// The dead letter, which is the value that leaves by the `error` port.
    pub fn dead_letter(&self, step: &str, message: &Message, origin: &dyn Origin) -> Object {
        let mut meta = message.meta(origin);
        for (key, value) in self.extra_meta().iter() {
            meta.insert(key.clone(), value.clone());
        }
        Object::from_iter([
            ("message", message.whole(origin).into_owned()),
            ("meta", meta.into()),
            ("step", step.into()),
            ("error", self.to_object().into()),
        ])
    }
}
