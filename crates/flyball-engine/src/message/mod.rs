//! Messages, the batches that they travel in, and the context in which a step takes and sends them.
//!
//! A message that was decoded in part can always be made whole again from its origin.

mod batch;
mod context;
mod dead_letter;
mod group;
mod origin;
mod repeat_state;

use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Object, Value};

pub use batch::Batch;
pub(crate) use batch::Encoded;
pub use context::OperatorContext;
pub(crate) use context::{OperatorOutput, Ports};
use group::GroupLink;
pub(crate) use group::{HEAD_PORT, MAX_GATHERED_BYTES, SplitId, gathered_too_much};
pub(crate) use origin::DetachedOrigin;
pub use origin::{Origin, ScopeData, Sender, Stamp};
pub use repeat_state::RepeatState;

/// A large odd factor keeps the results of different branches apart.
const BRANCH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

/// A value on its way through a flow, and which record of its [`Origin`] it comes from.
#[derive(Clone, Debug)]
pub struct Message {
    value: Value,
    /// Tells apart the messages that come from one record. Zero for the first or only one.
    branch: u64,
    record: u32,
    form: Form,
    /// Present between a split and its join.
    pub(crate) group_link: Option<Arc<GroupLink>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Whole,
    /// Still the record as it was read, with only the fields that later steps need.
    Partial {
        compact: bool,
    },
}

impl Message {
    #[inline]
    pub(crate) fn new(record: u32, value: Value) -> Self {
        Self { value, branch: 0, record, form: Form::Whole, group_link: None }
    }

    /// One that is in no job, for working out an expression.
    pub fn outside_jobs(value: Value) -> Self {
        Self::new(0, value)
    }

    /// The value. It has at least the parts that the step said it needs.
    #[inline]
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value, for a step that replaces it and may change it in place. [`Self::whole`] still works.
    #[inline]
    pub fn release(&mut self) -> Value {
        if self.form == Form::Whole { self.value.clone() } else { std::mem::take(&mut self.value) }
    }

    /// Which of its origin's records this comes from.
    #[inline]
    pub fn record(&self) -> u32 {
        self.record
    }

    /// The message that carries a step's result for this one. `position` counts results from 0.
    #[inline]
    pub fn result(&self, position: usize, value: Value) -> Self {
        let branch = self.branch.wrapping_mul(BRANCH_FACTOR).wrapping_add(position as u64);
        Self { value, branch, record: self.record, form: Form::Whole, group_link: self.group_link.clone() }
    }

    /// Makes this its own first [result](Self::result).
    #[inline(always)]
    pub fn become_result(&mut self, value: Value) {
        self.value = value;
        self.branch = self.branch.wrapping_mul(BRANCH_FACTOR);
        self.form = Form::Whole;
    }

    /// Has `decode` put the needed parts of this record in its placeholder. `decode` says whether the record's JSON
    /// text is exactly what writing the whole value would give.
    #[inline(always)]
    pub fn decode_in_part<E>(&mut self, decode: impl FnOnce(&mut Value) -> Result<bool, E>) -> Result<(), E> {
        self.form = Form::Partial { compact: decode(&mut self.value)? };
        Ok(())
    }

    /// The value with all of its fields.
    #[inline]
    pub fn whole(&self, origin: &dyn Origin) -> Cow<'_, Value> {
        if self.form != Form::Whole
            && let Some(whole) = origin.whole(self.record)
        {
            return Cow::Owned(whole);
        }
        Cow::Borrowed(&self.value)
    }

    /// The JSON text that this was read from and whether it is compact, if no step has changed it.
    #[inline]
    pub fn json<'a>(&self, origin: &'a dyn Origin) -> Option<(&'a [u8], bool)> {
        match self.form {
            Form::Whole => None,
            Form::Partial { compact } => Some((origin.json(self.record)?, compact)),
        }
    }

    /// The value of `$meta`.
    pub fn meta(&self, origin: &dyn Origin) -> Object {
        let mut meta = origin.meta(self.record);
        if self.branch != 0
            && let Some(Value::String(id)) = meta.get_mut(&"id".into())
        {
            id.push_str(&format!(".{:x}", self.branch));
        }
        meta
    }

    /// The [stamp](Origin::stamp) of its record, unless its `$meta` has come to differ from that.
    #[inline]
    pub fn stamp(&self, origin: &dyn Origin) -> Option<Stamp> {
        if self.branch == 0 { origin.stamp(self.record) } else { None }
    }

    /// A copy that keeps no other record of its origin in memory.
    fn detach(&self, origin: &dyn Origin) -> (Self, DetachedOrigin) {
        let value = self.whole(origin).into_owned();
        let message = Self { value, group_link: self.group_link.clone(), form: Form::Whole, ..*self };
        (message, DetachedOrigin::new(origin, self.record))
    }
}
