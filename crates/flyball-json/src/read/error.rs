//! Syntax errors and their messages.

use std::fmt;

use crate::MAX_DEPTH;

/// Text that is not JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    offset: usize,
    kind: ErrorKind,
    found: Option<char>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ErrorKind {
    #[default]
    ExpectedValue,
    ExpectedKey,
    ExpectedColon,
    ExpectedCommaOrBrace,
    ExpectedCommaOrBracket,
    ExpectedDigit,
    ExpectedEnd,
    LeadingZero,
    UnclosedString,
    BadEscape,
    TooDeep,
}

impl SyntaxError {
    pub(super) fn new(json: &str, offset: usize, kind: ErrorKind) -> Self {
        Self { offset, kind, found: json.get(offset..).and_then(|rest| rest.chars().next()) }
    }

    /// Where the problem is, in bytes from the start of the text.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Whether the text is a correct start of a value that ends too early.
    pub fn is_incomplete(&self) -> bool {
        self.found.is_none()
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let expected = match (self.kind, self.found) {
            (ErrorKind::TooDeep, _) => {
                return write!(
                    formatter,
                    "lists and objects are nested deeper than the limit of {MAX_DEPTH}"
                );
            }
            (ErrorKind::LeadingZero, _) => {
                return formatter
                    .write_str("a number cannot start with 0; put it in quotes to keep the zero");
            }
            (ErrorKind::UnclosedString, Some(control)) => {
                let code = u32::from(control);
                return write!(
                    formatter,
                    "a string holds a raw control character; write it as \\u{code:04x}"
                );
            }
            (ErrorKind::UnclosedString, None) => "a closing quote",
            (ErrorKind::BadEscape, _) => "an escape such as \\n or \\u00e9 (write a backslash as \\\\)",
            (ErrorKind::ExpectedValue, Some('N' | 'I')) => {
                "a value (JSON has no NaN, None or Infinity; write null)"
            }
            (ErrorKind::ExpectedValue, _) => "a value",
            (ErrorKind::ExpectedKey, _) => "a key in double quotes",
            (ErrorKind::ExpectedColon, _) => "`:`",
            (ErrorKind::ExpectedCommaOrBrace, _) => "`,` or `}`",
            (ErrorKind::ExpectedCommaOrBracket, _) => "`,` or `]`",
            (ErrorKind::ExpectedDigit, _) => "a digit",
            (ErrorKind::ExpectedEnd, _) => "nothing after the value",
        };
        match self.found {
            Some(found @ ('\'' | '"' | '\\')) => write!(formatter, "expected {expected}, found `{found}`"),
            Some(found) => write!(formatter, "expected {expected}, found `{}`", found.escape_debug()),
            None => write!(formatter, "expected {expected}, but the text ends"),
        }
    }
}

impl std::error::Error for SyntaxError {}
