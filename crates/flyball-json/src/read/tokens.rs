//! The grammar's small parts, shared by building and skipping.

use super::{ErrorAt, ErrorKind, Parser};
use crate::MAX_DEPTH;
use crate::scan::end_of_plain_text;

/// Where a list or object goes on.
pub(super) enum Next {
    Child(usize),
    Closed(usize),
}

impl Parser<'_> {
    /// The byte at `at`, or 0 past the end.
    #[inline(always)]
    pub(super) fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    /// The position and first byte of the next token.
    #[inline(always)]
    pub(super) fn token(&mut self, mut at: usize) -> (usize, u8) {
        let mut byte = self.byte(at);
        while byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            self.reader.is_non_compact = true;
            at += 1;
            byte = self.byte(at);
        }
        (at, byte)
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
    pub(super) fn after_child(&mut self, at: usize, closer: u8) -> Result<Next, ErrorAt> {
        match self.token(at) {
            (at, b',') => Ok(Next::Child(at + 1)),
            (at, byte) if byte == closer => Ok(Next::Closed(at + 1)),
            (at, _) if closer == b'}' => self.fail(at, ErrorKind::ExpectedCommaOrBrace),
            (at, _) => self.fail(at, ErrorKind::ExpectedCommaOrBracket),
        }
    }

    #[inline]
    pub(super) fn word(&mut self, at: usize, word: &str) -> Result<usize, ErrorAt> {
        if self.bytes[at..].starts_with(word.as_bytes()) {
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

    /// Reads the rest of a string from just after its opening quote. If it has escapes, says so and
    /// leaves its content in `unescaped`.
    #[inline(always)]
    pub(super) fn string(&mut self, start: usize) -> Result<(usize, bool), ErrorAt> {
        let end = end_of_plain_text(self.bytes, start);
        if self.byte(end) == b'"' { Ok((end + 1, false)) } else { Ok((self.unescape(start)?, true)) }
    }

    #[inline(never)]
    fn unescape(&mut self, mut at: usize) -> Result<usize, ErrorAt> {
        self.reader.unescaped.clear();
        loop {
            let end = end_of_plain_text(self.bytes, at);
            self.reader.unescaped.push_str(&self.json[at..end]);
            match self.byte(end) {
                b'"' => return Ok(end + 1),
                b'\\' => {
                    let (after, character) = self.escape(end + 1)?;
                    self.reader.unescaped.push(character);
                    at = after;
                }
                _ => return self.fail(end, ErrorKind::UnclosedString),
            }
        }
    }

    fn escape(&mut self, at: usize) -> Result<(usize, char), ErrorAt> {
        self.reader.is_non_compact |= matches!(self.byte(at), b'/' | b'u');
        let character = match self.byte(at) {
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'b' => '\x08',
            b'f' => '\x0c',
            b'u' => return self.unicode_escape(at + 1),
            _ => return self.fail(at, ErrorKind::BadEscape),
        };
        Ok((at + 1, character))
    }

    /// Half of a surrogate pair becomes the replacement character, as in jq.
    fn unicode_escape(&mut self, at: usize) -> Result<(usize, char), ErrorAt> {
        let first = self.code_unit(at)?;
        if (0xD800..0xDC00).contains(&first) && self.bytes[at + 4..].starts_with(b"\\u") {
            let second = self.code_unit(at + 6)?;
            if let Some(Ok(character)) = char::decode_utf16([first, second]).next() {
                return Ok((at + 10, character));
            }
        }
        Ok((at + 4, char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER)))
    }

    fn code_unit(&mut self, start: usize) -> Result<u16, ErrorAt> {
        (start..start + 4).try_fold(0, |unit, at| match char::from(self.byte(at)).to_digit(16) {
            Some(digit) => Ok(unit << 4 | digit as u16),
            None => self.fail(at, ErrorKind::BadEscape),
        })
    }
}
