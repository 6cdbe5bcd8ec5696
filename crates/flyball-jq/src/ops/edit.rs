//! Changing and deleting parts of a value, in place.

use flyball_json::{Array, Object, Text, Value};

use super::index::{index, position, slice_range};
use super::sorted_positions;
use crate::container::{child_count, child_mut};
use crate::error::{Outcome, Stop};
use crate::meter::{FIELD, ITEM, Meter};

/// What became of a part. A part that is missing is only created if it was changed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    Untouched,
    Changed,
    /// Its parent is to remove it.
    Delete,
}

impl Edit {
    /// What became of a parent, given what became of two of its parts.
    pub fn and(self, other: Self) -> Self {
        if self == Self::Untouched && other == Self::Untouched { Self::Untouched } else { Self::Changed }
    }
}

pub(crate) type Editor<'e> = &'e mut dyn FnMut(&mut Value) -> Outcome<Edit>;

/// Lets `editor` change the field `name` of `parent`.
pub(crate) fn edit_field(meter: &Meter, parent: &mut Value, name: &Text, editor: Editor) -> Outcome<Edit> {
    meter.unshare(parent)?;
    match parent {
        Value::Object(fields) => {
            if let Some(position) = fields.position(name) {
                let edit = editor(fields.value_at_mut(position))?;
                if edit == Edit::Delete {
                    meter.work((fields.len() - position) / 4)?;
                    fields.remove(name);
                }
                return Ok(edit.and(Edit::Untouched));
            }
        }
        Value::Null => {}
        _ => return Err(Stop::cannot_index(parent, &name.clone().into())),
    }
    let mut child = Value::Null;
    if editor(&mut child)? != Edit::Changed {
        return Ok(Edit::Untouched);
    }
    meter.grow(FIELD)?;
    match parent {
        Value::Object(fields) => fields.push_distinct(name.clone(), child),
        _ => *parent = Object::from_distinct([(name.clone(), child)].into_iter()).into(),
    }
    Ok(Edit::Changed)
}

/// Lets `editor` change what `key` selects in `parent`.
pub(crate) fn edit_child(meter: &Meter, parent: &mut Value, key: &Value, editor: Editor) -> Outcome<Edit> {
    let existing = match (&*parent, key) {
        (_, Value::String(name)) => return edit_field(meter, parent, name, editor),
        (Value::Array(items), Value::Number(number)) => {
            position(number, items.len()).filter(|&at| at < items.len())
        }
        _ => None,
    };
    let edit = if let Some(position) = existing {
        meter.unshare(parent)?;
        editor(child_mut(parent, position))?
    } else {
        let mut child = index(meter, parent, key)?.into_owned();
        let edit = editor(&mut child)?;
        if edit == Edit::Changed {
            put_in_list(meter, parent, key, child)?;
        }
        edit
    };
    match edit {
        Edit::Delete if matches!(parent, Value::Null) => Ok(Edit::Untouched),
        Edit::Delete => delete_children(meter, parent, std::slice::from_ref(key)).map(|()| Edit::Changed),
        _ => Ok(edit),
    }
}

/// Lets `editor` change what is at the end of `path`.
pub(crate) fn edit_path(meter: &Meter, root: &mut Value, path: &[Value], editor: Editor) -> Outcome<Edit> {
    let Some((key, rest)) = path.split_first() else { return editor(root) };
    meter.step(|| edit_child(meter, root, key, &mut |child| edit_path(meter, child, rest, editor)))
}

