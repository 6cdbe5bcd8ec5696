//! Checks the values that nothing needs, without building them.

use super::tokens::Next;
use super::{ErrorAt, ErrorKind, Parser};
use crate::stack::every_few_levels;

impl Parser<'_> {
    #[inline(always)]
    pub(super) fn skip_value(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        match self.token(at) {
            (at, b'"') => Ok(self.string(at + 1)?.0),
            (at, b'0'..=b'9' | b'-') => Ok(self.number(at)?.0),
            (at, b'{') => every_few_levels(depth, || self.skip_object(at, depth)),
            (at, b'[') => every_few_levels(depth, || self.skip_list(at, depth)),
            (at, b't') => self.word(at, "true"),
            (at, b'f') => self.word(at, "false"),
            (at, _) => self.word(at, "null"),
        }
    }

    pub(super) fn skip_list(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let mut next = self.open(at, depth, b']')?;
        loop {
            let at = match next {
                Next::Child(at) => self.skip_value(at, depth + 1)?,
                Next::Closed(end) => return Ok(end),
            };
            next = self.after_child(at, b']')?;
        }
    }

    fn skip_object(&mut self, at: usize, depth: usize) -> Result<usize, ErrorAt> {
        let mut next = self.open(at, depth, b'}')?;
        loop {
            let at = match next {
                Next::Child(at) => self.expect(at, b'"', ErrorKind::ExpectedKey)?,
                Next::Closed(end) => return Ok(end),
            };
            let (at, _) = self.string(at)?;
            let at = self.expect(at, b':', ErrorKind::ExpectedColon)?;
            let at = self.skip_value(at, depth + 1)?;
            next = self.after_child(at, b'}')?;
        }
    }
}
