//! A copy-on-write object that keeps its fields in order. No two fields have the same key.

use std::sync::Arc;

use crate::shared_vec::{Item, SharedVec};
use crate::{Number, Text, Value, stack, with_stack};

type Map = indexmap::IndexMap<Text, Value, foldhash::fast::RandomState>;

/// Up to this many fields, searching them in turn is cheaper than keeping a hash table.
const MAX_LISTED: usize = 96;

/// Named values in the order they were added. Clones share the fields until one of them changes.
#[derive(Clone, Default, Debug)]
pub struct Object(Fields);

#[derive(Clone, Debug)]
enum Fields {
    Listed(SharedVec<(Text, Value)>),
    Hashed(Arc<Table>),
}

#[derive(Clone, Debug)]
struct Table(Map);

impl Drop for Table {
    fn drop(&mut self) {
        with_stack(|| self.0.clear());
    }
}

impl Item for (Text, Value) {
    #[inline(always)]
    fn owns_memory(&self) -> bool {
        !self.0.is_inline() || self.1.owns_memory()
    }

    #[inline(always)]
    fn drop_nested(drop_items: impl FnOnce()) {
        stack::drop_nested(drop_items);
    }
}

impl Default for Fields {
    #[inline]
    fn default() -> Self {
        Self::Listed(SharedVec::new())
    }
}

impl Object {
    /// The empty object.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty object with room for `capacity` fields.
    #[inline(always)]
    pub fn with_capacity(capacity: usize) -> Self {
        if capacity <= MAX_LISTED {
            Self(Fields::Listed(SharedVec::with_capacity(capacity)))
        } else {
            Self::hashed(SharedVec::new(), capacity)
        }
    }

    /// An object of fields whose keys are distinct.
    #[inline(always)]
    pub(crate) fn from_list(list: SharedVec<(Text, Value)>) -> Self {
        if list.len() <= MAX_LISTED { Self(Fields::Listed(list)) } else { Self::hashed(list, 0) }
    }

    #[inline(never)]
    fn hashed(mut list: SharedVec<(Text, Value)>, capacity: usize) -> Self {
        let mut map = Map::with_capacity_and_hasher(capacity.max(list.len()), Default::default());
        map.extend(list.make_mut().iter_mut().map(std::mem::take));
        Self(Fields::Hashed(Arc::new(Table(map))))
    }

    /// Builds an object without looking for repeated keys. The caller knows that there are none.
    #[inline]
    pub fn from_distinct(fields: impl ExactSizeIterator<Item = (Text, Value)>) -> Self {
        Self::from_list(fields.collect())
    }

