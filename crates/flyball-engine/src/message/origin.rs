//! Origins: what a source knows about the records of one batch.
//!
//! Messages only refer to their origin, so metadata costs nothing until something asks for it.

use std::any::Any;
use std::sync::Arc;

use flyball_json::{Object, Value};

use super::OperatorContext;
use crate::MessageError;

/// What a step tells the steps inside it, such as their parameters.
pub type ScopeData = Arc<dyn Any + Send + Sync>;

/// All that tells a record's `$meta` and location from those of the others of its origin.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// Its `$meta.id` is this in hex, and then `-` and the index.
    pub hash: u64,
    /// Its `$meta.index`.
    pub index: u64,
    /// The number at the end of its location, and its `$meta.line` if it has one.
    pub line: u64,
}

/// What a source knows about the records of one batch.
pub trait Origin: Send + Sync {
    /// A record's `$meta`, starting with `id` and `time`.
    fn meta(&self, record: u32) -> Object;

    /// Where a record came from, for errors: `orders.jsonl:17`.
    fn location(&self, record: u32) -> String;

    /// A much quicker way to keep a record's `$meta` and location, if the source has one.
    fn stamp(&self, _record: u32) -> Option<Stamp> {
        None
    }

    /// Gives the records their values. This is the part of reading that can use many threads.
    fn decode(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            context.send(0, message);
        }
    }

    /// Who sent a record, if they can be told of its failure.
    fn sender(&self, _record: u32) -> Option<Arc<dyn Sender>> {
        None
    }

    /// The whole value of a record that was decoded in part.
    fn whole(&self, _record: u32) -> Option<Value> {
        None
    }

    /// The JSON text of a record that was decoded in part, if it was read as JSON.
    fn json(&self, _record: u32) -> Option<&[u8]> {
        None
    }

    /// What the source has noted of a record for the sink of its own connector.
    fn annotation(&self, _record: u32) -> Option<&Value> {
        None
    }

    /// A record's number in the [buffer](crate::Buffer) that it has just come from. Records have consecutive ones.
    fn offset(&self, _record: u32) -> Option<u64> {
        None
    }

    /// For a message inside another step.
    fn scope_data(&self) -> Option<&ScopeData> {
        None
    }

    /// The bytes that this keeps in memory.
    fn weight(&self) -> usize {
        0
    }
}

/// Someone who waits to hear what becomes of a message.
pub trait Sender: Send + Sync {
    /// Tells them of a failure that no step takes. If that cannot be done, it says so, and the job fails.
    fn reject(&self, step: &str, error: &MessageError) -> bool;
}

/// The origin of a single message, which keeps no other record in memory.
#[derive(Default)]
pub(crate) struct DetachedOrigin {
    meta: Object,
    location: String,
    annotation: Option<Value>,
    pub(super) sender: Option<Arc<dyn Sender>>,
    pub(super) scope_data: Option<ScopeData>,
}

impl DetachedOrigin {
    pub fn new(origin: &dyn Origin, record: u32) -> Self {
        Self {
            meta: origin.meta(record),
            location: origin.location(record),
            annotation: origin.annotation(record).cloned(),
            sender: origin.sender(record),
            scope_data: origin.scope_data().cloned(),
        }
    }
}

impl Origin for DetachedOrigin {
    fn meta(&self, _record: u32) -> Object {
        self.meta.clone()
    }

    fn location(&self, _record: u32) -> String {
        self.location.clone()
    }

    fn annotation(&self, _record: u32) -> Option<&Value> {
        self.annotation.as_ref()
    }

    fn sender(&self, _record: u32) -> Option<Arc<dyn Sender>> {
        self.sender.clone()
    }

    fn scope_data(&self) -> Option<&ScopeData> {
        self.scope_data.as_ref()
    }

    fn weight(&self) -> usize {
        self.meta.len() * 2 * size_of::<Value>() + self.location.len()
    }
}
