//! Builds the values that are needed.

use super::tokens::Next;
use super::{Parser, Problem, Stop};
use crate::stack::every_few_levels;
use crate::{Array, Needs, Number, Object, Text, Value};

impl Parser<'_> {
    #[inline(always)]
    pub(super) fn value(
        &mut self,
        at: usize,
        depth: usize,
        needs: &Needs,
        into: &mut Value,
    ) -> Result<usize, Stop> {
        let (end, value) = match self.token(at) {
            (at, b'"') => {
                let (end, escaped) = self.string(at + 1)?;
                (end, self.content(at + 1, end, escaped).into())
            }
            (at, b'0'..=b'9' | b'-') => match self.number(at)? {
                (end, Some(whole)) => (end, whole.into()),
                (end, None) => (end, Number::from_literal(&self.json[at..end]).into()),
            },
            (at, b'{') => return every_few_levels(depth, || self.object(at, depth, needs, into)),
            (at, b'[') => return every_few_levels(depth, || self.list(at, depth, needs, into)),
            (at, b't') => (self.word(at, "true")?, true.into()),
            (at, b'f') => (self.word(at, "false")?, false.into()),
            (at, _) => (self.word(at, "null")?, Value::Null),
        };
        *into = value;
        Ok(end)
    }

    /// The content of the string that was just read.
    #[inline(always)]
    fn content(&self, start: usize, end: usize, escaped: bool) -> &str {
        if escaped { &self.reader.unescaped } else { &self.json[start..end - 1] }
    }

    fn list(&mut self, at: usize, depth: usize, needs: &Needs, into: &mut Value) -> Result<usize, Stop> {
        let Some(needs) = needs.of_items() else {
            *into = Array::new().into();
            return self.skip_list(at, depth);
        };
        let first = self.reader.items.len();
        let mut next = self.open(at, depth, b']')?;
        loop {
            let mut item = Value::Null;
            let at = match next {
                Next::Child(at) => self.value(at, depth + 1, needs, &mut item)?,
                Next::Closed(end) => {
                    *into = Value::Array(self.reader.items.drain(first..).collect());
                    return Ok(end);
                }
            };
            self.reader.items.push(item);
            next = self.after_child(at, b']')?;
        }
    }

    fn object(&mut self, at: usize, depth: usize, needs: &Needs, into: &mut Value) -> Result<usize, Stop> {
        let first = self.reader.fields.len();
        let mut keys = KeysSeen::default();
        let mut next = self.open(at, depth, b'}')?;
        loop {
            let start = match next {
                Next::Child(at) => self.expect(at, b'"', Problem::ExpectedKey)?,
                Next::Closed(end) => {
                    let fields = self.reader.fields.drain(first..);
                    *into = Value::Object(if keys.may_repeat {
                        fields.collect()
                    } else {
                        Object::from_distinct(fields)
                    });
                    return Ok(end);
                }
            };
            let (end, escaped) = self.string(start)?;
            let at = self.expect(end, b':', Problem::ExpectedColon)?;
            let key = self.content(start, end, escaped);
            let at = match needs.of_field(key) {
                Some(needs) => {
                    keys.add(key);
                    let (key, mut value) = (Text::from(key), Value::Null);
                    let at = self.value(at, depth + 1, needs, &mut value)?;
                    self.reader.fields.push((key, value));
                    at
                }
                None => self.skip_value(at, depth + 1)?,
            };
            next = self.after_child(at, b'}')?;
        }
    }
}

/// A small Bloom filter, which spares most objects the search for repeated keys.
#[derive(Default)]
struct KeysSeen {
    bits: u128,
    may_repeat: bool,
}

impl KeysSeen {
    #[inline(always)]
    fn add(&mut self, key: &str) {
        let end = |byte: Option<u8>| usize::from(byte.unwrap_or(0));
        let bit = 1 << ((end(key.bytes().next()) * 7 + end(key.bytes().next_back()) + key.len() * 29) % 128);
        self.may_repeat |= self.bits & bit != 0;
        self.bits |= bit;
    }
}