    /// The number of fields.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Fields::Listed(list) => list.len(),
            Fields::Hashed(map) => map.0.len(),
        }
    }

    /// Whether there are no fields.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the field named `key`.
    #[inline]
    pub fn position(&self, key: &Text) -> Option<usize> {
        match &self.0 {
            Fields::Listed(list) => list.iter().position(|(name, _)| name == key),
            Fields::Hashed(map) => map.0.get_index_of(key),
        }
    }

    /// The value of the field named `key`.
    #[inline(always)]
    pub fn get(&self, key: &Text) -> Option<&Value> {
        match &self.0 {
            Fields::Listed(list) => {
                // As `find`, this is not inlined.
                for (name, value) in list.iter() {
                    if name == key {
                        return Some(value);
                    }
                }
                None
            }
            Fields::Hashed(map) => get_hashed(&map.0, key),
        }
    }

    /// The value of the field named `key`, for changing.
    #[inline]
    pub fn get_mut(&mut self, key: &Text) -> Option<&mut Value> {
        self.position(key).map(|position| self.value_at_mut(position))
    }

    /// The field at `position`. Panics if there is none.
    #[inline]
    pub fn at(&self, position: usize) -> (&Text, &Value) {
        match &self.0 {
            Fields::Listed(list) => (&list[position].0, &list[position].1),
            Fields::Hashed(map) => map.0.get_index(position).expect("the position is within the object"),
        }
    }

    /// The value at `position`, for changing. Panics if there is none.
    #[inline]
    pub fn value_at_mut(&mut self, position: usize) -> &mut Value {
        match &mut self.0 {
            Fields::Listed(list) => &mut list.make_mut()[position].1,
            Fields::Hashed(map) => &mut Arc::make_mut(map).0[position],
        }
    }

    /// Sets a field. A new one goes last; an existing one keeps its position.
    #[inline]
    pub fn insert(&mut self, key: Text, value: Value) {
        match self.position(&key) {
            Some(position) => *self.value_at_mut(position) = value,
            None => self.push_distinct(key, value),
        }
    }

    /// Adds a field whose key the caller knows to be new.
    #[inline(always)]
    pub fn push_distinct(&mut self, key: Text, value: Value) {
        self.push_distinct_with(|| (key, value));
    }

    /// The same for a field that is quick to make. It is then written once, straight to its place.
    #[inline(always)]
    pub fn push_distinct_with(&mut self, make: impl FnOnce() -> (Text, Value)) {
        match &mut self.0 {
            Fields::Listed(list) if list.len() < MAX_LISTED => _ = list.push_with(make),
            _ => self.insert_hashed(make()),
        }
    }

    /// The same for a copy of a value.
    #[inline(always)]
    pub fn push_distinct_clone(&mut self, key: &Text, value: &Value) {
        // Each kind is written by itself. Merged into one, they would pass through memory and stall the processor.
        match value {
            Value::String(text) => self.push_distinct_with(
                #[inline(always)]
                || (key.clone(), Value::String(text.clone())),
            ),
            &Value::Number(Number::Int(whole)) => self.push_distinct_with(
                #[inline(always)]
                || (key.clone(), whole.into()),
            ),
            other => self.push_distinct(key.clone(), other.clone()),
        }
    }

    #[inline(never)]
    fn insert_hashed(&mut self, (key, value): (Text, Value)) {
        if let Fields::Listed(list) = &mut self.0 {
            *self = Self::hashed(std::mem::take(list), 2 * MAX_LISTED);
        }
        if let Fields::Hashed(map) = &mut self.0 {
            Arc::make_mut(map).0.insert(key, value);
        }
    }

    /// Removes a field and keeps the others in order.
    pub fn remove(&mut self, key: &Text) -> Option<Value> {
        let position = self.position(key)?;
        match &mut self.0 {
            Fields::Listed(list) => list.remove(position).map(|(_, value)| value),
            Fields::Hashed(map) => Arc::make_mut(map).0.shift_remove_index(position).map(|(_, value)| value),
        }
    }

    /// Keeps the fields for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut Value) -> bool) {
        match &mut self.0 {
            Fields::Listed(list) => list.retain(|(key, value)| keep(key, value)),
            Fields::Hashed(map) => Arc::make_mut(map).0.retain(keep),
        }
    }

    /// Whether a change would have to copy the fields first.
    #[inline]
    pub fn is_shared(&mut self) -> bool {
        match &mut self.0 {
            Fields::Listed(list) => list.is_shared(),
            Fields::Hashed(map) => Arc::strong_count(map) > 1,
        }
    }

    /// The fields in order, unless there are many.
    #[inline]
    pub(crate) fn as_slice(&self) -> Option<&[(Text, Value)]> {
        if let Fields::Listed(list) = &self.0 { Some(list) } else { None }
    }

    /// The fields in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Value)> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|position| self.at(position))
    }

    /// The keys in order.
    #[inline]
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Text> + DoubleEndedIterator + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// The values in order.
    #[inline]
    pub fn values(&self) -> impl ExactSizeIterator<Item = &Value> + DoubleEndedIterator + Clone {
        self.iter().map(|(_, value)| value)
    }
}

/// Kept out of line, so that the search of a small object is short enough to be inlined.
#[inline(never)]
fn get_hashed<'m>(map: &'m Map, key: &Text) -> Option<&'m Value> {
    map.get(key)
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Object {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(fields: I) -> Self {
        let fields = fields.into_iter();
        let mut object = Self::with_capacity(fields.size_hint().0);
        for (key, value) in fields {
            object.insert(key.into(), value);
        }
        object
    }
}
