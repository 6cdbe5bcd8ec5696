//! Checks the values that nothing needs, without building them.

use super::scalar::{length_of_any, recognise};
use super::tokens::Next;
use super::{ErrorAt, ErrorKind, Parser};
use crate::stack::every_few_levels;
use crate::vectors::Vectors;

impl<V: Vectors> Parser<'_, V> {
    #[inline(always)]
    pub(super) fn skip_value(&mut self, bytes: &[u8], at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let (at, window) = self.start_of_value(bytes, at);
        match recognise(self.vectors, window) {
            Some((_, length)) => Ok(at + length),
            None => out_of_line!(self.skip_any_value(at, depth)),
        }
    }

    /// The same for a value whose type is hard to predict.
    #[inline(always)]
    pub(super) fn skip_unpredictable_value(
        &mut self,
        bytes: &[u8],
        at: usize,
        depth: usize,
    ) -> Result<usize, ErrorAt> {
        if let (at, Some(window)) = self.start_of_value(bytes, at)
            && let Some(length) = length_of_any(self.vectors, window)
        {
            return Ok(at + length);
        }
        self.skip_value(bytes, at, depth)
    }

    #[inline(always)]
    fn skip_any_value(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        match self.token(at) {
            (at, b'"') => self.skip_string(at + 1),
            (at, b'0'..=b'9' | b'-') => Ok(self.number(at)?.0),
            (at, b'{') => every_few_levels(depth, || out_of_line!(self.skip_object(at, depth))),
            (at, b'[') => every_few_levels(depth, || out_of_line!(self.skip_list(at, depth))),
            (at, b't') => self.word(at, "true"),
            (at, b'f') => self.word(at, "false"),
            (at, _) => self.word(at, "null"),
        }
    }

    #[inline(always)]
    pub(super) fn skip_list(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let bytes = self.bytes;
        let mut next = self.open(at, depth, b']')?;
        loop {
            let at = match next {
                Next::Child(at) => self.skip_value(bytes, at, depth + 1)?,
                Next::Closed(end) => return Ok(end),
            };
            next = self.after_child(bytes, at, b']')?;
        }
    }

    #[inline(always)]
    fn skip_object(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let bytes = self.bytes;
        let mut next = self.open(at, depth, b'}')?;
        loop {
            let at = match next {
                Next::Child(at) => self.expect(at, b'"', ErrorKind::ExpectedKey)?,
                Next::Closed(end) => return Ok(end),
            };
            let at = self.skip_string(at)?;
            let at = self.expect(at, b':', ErrorKind::ExpectedColon)?;
            let at = self.skip_value(bytes, at, depth + 1)?;
            next = self.after_child(bytes, at, b'}')?;
        }
    }
}
