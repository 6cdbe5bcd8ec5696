//! Builds the values that are needed.

use super::shape::Shape;
use super::tokens::Next;
use super::{ErrorAt, ErrorKind, Parser};
use crate::stack::every_few_levels;
use crate::{Array, Number, Object, Text, Value};

/// Room is made in advance for as many fields as last time, up to this many.
const MAX_RESERVED: usize = 48;

impl Parser<'_> {
    /// Reads one value and gives it to `keep`. Each arm does so itself: a value that is put together in
    /// pieces and then moved whole stalls the processor.
    #[inline(always)]
    pub(super) fn value(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        keep: impl FnOnce(&mut Self, Value),
    ) -> Result<usize, ErrorAt> {
        match self.token(at) {
            (at, b'"') => {
                let (end, escaped) = self.string(at + 1)?;
                let text = self.content(at + 1, end, escaped).into();
                keep(self, text);
                Ok(end)
            }
            (at, b'0'..=b'9' | b'-') => {
                let (end, whole) = self.number(at)?;
                match whole {
                    Some(whole) => keep(self, whole.into()),
                    None => keep(self, Number::from_literal(&self.json[at..end]).into()),
                }
                Ok(end)
            }
            (at, b'{') => {
                let mut fields = Object::with_capacity(shape.last_length.min(MAX_RESERVED));
                let end = every_few_levels(depth, || self.object(at, depth, shape, &mut fields))?;
                keep(self, fields.into());
                Ok(end)
            }
            (at, b'[') => {
                let mut items = Array::new();
                let end = every_few_levels(depth, || self.list(at, depth, shape, &mut items))?;
                keep(self, items.into());
                Ok(end)
            }
            (at, first) => {
                let (word, value) = match first {
                    b't' => ("true", true.into()),
                    b'f' => ("false", false.into()),
                    _ => ("null", Value::Null),
                };
                let end = self.word(at, word)?;
                keep(self, value);
                Ok(end)
            }
        }
    }

    /// The content of the string that was just read.
    #[inline(always)]
    fn content(&self, start: usize, end: usize, escaped: bool) -> &str {
        if escaped { &self.reader.unescaped } else { &self.json[start..end - 1] }
    }

    fn list(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        items: &mut Array,
    ) -> Result<usize, ErrorAt> {
        let Some(shape) = shape.items() else { return self.skip_list(at, depth) };
        let first = self.reader.items.len();
        let mut next = self.open(at, depth, b']')?;
        loop {
            let at = match next {
                Next::Child(at) => self.value(
                    at,
                    depth + 1,
                    shape,
                    #[inline(always)]
                    |parser, item| parser.reader.items.push(item),
                )?,
                Next::Closed(end) => {
                    items.extend(self.reader.items.drain(first..));
                    return Ok(end);
                }
            };
            next = self.after_child(at, b']')?;
        }
    }

    fn object(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        fields: &mut Object,
    ) -> Result<usize, ErrorAt> {
        self.reader.objects += 1;
        let number = self.reader.objects;
        // Once a key is not tracked by the shape, any later one might repeat it.
        let mut previous = None;
        let mut expected = shape.first;
        let mut all_tracked = true;
        let mut next = self.open(at, depth, b'}')?;
        loop {
            let at = match next {
                Next::Child(at) => self.token(at).0,
                Next::Closed(end) => {
                    shape.last_length = fields.len();
                    return Ok(end);
                }
            };
            let (key, at) = match shape.after_key(expected, self.bytes, at) {
                Some(at) => (Ok(expected), at),
                None => self.unexpected_key(at, shape, previous)?,
            };
            let at = match key {
                Ok(index) => {
                    let key = shape.key(index);
                    previous = Some(index);
                    expected = key.next;
                    let is_new = key.seen_in != number && all_tracked;
                    key.seen_in = number;
                    match &mut key.inside {
                        Some(inside) => self.value(
                            at,
                            depth + 1,
                            inside,
                            #[inline(always)]
                            |_, value| {
                                if is_new {
                                    fields.push_distinct(key.name.clone(), value)
                                } else {
                                    replace(fields, &key.name, value)
                                }
                            },
                        )?,
                        None => self.skip_value(at, depth + 1)?,
                    }
                }
                Err(name) => {
                    all_tracked = false;
                    self.untracked_field(at, depth, shape, name, fields)?
                }
            };
            next = self.after_child(at, b'}')?;
        }
    }

    /// Reads a key and its colon. Gives its index in `shape`, or else its name.
    #[inline(never)]
    fn unexpected_key(
        &mut self,
        at: usize,
        shape: &mut Shape,
        previous: Option<usize>,
    ) -> Result<(Result<usize, Text>, usize), ErrorAt> {
        let start = self.expect(at, b'"', ErrorKind::ExpectedKey)?;
        let (end, escaped) = self.string(start)?;
        let after = self.expect(end, b':', ErrorKind::ExpectedColon)?;
        let may_learn = !escaped && self.reader.objects > super::OBJECTS_BEFORE_LEARNING;
        if may_learn
            && let Some(index) =
                shape.learn(previous, &self.json[start..end - 1], &mut self.reader.key_budget)
        {
            return Ok((Ok(index), after));
        }
        Ok((Err(self.content(start, end, escaped).into()), after))
    }

    #[inline(never)]
    fn untracked_field(
        &mut self,
        at: usize,
        depth: usize,
        shape: &Shape,
        name: Text,
        fields: &mut Object,
    ) -> Result<usize, ErrorAt> {
        match shape.projection.of_field(&name) {
            Some(projection) => {
                // A shape that is dropped at once should learn nothing.
                let budget = std::mem::take(&mut self.reader.key_budget);
                let end = self.value(at, depth + 1, &mut Shape::new(projection.clone()), |_, value| {
                    fields.insert(name, value)
                });
                self.reader.key_budget = budget;
                end
            }
            None => self.skip_value(at, depth + 1),
        }
    }
}

#[cold]
fn replace(fields: &mut Object, name: &Text, value: Value) {
    fields.insert(name.clone(), value);
}
