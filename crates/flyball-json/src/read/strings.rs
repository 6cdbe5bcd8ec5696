//! Strings and their escapes. Methods start just after the opening quote.

use super::{ErrorAt, ErrorKind, Parser};
use crate::Text;
use crate::scan::append_first;
use crate::vectors::Vectors;

/// For the byte after a backslash, the one that the two stand for, or else zero.
static SHORT_ESCAPES: [u8; 256] = {
    let mut table = [0; 256];
    table[b'"' as usize] = b'"';
    table[b'\\' as usize] = b'\\';
    table[b'/' as usize] = b'/';
    table[b'n' as usize] = b'\n';
    table[b'r' as usize] = b'\r';
    table[b't' as usize] = b'\t';
    table[b'b' as usize] = 0x08;
    table[b'f' as usize] = 0x0C;
    table
};

/// The value of a hexadecimal digit. That of any other byte is too large for a code unit.
static HEX_DIGITS: [u32; 256] = {
    let mut table = [1 << 16; 256];
    let mut byte = 0;
    while byte < 128 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            table[byte] = value;
        }
        byte += 1;
    }
    table
};

impl<V: Vectors> Parser<'_, V> {
    #[inline(always)]
    pub(super) fn skip_string(&mut self, start: usize) -> Result<usize, ErrorAt> {
        let end = self.end_of_plain_text(start);
        if self.byte(end) == b'"' { Ok(end + 1) } else { out_of_line!(self.skip_escapes(end)) }
    }

    #[inline(always)]
    fn skip_escapes(&mut self, mut at: usize) -> Result<usize, ErrorAt> {
        while self.byte(at) == b'\\' {
            let (after, _) = self.escape(at + 1)?;
            at = self.end_of_plain_text(after);
        }
        self.expect_closing_quote(at)
    }

    /// Also gives the string's content.
    #[inline(always)]
    pub(super) fn string(&mut self, start: usize) -> Result<(usize, Text), ErrorAt> {
        let end = self.end_of_plain_text(start);
        if self.byte(end) != b'"' {
            return out_of_line!(self.unescape(start));
        }
        Ok((end + 1, Text::from_part(self.json, &self.json[start..end])))
    }

    #[inline(always)]
    fn unescape(&mut self, start: usize) -> Result<(usize, Text), ErrorAt> {
        let mut content = std::mem::take(&mut self.reader.unescaped);
        content.clear();
        let mut at = self.copy_plain_text(start, &mut content);
        while self.byte(at) == b'\\' {
            let (after, character) = self.escape(at + 1)?;
            let mut encoded = [0; 4];
            let length = character.encode_utf8(&mut encoded).len();
            append_first(encoded, length, &mut content);
            at = self.copy_plain_text(after, &mut content);
        }
        let end = self.expect_closing_quote(at)?;
        let text = simdutf8::basic::from_utf8(&content).expect("it is made of whole characters").into();
        self.reader.unescaped = content;
        Ok((end, text))
    }

    #[inline(always)]
    fn expect_closing_quote(&mut self, at: usize) -> Result<usize, ErrorAt> {
        if self.byte(at) == b'"' { Ok(at + 1) } else { self.fail(at, ErrorKind::UnclosedString) }
    }

    /// `at` is just after the backslash.
    #[inline(always)]
    fn escape(&mut self, at: usize) -> Result<(usize, char), ErrorAt> {
        let letter = self.byte(at);
        self.reader.is_non_compact |= letter == b'/' || letter == b'u';
        match SHORT_ESCAPES[usize::from(letter)] {
            0 if letter == b'u' => self.unicode_escape(at + 1),
            0 => self.fail(at, ErrorKind::BadEscape),
            byte => Ok((at + 1, char::from(byte))),
        }
    }

    /// Half of a surrogate pair becomes the replacement character, as in jq.
    #[inline(always)]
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

    #[inline(always)]
    fn code_unit(&mut self, start: usize) -> Result<u16, ErrorAt> {
        let digit = |at: usize| HEX_DIGITS[usize::from(self.byte(at))];
        let unit = digit(start) << 12 | digit(start + 1) << 8 | digit(start + 2) << 4 | digit(start + 3);
        u16::try_from(unit).or_else(|_| {
            let valid = self.bytes[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            self.fail(start + valid, ErrorKind::BadEscape)
        })
    }
}
