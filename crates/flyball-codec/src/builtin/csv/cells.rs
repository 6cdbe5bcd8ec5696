//! Splits a row into cells.

use std::borrow::Cow;

use crate::options::{Delimiter, ReadOptions};
use crate::scan::find_any;

/// How a table separates its cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: Delimiter,
    pub quote: Option<u8>,
    /// Never the same as `quote`, which can always be doubled.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Each delimiter has spaces after it, as in `id, name`.
    pub spaced: bool,
}

/// The cells of one row. A cell is borrowed unless something in it was escaped.
pub(super) struct Cells<'a> {
    rest: Option<&'a str>,
    dialect: &'a Dialect,
    /// The delimiter, if it is one byte and cannot be escaped.
    plain_delimiter: Option<u8>,
}

const UNCLOSED: &str = "a cell's opening quote is never closed; close it, and write a quote inside a cell as \"\", or set `escape` or `quote: none`";
const STRAY: &str = "a cell goes on after its closing quote; write a quote inside a cell as \"\", or set `escape` or `quote: none`";

impl Dialect {
    pub fn new(delimiter: Delimiter, options: &ReadOptions) -> Self {
        let quote = options.quote.map_or(Some(b'"'), |quote| quote.0);
        Self {
            delimiter,
            quote,
            escape: options.escape.and_then(|escape| escape.0).filter(|&escape| Some(escape) != quote),
            comment: options.comment.and_then(|comment| comment.0),
            spaced: false,
        }
    }

    #[inline]
    pub fn cells<'a>(&'a self, row: &'a str) -> Cells<'a> {
        let plain_delimiter = self.delimiter.as_byte().filter(|_| self.escape.is_none());
        Cells { rest: Some(row), dialect: self, plain_delimiter }
    }

    /// Whether a row has nothing but delimiters and spaces, or is the mark that DOS put at the end of a file.
    #[inline]
    pub fn is_blank(&self, mut row: &[u8]) -> bool {
        if row == b"\x1A" {
            return true;
        }
        while let [first, rest @ ..] = row {
            if self.delimiter.starts(row) {
                row = &row[self.delimiter.as_bytes().len()..];
            } else if first.is_ascii_whitespace() {
                row = rest;
            } else {
                return false;
            }
        }
        true
    }

    /// Whether `text` starts with the escape character and one that needs it. Before any other it is text, as in `\N`.
    pub fn is_escape(&self, text: &[u8]) -> bool {
        let [first, next, ..] = *text else { return false };
        let is_special = [self.quote, self.escape, self.comment, Some(self.delimiter.first()), Some(b'\n')];
        self.escape == Some(first) && is_special.contains(&Some(next))
    }

    /// The first position in `text` that is not escaped and at which the rest `is_wanted`.
    fn find_unescaped(&self, text: &[u8], is_wanted: impl Fn(&[u8]) -> bool) -> Option<usize> {
        let mut at = 0;
        while at < text.len() {
            if is_wanted(&text[at..]) {
                return Some(at);
            }
            at += 1 + usize::from(self.is_escape(&text[at..]));
        }
        None
    }

    /// `text` without its escape characters, and with one of each two of `doubled`.
    fn unescape<'a>(&self, text: &'a str, doubled: Option<u8>) -> Cow<'a, str> {
        let has_escapes = self.escape.is_some();
        let is_dropped = |rest: &[u8]| Some(rest[0]) == doubled || (has_escapes && self.is_escape(rest));
        let mut plain = String::new();
        let mut copied = 0;
        let mut at = 0;
        while at < text.len() {
            if is_dropped(&text.as_bytes()[at..]) {
                plain.reserve(text.len() - copied);
                plain.push_str(&text[copied..at]);
                at += 1;
                copied = at;
            }
            at += 1;
        }
        if copied == 0 { text.into() } else { (plain + &text[copied..]).into() }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Cow<'a, str>, &'static str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.rest.take()?;
        Some(match rest.as_bytes().first() {
            Some(&first) if Some(first) == self.dialect.quote => self.quoted(first, &rest[1..], rest),
            Some(b' ') => self.after_spaces(rest),
            _ => Ok(self.up_to_delimiter(rest)),
        })
    }
}

impl<'a> Cells<'a> {
    /// For a cell that starts with a space, which may stand before its quote.
    #[inline(never)]
    fn after_spaces(&mut self, text: &'a str) -> Result<Cow<'a, str>, &'static str> {
        let trimmed =
            if self.dialect.delimiter.first() == b' ' { text } else { text.trim_start_matches(' ') };
        let written = if self.dialect.spaced { trimmed } else { text };
        match trimmed.as_bytes().first() {
            Some(&first) if Some(first) == self.dialect.quote => self.quoted(first, &trimmed[1..], written),
            _ => Ok(self.up_to_delimiter(written)),
        }
    }

    #[inline(always)]
    fn up_to_delimiter(&mut self, text: &'a str) -> Cow<'a, str> {
        let Some(delimiter) = self.plain_delimiter else { return self.up_to_any_delimiter(text) };
        let Some(end) = find_any(text.as_bytes(), 0, [delimiter]) else { return text.into() };
        self.rest = Some(&text[end + 1..]);
        text[..end].into()
    }

    /// For a delimiter of several bytes, or one that may be escaped.
    #[inline(never)]
    fn up_to_any_delimiter(&mut self, text: &'a str) -> Cow<'a, str> {
        let delimiter = &self.dialect.delimiter;
        let end = self.dialect.find_unescaped(text.as_bytes(), |rest| delimiter.starts(rest));
        self.rest = end.map(|end| &text[end + delimiter.as_bytes().len()..]);
        self.dialect.unescape(&text[..end.unwrap_or(text.len())], None)
    }

    fn quoted(&mut self, quote: u8, inside: &'a str, written: &'a str) -> Result<Cow<'a, str>, &'static str> {
        let mut end = 0;
        let mut may_have_escapes = self.dialect.escape.is_some();
        loop {
            let rest = &inside.as_bytes()[end..];
            let found = match self.dialect.escape {
                None => find_any(rest, 0, [quote]),
                Some(_) => self.dialect.find_unescaped(rest, |rest| rest[0] == quote),
            };
            end += found.ok_or(UNCLOSED)?;
            if inside.as_bytes().get(end + 1) != Some(&quote) {
                break;
            }
            end += 2;
            may_have_escapes = true;
        }
        let content = &inside[..end];
        if self.up_to_delimiter(&inside[end + 1..]).bytes().all(|byte| byte == b' ') {
            Ok(if may_have_escapes { self.dialect.unescape(content, Some(quote)) } else { content.into() })
        } else if content.contains(self.dialect.delimiter.as_str()) {
            Err(STRAY)
        } else {
            // As in `"Big" Joe`: the cell ends at the same place however it is read, so its quotes are text.
            Ok(self.up_to_delimiter(written))
        }
    }
}
