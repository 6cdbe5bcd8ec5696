//! A value in an instance. It never changes, so a large one is stored once, as a numbered part.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use flyball_json::Value;

/// Its clones share the number of its part.
#[derive(Clone, Default)]
pub(super) struct Data(Arc<Shared>);

#[derive(Default)]
struct Shared {
    value: Value,
    part: OnceLock<u64>,
}

impl Data {
    pub fn from_part(number: u64, value: Value) -> Self {
        Self(Arc::new(Shared { value, part: number.into() }))
    }

    pub fn value(&self) -> Value {
        self.0.value.clone()
    }

    /// The number of the part that holds it, if one does.
    pub fn part(&self) -> Option<u64> {
        self.0.part.get().copied()
    }

    /// Does nothing if it has a part already.
    pub fn set_part(&self, number: u64) {
        let _ = self.0.part.set(number);
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self(Arc::new(Shared { value, part: OnceLock::new() }))
    }
}

impl Deref for Data {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.value
    }
}
