//! Builds objects and strings from operands that have at most one result each.

use std::borrow::Cow;
use std::mem::{replace, take};

use flyball_json::{Object, Value};

use super::single::find;
use super::{Frame, Run};
use crate::builtins::append_text;
use crate::container;
use crate::error::{Outcome, Stop};
use crate::meter::FIELD;
use crate::ops::NULL;
use crate::tree::{Entry, Kind, Node};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn record(&self, entries: &[Entry], mut input: Cow<Value>, frame: &Frame) -> Outcome<Object> {
        self.meter.allocate(entries.len() * FIELD)?;
        let mut object = Object::with_capacity(entries.len());
        for (position, entry) in entries.iter().enumerate() {
            let is_last = position + 1 == entries.len();
            if let Some(found) = find(&entry.value, &input, frame) {
                object.push_distinct_clone(&entry.key, found);
            } else if entry.value.is_formula()
                && let Some(number) = self.calculate(&entry.value, &input, frame)
            {
                object.push_distinct_with(
                    #[inline(always)]
                    || (entry.key.clone(), number.into()),
                );
            } else {
                let value = match &mut input {
                    input if is_last => {
                        self.consume(&entry.value, replace(input, Cow::Borrowed(&NULL)), frame)?.into_owned()
                    }
                    Cow::Owned(input) if entry.takes_field => self.take_field(entry, input, frame)?,
                    input => self.peek(&entry.value, input, frame)?.into_owned(),
                };
                object.push_distinct(entry.key.clone(), value);
            }
        }
        Ok(object)
    }

    #[inline(never)]
    fn take_field(&self, entry: &Entry, input: &mut Value, frame: &Frame) -> Outcome<Value> {
        let Kind::Arithmetic(operator, left, right) = &entry.value.kind else {
            unreachable!("the compiler found the value to be arithmetic")
        };
        let right = self.peek(right, input, frame)?.into_owned();
        let left = match (container::is_shared(input), input) {
            (false, Value::Object(fields)) => {
                Cow::Owned(fields.get_mut(&entry.key).map(take).unwrap_or_default())
            }
            (_, input) => self.peek(left, input, frame)?,
        };
        operator.apply(&self.meter, left, &right)
    }

    #[inline(never)]
    pub(super) fn object(&self, entries: &[(Node, Node)], input: &Value, frame: &Frame) -> Outcome<Value> {
        self.meter.allocate(entries.len() * FIELD)?;
        let mut object = Object::with_capacity(entries.len());
        for (key, value) in entries {
            let key = self.peek(key, input, frame)?;
            let value = self.peek(value, input, frame)?;
            let Value::String(key) = &*key else { return Err(Stop::bad_key(&key)) };
            object.insert(key.clone(), value.into_owned());
        }
        Ok(object.into())
    }

    #[inline(never)]
    pub(super) fn concat(&self, parts: &[Node], input: &Value, frame: &Frame) -> Outcome<Value> {
        let mut text = String::with_capacity(64);
        for (position, part) in parts.iter().enumerate() {
            match self.peek(part, input, frame) {
                Ok(part) => append_text(&self.meter, &part, &mut text)?,
                Err(stop) => {
                    // jq starts at the end, so of two failures it reports the later.
                    let mut later = parts[position + 1..].iter().rev();
                    return Err(later.find_map(|part| self.peek(part, input, frame).err()).unwrap_or(stop));
                }
            }
        }
        Ok(text.into())
    }
}
