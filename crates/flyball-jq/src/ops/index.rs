//! Reading a part of a value.

use std::borrow::Cow;
use std::ops::Range;

use flyball_json::{Array, Number, Object, Text, Value};

use super::equal;
use crate::error::{Outcome, Stop};
use crate::meter::{ITEM, Meter};

pub(crate) static NULL: Value = Value::Null;

/// `.name`
#[inline(always)]
pub(crate) fn field<'v>(target: &'v Value, name: &Text) -> Outcome<&'v Value> {
    field_if_any(target, name).ok_or_else(|| Stop::cannot_index(target, &name.clone().into()))
}

/// `.name?`
#[inline(always)]
pub(crate) fn field_if_any<'v>(target: &'v Value, name: &Text) -> Option<&'v Value> {
    match target {
        Value::Object(fields) => Some(fields.get(name).unwrap_or(&NULL)),
        Value::Null => Some(&NULL),
        _ => None,
    }
}

/// `.[key]`, where the key of a slice is `{start, end}`.
#[inline]
pub(crate) fn index<'v>(meter: &Meter, target: &'v Value, key: &Value) -> Outcome<Cow<'v, Value>> {
    Ok(match (target, key) {
        (_, Value::String(name)) => Cow::Borrowed(field(target, name)?),
        (Value::Array(items), Value::Number(number)) => {
            Cow::Borrowed(position(number, items.len()).and_then(|at| items.get(at)).unwrap_or(&NULL))
        }
        (Value::Null, Value::Number(_) | Value::Object(_)) => Cow::Borrowed(&NULL),
        (Value::Array(items), Value::Object(bounds)) => Cow::Owned(slice_list(meter, items, bounds)?),
        (Value::String(text), Value::Object(bounds)) => Cow::Owned(slice_text(meter, text, bounds)?),
        (Value::Array(items), Value::Array(run)) => Cow::Owned(positions_of(meter, items, run)?),
        _ => return Err(Stop::cannot_index(target, key)),
    })
}

/// The position that `number` means in a list, which may be past its end but not before its start.
#[inline]
pub(super) fn position(number: &Number, length: usize) -> Option<usize> {
    let whole = match number {
        Number::Int(whole) => *whole,
        _ => Some(number.to_f64()).filter(|float| !float.is_nan())? as i64,
    };
    usize::try_from(if whole < 0 { whole + length as i64 } else { whole }).ok()
}

pub(super) fn slice_range(bounds: &Object, length: usize) -> Outcome<Range<usize>> {
    let length = length as f64;
    let bound = |name: &str, open: f64| {
        let bound = match bounds.get(&name.into()) {
            Some(Value::Null) => open,
            Some(Value::Number(number)) => number.to_f64(),
            _ => return Err(Stop::raise("Array/string slice indices must be integers")),
        };
        Ok(if bound.is_nan() {
            open
        } else {
            if bound < 0.0 { bound + length } else { bound }.clamp(0.0, length)
        })
    };
    let start = bound("start", 0.0)? as usize;
    Ok(start..start.max(bound("end", length)?.ceil() as usize))
}

fn slice_list(meter: &Meter, items: &[Value], bounds: &Object) -> Outcome<Value> {
    let items = &items[slice_range(bounds, items.len())?];
    meter.allocate(items.len() * ITEM)?;
    Ok(Value::Array(items.iter().cloned().collect()))
}

fn slice_text(meter: &Meter, text: &str, bounds: &Object) -> Outcome<Value> {
    if text.is_ascii() {
        meter.scan_fast(text.len())?;
        return meter.text(&text[slice_range(bounds, text.len())?]);
    }
    meter.scan(text.len())?;
    let range = slice_range(bounds, text.chars().count())?;
    let offset = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset);
    let rest = &text[offset(text, range.start)..];
    meter.text(&rest[..offset(rest, range.len())])
}

/// Every position at which `run` starts in `items`.
pub(crate) fn positions_of(meter: &Meter, items: &[Value], run: &[Value]) -> Outcome<Value> {
    let mut positions = Array::new();
    if !run.is_empty() {
        'windows: for (position, window) in items.windows(run.len()).enumerate() {
            for (item, wanted) in window.iter().zip(run) {
                meter.work(1)?;
                if !equal(meter, item, wanted)? {
                    continue 'windows;
                }
            }
            meter.grow(ITEM)?;
            positions.push(position.into());
        }
    }
    Ok(positions.into())
}

pub(crate) fn as_path(path: &Value) -> Outcome<&[Value]> {
    if let Value::Array(keys) = path {
        Ok(keys)
    } else {
        Err(Stop::raise("Path must be specified as an array"))
    }
}

pub(crate) fn get_path<'v>(meter: &Meter, root: &'v Value, path: &[Value]) -> Outcome<Cow<'v, Value>> {
    meter.work(path.len())?;
    path.iter().try_fold(Cow::Borrowed(root), |parent, key| match parent {
        Cow::Borrowed(parent) => index(meter, parent, key),
        Cow::Owned(parent) => Ok(Cow::Owned(index(meter, &parent, key)?.into_owned())),
    })
}
