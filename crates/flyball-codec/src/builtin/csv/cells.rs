//! Splits a row into cells.

use std::borrow::Cow;

/// How a table separates its cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Each delimiter has spaces after it, as in `id, name`.
    pub spaced: bool,
}

/// The cells of one row.
pub(super) struct Cells<'a> {
    rest: Option<&'a str>,
    dialect: Dialect,
}

const UNCLOSED: &str =
    "a cell's opening quote is never closed; close it, and write a quote inside a cell as \"\"";
const STRAY: &str = "a cell goes on after its closing quote; write a quote inside a cell as \"\"";

impl Dialect {
    pub fn cells(self, row: &str) -> Cells<'_> {
        Cells { rest: Some(row), dialect: self }
    }

    /// Whether a row has nothing but delimiters and spaces, or is the mark that DOS put at the end of a file.
    #[inline]
    pub fn is_blank(self, row: &[u8]) -> bool {
        row == b"\x1A" || row.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Cow<'a, str>, &'static str>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.rest.take()?;
        let trimmed = if rest.starts_with(' ') && self.dialect.delimiter != b' ' {
            rest.trim_start_matches(' ')
        } else {
            rest
        };
        let written = if self.dialect.spaced { trimmed } else { rest };
        Some(match trimmed.strip_prefix('"') {
            Some(inside) => self.quoted(inside, written),
            None => Ok(self.up_to_delimiter(written).into()),
        })
    }
}

impl<'a> Cells<'a> {
    #[inline]
    fn up_to_delimiter(&mut self, text: &'a str) -> &'a str {
        let Some(end) = text.bytes().position(|byte| byte == self.dialect.delimiter) else { return text };
        self.rest = Some(&text[end + 1..]);
        &text[..end]
    }

    fn quoted(&mut self, inside: &'a str, written: &'a str) -> Result<Cow<'a, str>, &'static str> {
        let mut end = 0;
        let mut has_quotes = false;
        loop {
            end += memchr::memchr(b'"', &inside.as_bytes()[end..]).ok_or(UNCLOSED)?;
            if !inside[end + 1..].starts_with('"') {
                break;
            }
            end += 2;
            has_quotes = true;
        }
        let content = &inside[..end];
        if self.up_to_delimiter(&inside[end + 1..]).bytes().all(|byte| byte == b' ') {
            Ok(if has_quotes { content.replace("\"\"", "\"").into() } else { content.into() })
        } else if content.as_bytes().contains(&self.dialect.delimiter) {
            Err(STRAY)
        } else {
            // As in `"Big" Joe`: the cell ends at the same place however it is read, so its quotes are text.
            Ok(self.up_to_delimiter(written).into())
        }
    }
}
