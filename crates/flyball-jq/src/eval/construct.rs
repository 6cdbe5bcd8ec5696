//! Builds objects and strings from operands that have at most one result each.

use std::borrow::Cow;

use flyball_json::{Object, Text, Value};

use super::{Frame, Run};
use crate::builtins::append_text;
use crate::error::{Outcome, Stop};
use crate::meter::FIELD;
use crate::tree::Node;

impl Run<'_> {
    #[inline(never)]
    pub(super) fn record(&self, fields: &[(Text, Node)], input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        self.meter.allocate(fields.len() * FIELD)?;
        let mut object = Object::with_capacity(fields.len());
        if let Some(((last_key, last), others)) = fields.split_last() {
            for (key, value) in others {
                object.push_distinct(key.clone(), self.peek(value, &input, frame)?.into_owned());
            }
            object.push_distinct(last_key.clone(), self.consume(last, input, frame)?.into_owned());
        }
        Ok(object.into())
    }

    #[inline(never)]
    pub(super) fn object(&self, entries: &[(Node, Node)], input: &Value, frame: &Frame) -> Outcome<Value> {
        self.meter.allocate(entries.len() * FIELD)?;
        let mut object = Object::with_capacity(entries.len());
        for (key, value) in entries {
            let (key, value) = (self.peek(key, input, frame)?, self.peek(value, input, frame)?);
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
