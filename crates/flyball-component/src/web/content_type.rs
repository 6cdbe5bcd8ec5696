//! The header `Content-Type`, and the parameters of headers like it.

use std::borrow::Cow;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};

/// A `Content-Type`, such as `text/csv; charset=latin1`. It is empty if there is none. Case does not matter in it.
#[derive(Clone, Copy, Default)]
pub struct ContentType<'a>(pub(super) &'a str);

impl<'a> ContentType<'a> {
    /// The one in `headers`.
    #[inline]
    pub fn of(headers: &'a HeaderMap) -> Self {
        let value = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        // A file's name in a last parameter must not hide the type.
        Self(value.utf8_chunks().next().map_or("", |start| start.valid()))
    }

    /// As it was sent.
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Whether a body of this type is one JSON value.
    pub fn is_json(self) -> bool {
        self.ends_with("/json") || self.ends_with("+json")
    }

    /// Whether it is one of the names of JSON Lines, which is also called NDJSON.
    pub fn is_json_lines(self) -> bool {
        ["ndjson", "jsonl", "jsonlines", "json-lines"].iter().any(|name| self.ends_with(name))
    }

    /// Whether it is `application/x-www-form-urlencoded`.
    pub fn is_form(self) -> bool {
        self.ends_with("/x-www-form-urlencoded")
    }

    /// Whether it is `multipart/form-data`.
    pub fn is_multipart_form(self) -> bool {
        self.ends_with("multipart/form-data")
    }

    pub(super) fn charset(self) -> Option<Cow<'a, str>> {
        parameter(self.0, "charset")
    }

    fn ends_with(self, end: &str) -> bool {
        let media_type = self.0.split(';').next().unwrap_or_default().trim_end().as_bytes();
        let start = media_type.len().saturating_sub(end.len());
        media_type[start..].eq_ignore_ascii_case(end.as_bytes())
    }
}

/// The value of `name` in a header such as `form-data; name="a;b"`.
pub(super) fn parameter<'a>(header: &'a str, name: &str) -> Option<Cow<'a, str>> {
    let mut rest = header;
    loop {
        let (_, parameters) = rest.split_once(';')?;
        let (before, after) = parameters.split_once('=')?;
        let (value, after_value) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => unquote(quoted),
            None => {
                let (value, after_value) = after.split_at(after.find(';').unwrap_or(after.len()));
                (value.trim().into(), after_value)
            }
        };
        if before.rsplit(';').next()?.trim().eq_ignore_ascii_case(name) {
            return Some(value);
        }
        rest = after_value;
    }
}

/// The text up to the closing quote, and what follows that. Browsers leave the backslashes of a file's name single.
fn unquote(text: &str) -> (Cow<'_, str>, &str) {
    let mut value = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' if characters.as_str().starts_with(['"', '\\']) => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value.into(), characters.as_str())
}
