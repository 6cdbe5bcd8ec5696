//! The grammar's small parts, shared by building and skipping.

use super::scalar::Window;
use super::{ErrorAt, ErrorKind, Parser};
use crate::MAX_DEPTH;
use crate::scan::{self, ahead};
use crate::vectors::Vectors;

/// Where a list or object goes on.
pub(super) enum Next {
    /// At its first byte.
    Child(usize),
    Closed(usize),
}

impl<V: Vectors> Parser<'_, V> {
    /// The byte at `at`, or 0 past the end.
    #[inline(always)]
    pub(super) fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    /// The position of the first quote, backslash or control character at or after `from`, or the length.
    #[inline(always)]
    pub(super) fn end_of_plain_text(&self, mut from: usize) -> usize {
        while let Some(block) = ahead(self.bytes, from) {
            match self.vectors.special(block) {
                0 => from += block.len(),
                found => return from + found.trailing_zeros() as usize,
            }
        }
        scan::end_of_plain_text(self.bytes, from)
    }

    /// The same, and appends the text up to there.
    #[inline(always)]
    pub(super) fn copy_plain_text(&self, mut from: usize, out: &mut Vec<u8>) -> usize {
        while let Some(block) = ahead(self.bytes, from) {
            let count = self.vectors.special(block).trailing_zeros() as usize;
            scan::append_first(*block, count, out);
            from += count;
            if count < block.len() {
                return from;
            }
        }
        scan::copy_plain_text(self.bytes, from, out)
    }

    /// The position and first byte of the next token.
    #[inline(always)]
    pub(super) fn token(&mut self, at: usize) -> (usize, u8) {
        match self.byte(at) {
            byte if byte > b' ' => (at, byte),
            _ => {
                let at = self.skip_white_space(at);
                (at, self.byte(at))
            }
        }
    }

    #[inline(never)]
    fn skip_white_space(&mut self, start: usize) -> usize {
        let mut at = start;
        while matches!(self.byte(at), b' ' | b'\n' | b'\r' | b'\t') {
            at += 1;
        }
        self.reader.is_non_compact |= at > start;
        at
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, at: usize, wanted: u8, kind: ErrorKind) -> Result<usize, ErrorAt> {
        if self.byte(at) == wanted {
            return Ok(at + 1);
        }
        match self.token(at) {
            (at, byte) if byte == wanted => Ok(at + 1),
            (at, _) => self.fail(at, kind),
        }
    }

    /// Enters the list or object that opens at `at`.
    #[inline(always)]
    pub(super) fn open(&mut self, at: usize, depth: usize, closer: u8) -> Result<Next, ErrorAt> {
        if depth == MAX_DEPTH {
            return self.fail(at, ErrorKind::TooDeep);
        }
        Ok(match self.token(at + 1) {
            (at, byte) if byte == closer => Next::Closed(at + 1),
            (at, _) => Next::Child(at),
        })
    }

    #[inline(always)]
    pub(super) fn after_child(&mut self, bytes: &[u8], at: usize, closer: u8) -> Result<Next, ErrorAt> {
        match ahead(bytes, at) {
            Some(&[b',', next, _]) if next > b' ' => return Ok(Next::Child(at + 1)),
            Some(&[byte, ..]) if byte == closer => return Ok(Next::Closed(at + 1)),
            Some(&[b',', b' ', next]) if next > b' ' => {
                self.reader.is_non_compact = true;
                return Ok(Next::Child(at + 2));
            }
            _ => {}
        }
        match self.token(at) {
            (at, b',') => Ok(Next::Child(self.token(at + 1).0)),
            (at, byte) if byte == closer => Ok(Next::Closed(at + 1)),
            (at, _) if closer == b'}' => self.fail(at, ErrorKind::ExpectedCommaOrBrace),
            (at, _) => self.fail(at, ErrorKind::ExpectedCommaOrBracket),
        }
    }

    /// The start of the value that follows a colon, and its window unless the text ends before that does.
    #[inline(always)]
    pub(super) fn start_of_value<'b>(&mut self, bytes: &'b [u8], at: usize) -> (usize, Option<&'b Window>) {
        match ahead::<48>(bytes, at) {
            Some([b' ', ..]) => {
                self.reader.is_non_compact = true;
                (at + 1, ahead(bytes, at + 1))
            }
            window => (at, window),
        }
    }

    #[inline]
    pub(super) fn word(&mut self, at: usize, word: &str) -> Result<usize, ErrorAt> {
        if self.bytes.get(at..).is_some_and(|rest| rest.starts_with(word.as_bytes())) {
            Ok(at + word.len())
        } else {
            self.fail(at, ErrorKind::ExpectedValue)
        }
    }

    /// Reads a run of digits. The value is only right for up to 18 of them.
    #[inline(always)]
    fn digits(&mut self, start: usize) -> Result<(usize, i64), ErrorAt> {
        let mut at = start;
        let mut value = 0_i64;
        while let digit @ 0..=9 = self.byte(at).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit));
            at += 1;
        }
        if at == start { self.fail(at, ErrorKind::ExpectedDigit) } else { Ok((at, value)) }
    }

    /// Reads a number, and gives its value if it is whole and short.
    #[inline(always)]
    pub(super) fn number(&mut self, start: usize) -> Result<(usize, Option<i64>), ErrorAt> {
        let negative = self.byte(start) == b'-';
        let first = start + usize::from(negative);
        let (mut at, size) = self.digits(first)?;
        if self.byte(first) == b'0' && at > first + 1 {
            return self.fail(first, ErrorKind::LeadingZero);
        }
        let mut whole =
            (at - first <= 18 && !(negative && size == 0)).then(|| if negative { -size } else { size });
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?.0;
            whole = None;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            let signed = matches!(self.byte(at + 1), b'+' | b'-');
            at = self.digits(at + 1 + usize::from(signed))?.0;
            whole = None;
        }
        Ok((at, whole))
    }
}
