//! A copy-on-write object that keeps its fields in order. No two fields have the same key.

use std::sync::Arc;

use ecow::EcoVec;

use crate::{Text, Value, stack};

type Map = indexmap::IndexMap<Text, Value, foldhash::fast::RandomState>;

/// Up to this many fields, searching them in turn is cheaper than keeping a hash table.
const MAX_LISTED: usize = 48;

/// Named values in the order they were added. Clones share the fields until one of them changes.
#[derive(Clone, Default, Debug)]
pub struct Object(Fields);

#[derive(Clone, Debug)]
enum Fields {
    Listed(EcoVec<(Text, Value)>),
    Hashed(Arc<Map>),
}

impl Default for Fields {
    #[inline]
    fn default() -> Self {
        Self::Listed(EcoVec::new())
    }
}

impl Object {
    /// The empty object.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty object with room for `capacity` fields.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self(if capacity <= MAX_LISTED {
            Fields::Listed(EcoVec::with_capacity(capacity))
        } else {
            Fields::Hashed(Arc::new(Map::with_capacity_and_hasher(capacity, Default::default())))
        })
    }

    /// Builds an object without looking for repeated keys. The caller knows that there are none.
    #[inline]
    pub fn from_distinct(fields: impl ExactSizeIterator<Item = (Text, Value)>) -> Self {
        Self(if fields.len() <= MAX_LISTED {
            Fields::Listed(fields.collect())
        } else {
            Fields::Hashed(Arc::new(fields.collect()))
        })
    }

    /// The number of fields.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Fields::Listed(list) => list.len(),
            Fields::Hashed(map) => map.len(),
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
            Fields::Hashed(map) => map.get_index_of(key),
        }
    }

    /// The value of the field named `key`.
    #[inline(always)]
    pub fn get(&self, key: &Text) -> Option<&Value> {
        match &self.0 {
            Fields::Listed(list) => {
                // As `find`, this is not inlined.
                for (name, value) in list {
                    if name == key {
                        return Some(value);
                    }
                }
                None
            }
            Fields::Hashed(map) => get_hashed(map, key),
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
            Fields::Hashed(map) => map.get_index(position).expect("the position is within the object"),
        }
    }

    /// The value at `position`, for changing. Panics if there is none.
    #[inline]
    pub fn value_at_mut(&mut self, position: usize) -> &mut Value {
        match &mut self.0 {
            Fields::Listed(list) => &mut list.make_mut()[position].1,
            Fields::Hashed(map) => &mut Arc::make_mut(map)[position],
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
        match &mut self.0 {
            Fields::Listed(list) if list.len() < MAX_LISTED => list.push((key, value)),
            _ => self.insert_hashed(key, value),
        }
    }

    fn insert_hashed(&mut self, key: Text, value: Value) {
        let mut map = match std::mem::take(&mut self.0) {
            Fields::Listed(list) => Arc::new(list.into_iter().collect()),
            Fields::Hashed(map) => map,
        };
        Arc::make_mut(&mut map).insert(key, value);
        self.0 = Fields::Hashed(map);
    }

    /// Removes a field and keeps the others in order.
    pub fn remove(&mut self, key: &Text) -> Option<Value> {
        let position = self.position(key)?;
        match &mut self.0 {
            Fields::Listed(list) => Some(list.remove(position).1),
            Fields::Hashed(map) => Arc::make_mut(map).shift_remove_index(position).map(|(_, value)| value),
        }
    }

    /// Keeps the fields for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut Value) -> bool) {
        match &mut self.0 {
            Fields::Listed(list) => list.retain(|(key, value)| keep(key, value)),
            Fields::Hashed(map) => Arc::make_mut(map).retain(keep),
        }
    }

    /// Whether a change would have to copy the fields first.
    #[inline]
    pub fn is_shared(&mut self) -> bool {
        match &mut self.0 {
            Fields::Listed(list) => !list.is_unique(),
            Fields::Hashed(map) => Arc::strong_count(map) > 1,
        }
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

impl Drop for Object {
    #[inline]
    fn drop(&mut self) {
        stack::drop_deep(&mut self.0);
    }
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
