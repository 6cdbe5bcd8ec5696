//! Keeps track of where results come from, for `path` and for assignment.

use std::borrow::Cow;

use flyball_json::Value;

use super::{Frame, Run, Sink};
use crate::error::{Outcome, Stop, quoted};
use crate::meter::ITEM;
use crate::ops;
use crate::tree::Node;

/// The location that was last reached, if paths are asked for.
pub(super) type Tracking<'t> = Option<&'t Location<'t>>;

pub(super) struct Location<'p> {
    value: &'p Value,
    /// The location before this one, and the key that leads from there to here.
    step: Option<(&'p Location<'p>, &'p Value)>,
}

impl<'p> Location<'p> {
    pub fn child(&'p self, key: &'p Value, value: &'p Value) -> Self {
        Self { value, step: Some((self, key)) }
    }

    /// Whether `value` is the very one at this location, and not something computed since.
    fn holds(&self, value: &Value) -> bool {
        std::ptr::eq(self.value, value)
            || matches!(value, Value::Null | Value::Bool(_)) && self.value == value
    }

    fn check(&self, value: &Value, problem: impl FnOnce() -> String) -> Outcome {
        if self.holds(value) {
            return Ok(());
        }
        Err(Stop::raise(format!("Invalid path expression {} {}", problem(), quoted(value))))
    }

    pub fn check_iteration(&self, value: &Value) -> Outcome {
        self.check(value, || "near attempt to iterate through".into())
    }

    fn keys_backwards(&self) -> impl Iterator<Item = &Value> {
        std::iter::successors(self.step, |(parent, _)| parent.step).map(|(_, key)| key)
    }
}

impl Run<'_> {
    /// Sends the path of each result of `target`.
    pub(super) fn paths(
        &self,
        target: &Node,
        input: &Value,
        frame: &Frame,
        sink: &mut dyn FnMut(Value) -> Outcome,
    ) -> Outcome {
        let root = Location { value: input, step: None };
        self.generate(target, Cow::Borrowed(input), Some(&root), frame, &mut |result, tracking| {
            let location = tracking.expect("the location is passed on to every result");
            location.check(&result, || "with result".into())?;
            let length = location.keys_backwards().count();
            self.meter.allocate(length * ITEM)?;
            let mut path = flyball_json::Array::with_capacity(length);
            path.extend(location.keys_backwards().cloned());
            path.make_mut().reverse();
            sink(path.into())
        })
    }

    /// Sends `parent[key]`.
    pub(super) fn enter(
        &self,
        parent: &Value,
        key: &Value,
        optional: bool,
        tracking: Tracking,
        sink: Sink,
    ) -> Outcome {
        if let Some(location) = tracking {
            location.check(parent, || format!("near attempt to access element {} of", quoted(key)))?;
        }
        match (ops::index(&self.meter, parent, key), tracking) {
            (Ok(child), None) => sink(child, None),
            (Ok(child), Some(location)) => sink(Cow::Borrowed(&child), Some(&location.child(key, &child))),
            (Err(stop), _) if optional && stop.is_raised() => Ok(()),
            (Err(stop), _) => Err(stop),
        }
    }

    /// Sends what `keys` lead to.
    pub(super) fn follow(
        &self,
        start: &Value,
        keys: &mut dyn Iterator<Item = Value>,
        tracking: Tracking,
        sink: Sink,
    ) -> Outcome {
        let Some(key) = keys.next() else { return sink(Cow::Borrowed(start), tracking) };
        self.meter.step(|| {
            self.enter(start, &key, false, tracking, &mut |child, tracking| {
                self.follow(&child, keys, tracking, sink)
            })
        })
    }

    pub(super) fn get_path(&self, start: &Value, path: &[Value], tracking: Tracking, sink: Sink) -> Outcome {
        if tracking.is_some_and(|location| location.holds(start)) {
            self.follow(start, &mut path.iter().cloned(), tracking, sink)
        } else {
            sink(ops::get_path(&self.meter, start, path)?, tracking)
        }
    }
}
