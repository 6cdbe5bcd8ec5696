//! The parts of a multipart body: where each ends, and what its headers say (RFC 2046 and RFC 7578).

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;
use memchr::memmem;
use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};

use super::ContentType;
use super::charset::{decode_as, decode_text};
use super::content_type::parameter;
use crate::broker::BodyError;

/// What browsers write for the characters that would end a name.
const ESCAPES: [(&str, &str); 3] = [("\"", "%22"), ("\r", "%0D"), ("\n", "%0A")];

pub(super) struct Part<'a> {
    /// A line for each header.
    head: String,
    content: &'a [u8],
}

/// The bytes of each part, with its headers.
pub(super) fn split<'a>(body: &'a [u8], boundary: &str) -> Result<Vec<&'a [u8]>, BodyError> {
    let delimiter = format!("\r\n--{boundary}");
    let first_line = body.starts_with(&delimiter.as_bytes()[2..]).then(|| 0..delimiter.len() - 2);
    let other_lines = memmem::find_iter(body, &delimiter).map(|start| start..start + delimiter.len());
    let mut parts = Vec::new();
    let mut part_start = None;
    for found in first_line.into_iter().chain(other_lines) {
        let after = &body[found.end..];
        if !ends_line(after.strip_prefix(b"--").unwrap_or(after)) {
            continue;
        }
        parts.extend(part_start.and_then(|start| body.get(start..found.start)));
        if after.starts_with(b"--") {
            return Ok(parts);
        }
        part_start = Some(found.end);
    }
    Err(invalid("its last boundary is missing"))
}

fn ends_line(rest: &[u8]) -> bool {
    matches!(rest.iter().find(|byte| !matches!(byte, b' ' | b'\t')), None | Some(b'\r' | b'\n'))
}

impl<'a> Part<'a> {
    /// A name that is not in the form's charset is percent-encoded, as in a query.
    pub fn new(bytes: &'a [u8], form_type: ContentType<'_>) -> Self {
        let (head, content) = match memmem::find(bytes, b"\r\n\r\n") {
            Some(position) => (&bytes[..position], &bytes[position + 4..]),
            None => (bytes, &[][..]),
        };
        let head = decode_text(head, form_type).unwrap_or_else(|_| percent_encode_invalid(head).into());
        Self { head: head.replace("\r\n ", " ").replace("\r\n\t", " "), content }
    }

    pub fn name(&self) -> Option<String> {
        self.disposition("name").as_deref().map(unescape)
    }

    /// RFC 7578 forbids `filename*`, but .NET and others have the true name only there.
    pub fn filename(&self) -> Option<String> {
        let extended = self.disposition("filename*").as_deref().and_then(decode_extended);
        extended.or_else(|| self.disposition("filename").as_deref().map(unescape))
    }

    pub fn content_type(&self) -> ContentType<'_> {
        ContentType(self.header("content-type").unwrap_or("text/plain"))
    }

    /// Without its `Content-Transfer-Encoding`.
    pub fn content(&self) -> Result<Cow<'a, [u8]>, BodyError> {
        let encoding = self.header("content-transfer-encoding").unwrap_or_default();
        if encoding.eq_ignore_ascii_case("base64") {
            let digits = self.content.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
            let decoded = BASE64_STANDARD.decode(Vec::from_iter(digits));
            decoded.map(Cow::Owned).map_err(|_| invalid("a part is not base64, as its header says"))
        } else if encoding.eq_ignore_ascii_case("quoted-printable") {
            Ok(decode_quoted_printable(self.content).into())
        } else {
            Ok(self.content.into())
        }
    }

    fn disposition(&self, name: &str) -> Option<Cow<'_, str>> {
        parameter(self.header("content-disposition")?, name)
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }
}

fn percent_encode_invalid(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(percent_encode(chunk.invalid(), CONTROLS));
    }
    text
}

/// A value such as `utf-8''K%C3%B8ge` (RFC 8187).
fn decode_extended(value: &str) -> Option<String> {
    let (charset, rest) = value.split_once('\'')?;
    let (_language, encoded) = rest.split_once('\'')?;
    let bytes = Vec::from_iter(percent_decode_str(encoded));
    decode_as(Encoding::for_label(charset.as_bytes())?, &bytes).ok().map(String::from)
}

fn decode_quoted_printable(mut rest: &[u8]) -> Vec<u8> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let mut bytes = Vec::new();
    while let Some((&first, after_first)) = rest.split_first() {
        if let Some(next_line) = rest.strip_prefix(b"=\r\n") {
            rest = next_line;
        } else if let [b'=', high, low, after @ ..] = rest
            && let Some((high, low)) = hex(high).zip(hex(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = after;
        } else {
            bytes.push(first);
            rest = after_first;
        }
    }
    bytes
}

/// A name as it is written between quotes.
pub(super) fn escape(name: &str) -> String {
    ESCAPES.iter().fold(name.replace('\\', "\\\\"), |name, (plain, escaped)| name.replace(plain, escaped))
}

fn unescape(name: &str) -> String {
    ESCAPES.iter().fold(name.into(), |name: String, (plain, escaped)| name.replace(escaped, plain))
}

pub(super) fn invalid(reason: &str) -> BodyError {
    BodyError::Invalid { format: "multipart".into(), reason: reason.into() }
}
