//! One match, and the values that jq's functions make of it.

use std::ops::Range;

use fancy_regex::Captures;
use flyball_json::{Array, Object, Text, Value};

use crate::error::Outcome;
use crate::meter::{FIELD, ITEM, Meter};

pub(crate) struct Match<'f> {
    pub(super) text: &'f str,
    /// In bytes.
    pub whole: Range<usize>,
    pub(super) groups: Option<Captures<'f, str>>,
    pub(super) names: &'f [Option<Text>],
}

impl Match<'_> {
    fn groups(&self) -> impl ExactSizeIterator<Item = (Option<&Text>, Option<Range<usize>>)> {
        self.names.iter().enumerate().map(|(position, name)| {
            (name.as_ref(), self.groups.as_ref().and_then(|groups| groups.get(position + 1)).map(Range::from))
        })
    }

    fn text_of(&self, meter: &Meter, group: Option<Range<usize>>) -> Outcome<Value> {
        group.map_or(Ok(Value::Null), |range| meter.text(&self.text[range]))
    }

    /// The result of `capture`.
    pub fn named_groups(&self, meter: &Meter) -> Outcome<Value> {
        meter.allocate(self.names.len() * FIELD)?;
        let mut object = Object::with_capacity(self.names.iter().flatten().count());
        for (name, group) in self.groups() {
            if let Some(name) = name {
                object.insert(name.clone(), self.text_of(meter, group)?);
            }
        }
        Ok(object.into())
    }

    /// The result of `scan`.
    pub fn scanned(&self, meter: &Meter) -> Outcome<Value> {
        if self.names.is_empty() {
            return self.text_of(meter, Some(self.whole.clone()));
        }
        meter.allocate(self.names.len() * ITEM)?;
        self.groups()
            .map(|(_, group)| self.text_of(meter, group))
            .collect::<Outcome<Array>>()
            .map(Value::from)
    }

    /// The result of `match`, whose positions count characters. `offset` is that of the whole match.
    pub fn described(&self, meter: &Meter, offset: usize) -> Outcome<Value> {
        meter.allocate((self.names.len() + 1) * (4 * FIELD + ITEM))?;
        let characters = |range: Range<usize>| self.text[range].chars().count();
        let describe = |group: Option<Range<usize>>, last: (&str, Value)| {
            let offset = match group.as_ref().map(|group| group.start) {
                Some(start) if start < self.whole.start => {
                    (offset - characters(start..self.whole.start)).into()
                }
                Some(start) => (offset + characters(self.whole.start..start)).into(),
                None => Value::from(-1i64),
            };
            let length = group.clone().map_or(0, characters);
            let mut fields = [
                ("offset", offset),
                ("length", length.into()),
                ("string", self.text_of(meter, group)?),
                last,
            ];
            // jq orders the fields of an empty group differently.
            if length == 0 && fields[3].0 == "name" {
                fields.swap(1, 2);
            }
            Ok(Object::from_distinct(fields.into_iter().map(|(name, value)| (name.into(), value))).into())
        };
        let groups = self
            .groups()
            .map(|(name, group)| describe(group, ("name", name.cloned().map_or(Value::Null, Value::from))));
        describe(Some(self.whole.clone()), ("captures", groups.collect::<Outcome<Array>>()?.into()))
    }
}