/// Sets a slice, or an item past the end.
fn put_in_list(meter: &Meter, parent: &mut Value, key: &Value, child: Value) -> Outcome {
    if let Value::Null = parent {
        *parent = Array::new().into();
    }
    meter.unshare(parent)?;
    let Value::Array(items) = parent else { return Err(Stop::raise("Cannot update string slices")) };
    match (key, child) {
        (Value::Number(number), _) if number.to_f64().is_nan() => {
            return Err(Stop::raise("Cannot set array element at NaN index"));
        }
        (Value::Number(number), child) => {
            let at = position(number, items.len())
                .ok_or_else(|| Stop::raise("Out of bounds negative array index"))?;
            meter.grow((at - items.len() + 1).saturating_mul(ITEM))?;
            items.extend(std::iter::repeat_n(Value::Null, at - items.len()));
            items.push(child);
        }
        (Value::Object(bounds), Value::Array(new)) => {
            let range = slice_range(bounds, items.len())?;
            meter.allocate((items.len() - range.len() + new.len()) * ITEM)?;
            *items = items[..range.start].iter().chain(&*new).chain(&items[range.end..]).cloned().collect();
        }
        (Value::Object(_), _) => {
            return Err(Stop::raise("A slice of an array can only be assigned another array"));
        }
        _ => return Err(Stop::raise(format!("Cannot update field at {} index of array", key.type_name()))),
    }
    Ok(())
}

/// Deletes what `keys` select, all at once, so that no deletion moves the target of another.
pub(crate) fn delete_children(meter: &Meter, parent: &mut Value, keys: &[Value]) -> Outcome {
    if keys.is_empty() {
        return Ok(());
    }
    let mut to_delete = vec![false; child_count(parent)];
    meter.work(to_delete.len() / 2)?;
    for key in keys {
        let range = match (&*parent, key) {
            (Value::Null, _) => 0..0,
            (Value::Object(fields), Value::String(name)) => {
                fields.position(name).map_or(0..0, |at| at..at + 1)
            }
            (Value::Array(items), Value::Number(number)) => {
                position(number, items.len()).filter(|&at| at < items.len()).map_or(0..0, |at| at..at + 1)
            }
            (Value::Array(items), Value::Object(bounds)) => slice_range(bounds, items.len())?,
            (Value::Object(_), _) => return Err(cannot_delete(key.type_name(), "field of object")),
            (Value::Array(_), _) => return Err(cannot_delete(key.type_name(), "element of array")),
            _ => return Err(cannot_delete("fields from", parent.type_name())),
        };
        meter.scan_fast(range.len())?;
        to_delete[range].fill(true);
    }
    meter.unshare(parent)?;
    let mut to_delete = to_delete.into_iter();
    match parent {
        Value::Array(items) => items.retain(|_| to_delete.next() == Some(false)),
        Value::Object(fields) => fields.retain(|_, _| to_delete.next() == Some(false)),
        _ => {}
    }
    Ok(())
}

fn cannot_delete(what: &str, from: &str) -> Stop {
    Stop::raise(format!("Cannot delete {what} {from}"))
}

/// `delpaths`
pub(crate) fn delete_paths(meter: &Meter, root: &mut Value, paths: &[Value]) -> Outcome {
    let order = sorted_positions(meter, paths.len(), |position| Some(&paths[position]))?;
    let sorted = order.into_iter().map(|position| match &paths[position] {
        Value::Array(keys) => Ok(&keys[..]),
        other => Err(Stop::raise(format!("Path must be specified as array, not {}", other.type_name()))),
    });
    match &sorted.collect::<Outcome<Vec<_>>>()?[..] {
        [[], ..] => *root = Value::Null,
        paths => delete_below(meter, root, paths, 0)?,
    }
    Ok(())
}

/// The `paths` are sorted, longer than `depth`, and lead to `parent` in their first `depth` keys.
fn delete_below(meter: &Meter, parent: &mut Value, paths: &[&[Value]], depth: usize) -> Outcome {
    meter.work(paths.len())?;
    let mut keys = Vec::new();
    for group in paths.chunk_by(|left, right| left[depth] == right[depth]) {
        let key = &group[0][depth];
        if group[0].len() == depth + 1 {
            keys.push(key.clone());
            continue;
        }
        edit_child(meter, parent, key, &mut |child| match child {
            Value::Null => Ok(Edit::Untouched),
            _ => meter.step(|| delete_below(meter, child, group, depth + 1)).map(|()| Edit::Changed),
        })?;
    }
    delete_children(meter, parent, &keys)
}
