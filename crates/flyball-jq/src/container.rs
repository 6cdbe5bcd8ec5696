//! Access to the children of a list or an object by position. None of it can fail or is metered.

use flyball_json::Value;

/// The number of items or fields, which is 0 for a scalar.
#[inline]
pub(crate) fn child_count(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    }
}

/// The items of a list or the values of an object.
#[inline]
pub(crate) fn children(value: &Value) -> impl ExactSizeIterator<Item = &Value> {
    (0..child_count(value)).map(move |position| match value {
        Value::Array(items) => &items[position],
        Value::Object(fields) => fields.at(position).1,
        scalar => scalar,
    })
}

#[inline]
pub(crate) fn is_container(value: &Value) -> bool {
    matches!(value, Value::Array(_) | Value::Object(_))
}

/// The child of a container at `position`, for changing.
#[inline]
pub(crate) fn child_mut(container: &mut Value, position: usize) -> &mut Value {
    match container {
        Value::Array(items) => &mut items.make_mut()[position],
        Value::Object(fields) => fields.value_at_mut(position),
        scalar => scalar,
    }
}

/// The key that leads to the child at `position`.
#[inline]
pub(crate) fn key_at(container: &Value, position: usize) -> Value {
    match container {
        Value::Object(fields) => fields.at(position).0.clone().into(),
        _ => position.into(),
    }
}

/// Whether changing a list or object would have to copy it first.
#[inline]
pub(crate) fn is_shared(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.is_shared(),
        Value::Object(fields) => fields.is_shared(),
        _ => false,
    }
}
