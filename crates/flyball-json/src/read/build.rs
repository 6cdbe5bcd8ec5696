//! Builds the values that are needed.

use std::num::NonZeroUsize;

use super::scalar::{Scalar, Window, recognise};
use super::shape::Shape;
use super::tokens::Next;
use super::{ErrorAt, ErrorKind, Parser};
use crate::scan::ahead;
use crate::shared_vec::SharedVec;
use crate::stack::every_few_levels;
use crate::vectors::Vectors;
use crate::{Array, Number, Object, Text, Value};

/// Room is made in advance for about as many fields as last time, up to this many.
const MAX_RESERVED: usize = 96;
const MAX_KEPT_SIBLINGS: usize = 256;

/// Another core has often read the text, and getting it from there takes as long as parsing this many bytes.
const PREFETCH_DISTANCE: usize = 1024;

impl<V: Vectors> Parser<'_, V> {
    /// Reads one value into its `place`, which is null. One that was made elsewhere and then moved would stall the processor.
    #[inline(always)]
    fn value(
        &mut self,
        json: &str,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        let (at, window) = self.start_of_value(json.as_bytes(), at);
        let Some((scalar, length)) = recognise(self.vectors, window) else {
            return self.any_value(at, depth, shape, place);
        };
        let end = at + length;
        match scalar {
            Scalar::String => fill(place, Text::from_part(json, &json[at + 1..end - 1]).into()),
            Scalar::Int(whole) => fill(place, whole.into()),
            Scalar::Decimal => fill(place, Number::Literal(Text::from_part(json, &json[at..end])).into()),
            Scalar::Bool(truth) => fill(place, truth.into()),
            Scalar::Null => {}
        }
        Ok(end)
    }

    #[inline(always)]
    pub(super) fn any_value(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        match self.token(at) {
            (at, b'{') if shape.is_unordered => {
                every_few_levels(depth, || out_of_line!(self.unordered_object(at, depth, shape, place)))
            }
            (at, b'{') => {
                every_few_levels(depth, || out_of_line!(self.ordered_object(at, depth, shape, place)))
            }
            (at, b'[') => every_few_levels(depth, || out_of_line!(self.list(at, depth, shape, place))),
            (at, _) => out_of_line!(self.any_scalar(at, place)),
        }
    }

    #[inline(always)]
    fn any_scalar(&mut self, at: usize, place: &mut Value) -> Result<usize, ErrorAt> {
        let (end, value) = match self.byte(at) {
            b'"' => {
                let (end, text) = self.string(at + 1)?;
                (end, text.into())
            }
            b'0'..=b'9' | b'-' => {
                let (end, whole) = self.number(at)?;
                (end, whole.map_or_else(|| Number::from_literal(&self.json[at..end]), Number::Int).into())
            }
            b't' => (self.word(at, "true")?, true.into()),
            b'f' => (self.word(at, "false")?, false.into()),
            _ => (self.word(at, "null")?, Value::Null),
        };
        fill(place, value);
        Ok(end)
    }

    #[inline(always)]
    fn list(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        let json = self.json;
        let Some(shape) = shape.items() else {
            fill(place, Array::new().into());
            return out_of_line!(self.skip_list(at, depth));
        };
        let mut items = std::mem::take(&mut shape.siblings);
        let mut next = self.open(at, depth, b']')?;
        loop {
            let at = match next {
                Next::Child(at) => self.value(json, at, depth + 1, shape, items.push_with(|| Value::Null))?,
                Next::Closed(end) => {
                    let is_kept = items.len() <= MAX_KEPT_SIBLINGS;
                    fill(place, Array::from_drained(&mut items).into());
                    if is_kept {
                        shape.siblings = items;
                    }
                    return Ok(end);
                }
            };
            next = self.after_child(json.as_bytes(), at, b']')?;
        }
    }

    #[inline(always)]
    fn ordered_object(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        self.object::<false>(at, depth, shape, place)
    }

    #[inline(always)]
    fn unordered_object(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        self.object::<true>(at, depth, shape, place)
    }

    #[inline(always)]
    fn object<const IS_UNORDERED: bool>(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        place: &mut Value,
    ) -> Result<usize, ErrorAt> {
        let json = self.json;
        let bytes = json.as_bytes();
        self.reader.objects += 1;
        let number = self.reader.objects;
        let mut fields = SharedVec::with_capacity(shape.expected_length.min(MAX_RESERVED));
        let mut previous = None;
        let mut expected = shape.first;
        let mut next = self.open(at, depth, b'}')?;
        let odd_key = loop {
            let start = match next {
                Next::Child(start) => start,
                Next::Closed(end) => {
                    shape.note_length(fields.len());
                    fill(place, Object::from_list(fields).into());
                    return Ok(end);
                }
            };
            self.vectors.prefetch(bytes.as_ptr().wrapping_add(start + PREFETCH_DISTANCE));
            if IS_UNORDERED && let Some(at) = self.unneeded_key(start, shape) {
                let end = self.skip_unpredictable_value(bytes, at, depth + 1)?;
                next = self.after_child(bytes, end, b'}')?;
                continue;
            }
            let predicted = if IS_UNORDERED { None } else { shape.key_at(expected, bytes, start) };
            let (at, key) = match predicted {
                Some(key) => (start + key.length, key),
                None => {
                    let Some((index, at)) = out_of_line!(self.unexpected_key(start, &mut *shape, previous))
                    else {
                        break start;
                    };
                    expected = index;
                    (at.get(), shape.key(index))
                }
            };
            previous = Some(expected);
            expected = key.next;
            let end = match &mut key.inside {
                None => self.skip_value(bytes, at, depth + 1)?,
                Some(_) if key.seen_in == number => break start,
                Some(inside) => {
                    key.seen_in = number;
                    let (_, place) = fields.push_with(
                        #[inline(always)]
                        || (key.name.clone(), Value::Null),
                    );
                    self.value(json, at, depth + 1, inside, place)?
                }
            };
            next = self.after_child(bytes, end, b'}')?;
        };
        let mut fields = Object::from_list(fields);
        let end = out_of_line!(self.rest_of_object(odd_key, depth, shape, &mut fields))?;
        fill(place, fields.into());
        Ok(end)
    }

    /// The position after the colon, if the key at `at` is short, plain and surely not needed.
    #[inline(always)]
    fn unneeded_key(&self, at: usize, shape: &Shape) -> Option<usize> {
        let window: &Window = ahead(self.bytes, at)?;
        let name = window[1..].first_chunk()?;
        let length = self.vectors.special(name).trailing_zeros() as usize;
        let is_plain = window[0] == b'"' && window[1 + length..].starts_with(b"\":");
        (is_plain && !shape.needed.may_have(name, length)).then_some(at + length + 3)
    }

    /// Gives the number of a key in `shape`, and the position after its colon. None unless it is plain and can be learned.
    #[inline(always)]
    fn unexpected_key(
        &mut self,
        at: usize,
        shape: &mut Shape,
        previous: Option<usize>,
    ) -> Option<(usize, NonZeroUsize)> {
        let end = self.end_of_plain_text(at + 1);
        if self.byte(at) != b'"' || self.byte(end) != b'"' {
            return None;
        }
        let after = self.expect(end + 1, b':', ErrorKind::ExpectedColon).ok()?;
        let index = match shape.find(self.bytes, at + 1, end) {
            Some(index) => index,
            None if self.reader.objects <= super::OBJECTS_BEFORE_LEARNING => return None,
            None => shape.learn(&self.json[at + 1..end], &mut self.reader.key_budget)?,
        };
        shape.link(previous, index, self.reader.objects);
        Some((index, NonZeroUsize::new(after)?))
    }

    /// Goes on without the shape's keys, from one that is repeated, escaped, wrong or not to be learned.
    #[inline(always)]
    fn rest_of_object(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        fields: &mut Object,
    ) -> Result<usize, ErrorAt> {
        let mut next = Next::Child(at);
        loop {
            let start = match next {
                Next::Child(at) => self.expect(at, b'"', ErrorKind::ExpectedKey)?,
                Next::Closed(end) => return Ok(end),
            };
            let (end, name) = self.string(start)?;
            let at = self.expect(end, b':', ErrorKind::ExpectedColon)?;
            let at = self.unknown_field(at, depth, shape, name, fields)?;
            next = self.after_child(self.bytes, at, b'}')?;
        }
    }

    fn unknown_field(
        &mut self,
        at: usize,
        depth: usize,
        shape: &mut Shape,
        name: Text,
        fields: &mut Object,
    ) -> Result<usize, ErrorAt> {
        let Some(projection) = shape.projection.of_field(&name).cloned() else {
            return self.skip_value(self.bytes, at, depth + 1);
        };
        let mut value = Value::Null;
        let end = match shape.items().filter(|items| items.projection.is_same(&projection)) {
            Some(items) => self.any_value(at, depth + 1, items, &mut value),
            None => {
                // A shape that is dropped at once should learn nothing.
                let budget = std::mem::take(&mut self.reader.key_budget);
                let end = self.any_value(at, depth + 1, &mut Shape::new(projection), &mut value);
                self.reader.key_budget = budget;
                end
            }
        };
        fields.insert(name, value);
        end
    }
}

/// Puts `value` in a `place` that is null, and so has nothing to drop.
#[inline(always)]
fn fill(place: &mut Value, value: Value) {
    std::mem::forget(std::mem::replace(place, value));
}
