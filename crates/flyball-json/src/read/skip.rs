//! Checks the values that nothing needs, without building them.

use super::scalar::recognise;
use super::tokens::Next;
use super::{ErrorAt, ErrorKind, Parser};
use crate::stack::every_few_levels;

impl Parser<'_> {
    #[inline(always)]
    pub(super) fn skip_value(&mut self, bytes: &[u8], at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let (at, window) = self.start_of_value(bytes, at);
        match window.and_then(recognise) {
            Some((_, length)) => Ok(at + length),
            None => self.skip_any_value(at, depth),
        }
    }

    #[inline(never)]
    fn skip_any_value(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        match self.token(at) {
            (at, b'"') => self.skip_string(at + 1),
            (at, b'0'..=b'9' | b'-') => Ok(self.number(at)?.0),
            (at, b'{') => every_few_levels(depth, || self.skip_object(at, depth)),
            (at, b'[') => every_few_levels(depth, || self.skip_list(at, depth)),
            (at, b't') => self.word(at, "true"),
            (at, b'f') => self.word(at, "false"),
            (at, _) => self.word(at, "null"),
        }
    }

    #[inline(never)]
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

    #[inline(never)]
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
