//! Functions on keys, entries and paths.

use flyball_json::{Array, Object, Text, Value};

use super::{Builtin, Emit, InputUse, Invocation, function, generator};
use crate::container::{self, child_count, key_at};
use crate::error::{Outcome, Stop};
use crate::meter::{FIELD, ITEM, Meter};
use crate::ops::{self, Edit};

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("keys_unsorted", 0, |call| keys(&call).map(Value::from)).using(InputUse::Keys),
    function("keys", 0, |call| {
        let mut keys = keys(&call)?;
        call.meter.work(keys.len() * (keys.len() + 1).ilog2() as usize)?;
        keys.make_mut().sort_unstable_by(Value::compare);
        Ok(keys.into())
    })
    .using(InputUse::Keys),
    function("has", 1, has).using(InputUse::Keys),
    function("to_entries", 0, to_entries),
    function("from_entries", 0, from_entries),
    function("setpath", 2, set_path),
    function("delpaths", 1, |call| {
        let Value::Array(paths) = &*call.arguments[0] else {
            return Err(Stop::raise("Paths must be specified as an array"));
        };
        let mut root = call.input.into_owned();
        ops::delete_paths(call.meter, &mut root, paths).map(|()| root)
    }),
    generator("tostream", 0, |call, emit| stream(call.meter, &call.input, &mut Vec::new(), emit)),
];

fn each_key(call: &Invocation) -> Outcome<impl Iterator<Item = Value>> {
    if !container::is_container(&call.input) {
        return Err(Stop::about(&call.input, "has no keys"));
    }
    Ok((0..child_count(&call.input)).map(|position| key_at(&call.input, position)))
}

fn keys(call: &Invocation) -> Outcome<Array> {
    call.meter.allocate(child_count(&call.input) * ITEM)?;
    each_key(call).map(Iterator::collect)
}

fn has(call: Invocation) -> Outcome<Value> {
    Ok(Value::Bool(match (&*call.input, &*call.arguments[0]) {
        (Value::Null, _) => false,
        (Value::Object(fields), Value::String(name)) => fields.get(name).is_some(),
        (Value::Array(items), Value::Number(position)) => {
            (0.0..items.len() as f64).contains(&position.to_f64().trunc())
        }
        (target, key) => {
            let target = target.type_name();
            let key = key.type_name();
            return Err(Stop::raise(format!("Cannot check whether {target} has a {key} key")));
        }
    }))
}

fn to_entries(call: Invocation) -> Outcome<Value> {
    call.meter.allocate(child_count(&call.input) * (2 * ITEM + 2 * FIELD))?;
    let names = [Text::from("key"), Text::from("value")];
    let entries = each_key(&call)?.zip(container::children(&call.input)).map(|(key, value)| {
        Value::Object(Object::from_distinct(names.clone().into_iter().zip([key, value.clone()])))
    });
    Ok(Value::Array(entries.collect()))
}

fn from_entries(call: Invocation) -> Outcome<Value> {
    let entries = ops::iterate(&call.input)?;
    call.meter.allocate(entries.len() * FIELD)?;
    let mut object = Object::with_capacity(entries.len());
    let key_names = ["key", "Key", "name", "Name"].map(Text::from);
    let value_names = ["value", "Value"].map(Text::from);
    for entry in entries {
        let mut key = &ops::NULL;
        for name in &key_names {
            key = ops::field(entry, name)?;
            if key.is_truthy() {
                break;
            }
        }
        let (Value::String(key), Value::Object(fields)) = (key, entry) else {
            return Err(Stop::bad_key(key));
        };
        let value = value_names.iter().find_map(|name| fields.get(name));
        object.insert(key.clone(), value.cloned().unwrap_or_default());
    }
    Ok(object.into())
}

fn set_path(call: Invocation) -> Outcome<Value> {
    let mut root = call.input.into_owned();
    ops::edit_path(call.meter, &mut root, ops::as_path(&call.arguments[0])?, &mut |part| {
        *part = Value::clone(&call.arguments[1]);
        Ok(Edit::Changed)
    })?;
    Ok(root)
}

/// Sends `[path, leaf]` for each leaf, and `[path]` of its last child when a container ends.
fn stream(meter: &Meter, value: &Value, path: &mut Vec<Value>, emit: Emit) -> Outcome {
    let event = |path: &[Value], leaf: Option<&Value>| {
        meter.allocate((path.len() + 3) * ITEM)?;
        let path = Value::Array(path.iter().cloned().collect());
        Ok(Value::Array(std::iter::once(path).chain(leaf.cloned()).collect()))
    };
    let count = child_count(value);
    for (position, child) in container::children(value).enumerate() {
        path.push(key_at(value, position));
        meter.step(|| stream(meter, child, path, emit))?;
        if position + 1 == count {
            emit(event(path, None)?)?;
        }
        path.pop();
    }
    if count == 0 { emit(event(path, Some(value))?) } else { Ok(()) }
}
