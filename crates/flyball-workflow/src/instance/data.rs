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
    size: OnceLock<usize>,
}

/// Values are measured no further than this.
pub(super) const MAX_BYTES: usize = 256 << 20;

impl Data {
    /// One of `known` if that is the very same list or object, so that it is not stored a second time.
    pub fn among(value: Value, known: &[&Data]) -> Self {
        let found = address(&value).and_then(|own| known.iter().find(|data| address(data) == Some(own)));
        found.map_or_else(|| value.into(), |&data| data.clone())
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        *self.0.size.get_or_init(|| self.weight(MAX_BYTES))
    }

    pub fn from_part(number: u64, value: Value) -> Self {
        Self(Arc::new(Shared { value, part: number.into(), size: OnceLock::new() }))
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

/// Where its content is in memory, and how long that is. Clones of a value share their content.
fn address(value: &Value) -> Option<(usize, usize)> {
    let (first, length) = match value {
        Value::Array(_) => (value.items().first()?, value.items().len()),
        Value::Object(fields) => (fields.values().next()?, fields.len()),
        _ => return None,
    };
    Some((std::ptr::from_ref(first).addr(), length))
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self(Arc::new(Shared { value, ..Shared::default() }))
    }
}

impl Deref for Data {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.value
    }
}
