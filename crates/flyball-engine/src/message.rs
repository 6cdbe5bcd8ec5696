use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Object, Value};

use crate::OperatorContext;
use crate::group::Link;

/// What a step tells the steps inside it, such as their parameters.
pub type ScopeData = Arc<dyn Any + Send + Sync>;

/// What a source knows about the records of one batch. Messages refer to it, so metadata costs
/// nothing until something asks for it.
pub trait Origin: Send + Sync {
    /// A record's `$meta`, starting with `id` and `time`.
    fn meta(&self, record: u32) -> Object;

    /// Where a record came from, for errors: `orders.jsonl:17`.
    fn place(&self, record: u32) -> String;

    /// Gives the records their values. This is the part of reading that can use many threads.
    fn decode(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            turn.send(0, message);
        }
    }

    /// The whole value of a record that was decoded in part.
    fn whole(&self, _record: u32) -> Option<Value> {
        None
    }

    /// The JSON text of a record that was decoded in part, if it was read as JSON.
    fn json(&self, _record: u32) -> Option<&[u8]> {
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

/// A value on its way through a flow, and its place in its [`Origin`].
#[derive(Clone, Debug)]
pub struct Message {
    value: Value,
    /// Tells apart the messages that come from one record. Zero for the first or only one.
    branch: u64,
    record: u32,
    form: Form,
    /// Present between a split and its join.
    pub(crate) link: Option<Arc<Link>>,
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
    pub(crate) fn new(record: u32, value: Value) -> Self {
        Self { value, branch: 0, record, form: Form::Whole, link: None }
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
        // A large odd factor keeps the results of different branches apart.
        let branch = self.branch.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(position as u64);
        Self { value, branch, record: self.record, form: Form::Whole, link: self.link.clone() }
    }

    /// This record with only the needed parts of its value. `compact` says that its JSON text is
    /// exactly what writing the whole value would give.
    #[inline]
    pub fn decoded_in_part(&self, value: Value, compact: bool) -> Self {
        Self { value, form: Form::Partial { compact }, link: None, ..*self }
    }

    /// The value with all of its fields.
    pub fn whole(&self, origin: &dyn Origin) -> Cow<'_, Value> {
        let reread = (self.form != Form::Whole).then(|| origin.whole(self.record)).flatten();
        reread.map_or(Cow::Borrowed(&self.value), Cow::Owned)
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

    /// A copy that keeps no other record of its origin in memory, for a long stay.
    pub(crate) fn detach(&self, origin: &dyn Origin) -> (Self, Detached) {
        let (value, link) = (self.whole(origin).into_owned(), self.link.clone());
        let (meta, place) = (origin.meta(self.record), origin.place(self.record));
        let origin = Detached { meta, place, scope_data: origin.scope_data().cloned() };
        (Self { value, link, form: Form::Whole, ..*self }, origin)
    }
}

/// The origin of one message.
#[derive(Default)]
pub(crate) struct Detached {
    meta: Object,
    place: String,
    pub scope_data: Option<ScopeData>,
}

impl Origin for Detached {
    fn meta(&self, _record: u32) -> Object {
        self.meta.clone()
    }

    fn place(&self, _record: u32) -> String {
        self.place.clone()
    }

    fn scope_data(&self) -> Option<&ScopeData> {
        self.scope_data.as_ref()
    }

    fn weight(&self) -> usize {
        self.meta.len() * 2 * size_of::<Value>() + self.place.len()
    }
}
