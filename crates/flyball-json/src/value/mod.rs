//! The JSON value, and the lists and objects that it holds and that hold it.

mod array;
mod object;
mod order;

use std::borrow::Cow;

pub use self::array::Array;
pub use self::object::Object;
use crate::shared_vec::Item;
use crate::stack::{self, every_few_levels};
use crate::{Number, Text};

/// A JSON value. It compares and sorts as in jq, and displays as compact JSON.
#[derive(Default, Debug)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(Text),
    /// A list.
    Array(Array),
    /// An object.
    Object(Object),
}

impl Value {
    #[inline(never)]
    fn clone_any(&self) -> Self {
        match self {
            Self::Null => Self::Null,
            Self::Bool(truth) => Self::Bool(*truth),
            Self::Number(number) => Self::Number(number.clone()),
            Self::String(text) => Self::String(text.clone()),
            Self::Array(items) => Self::Array(items.clone()),
            Self::Object(fields) => Self::Object(fields.clone()),
        }
    }

    /// What jq's `type` says.
    #[inline]
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// Whether a condition that gives this value holds: all but `null` and `false` do.
    #[inline]
    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    /// The string, if this is one.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value of `key`, if this is an object that has one other than null.
    #[inline]
    pub fn field(&self, key: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.get(&key.into()).filter(|value| !matches!(value, Self::Null))
    }

    /// A string as it is, and anything else as JSON.
    #[inline]
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }

    /// Its JSON, but a number has no zeros at the end of its fraction. Stored keys are made of this.
    pub fn to_trimmed_json(&self) -> String {
        let json = self.to_string();
        let has_fraction =
            matches!(self, Self::Number(_)) && json.contains('.') && !json.contains(['e', 'E']);
        if has_fraction { json.trim_end_matches('0').trim_end_matches('.').into() } else { json }
    }

    /// The items of a list, or else the value alone.
    #[inline]
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Roughly how many bytes the value would take if it shared nothing. Counting stops past `limit`.
    #[inline]
    pub fn weight(&self, limit: usize) -> usize {
        self.weight_at(0, limit)
    }

    #[inline(always)]
    fn weight_at(&self, depth: usize, limit: usize) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) | Self::Number(Number::Literal(text)) => text.len(),
                Self::Array(_) | Self::Object(_) => {
                    every_few_levels(depth, || self.weight_of_children(depth, limit))
                }
                _ => 0,
            }
    }

    #[inline(never)]
    fn weight_of_children(&self, depth: usize, limit: usize) -> usize {
        /// What a list or object takes besides its children: a header, and room to grow.
        const CONTAINER: usize = 64;

        let mut total = CONTAINER;
        let mut add = |key_bytes: usize, value: &Self| {
            total += key_bytes + value.weight_at(depth + 1, limit.saturating_sub(total));
            total <= limit
        };
        match self {
            Self::Object(fields) => {
                fields.iter().all(|(key, value)| add(size_of::<Text>() + key.len(), value))
            }
            list => list.items().iter().all(|item| add(0, item)),
        };
        total
    }
}

impl Clone for Value {
    /// A derived one is called, and its result then moved, which stalls the processor.
    #[inline(always)]
    fn clone(&self) -> Self {
        match self {
            Self::String(text) => Self::String(text.clone()),
            Self::Number(Number::Int(whole)) => Self::Number(Number::Int(*whole)),
            _ => self.clone_any(),
        }
    }
}

impl Item for Value {
    #[inline(always)]
    fn owns_memory(&self) -> bool {
        match self {
            Self::String(text) | Self::Number(Number::Literal(text)) => !text.is_inline(),
            Self::Array(_) | Self::Object(_) => true,
            _ => false,
        }
    }

    #[inline(always)]
    fn drop_nested(drop_items: impl FnOnce()) {
        stack::drop_nested(drop_items);
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i64 => Number, u64 => Number, usize => Number, f64 => Number, Number => Number,
    &str => String, String => String, Text => String, Array => Array, Object => Object
}
