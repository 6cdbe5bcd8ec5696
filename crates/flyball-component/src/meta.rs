//! The `$meta` of messages.

use flyball_engine::{Message, Origin};
use flyball_json::{Object, Value};
use jiff::Timestamp;

/// What `$meta` has from every source. `hash` must be the same whenever this record is read again.
pub fn basic_meta(hash: u64, index: u64, time: Timestamp) -> Object {
    let mut meta = Object::with_capacity(7);
    meta.push_distinct("id".into(), basic_id(hash, index));
    meta.push_distinct("time".into(), format!("{time:.3}").into());
    meta.push_distinct("index".into(), index.into());
    meta
}

/// The `id` in [`basic_meta`].
pub fn basic_id(hash: u64, index: u64) -> Value {
    format!("{hash:016x}-{index}").into()
}

/// A message's `$meta.id`.
pub fn message_id(message: &Message, origin: &dyn Origin) -> String {
    message.meta(origin).get(&"id".into()).map(|id| id.to_text().into()).unwrap_or_default()
}
