//! Text in the charset that its `Content-Type` names.
//!
//! No character is ever replaced: what does not fit the charset is an error.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::ContentType;
use crate::broker::BodyError;

const MAX_DECLARATION_BYTES: usize = 200;

/// A text cannot be written in a charset.
#[derive(Debug, thiserror::Error)]
#[error(
    "the body has a character that cannot be written in {0}; give its `Content-Type` the charset `utf-8`"
)]
pub(super) struct Unmappable(String);

/// The text of `body`. A byte order mark counts first, then the type's charset, then UTF-8, then an XML declaration.
pub fn decode_text<'a>(body: &'a [u8], content_type: ContentType<'_>) -> Result<Cow<'a, str>, BodyError> {
    // This starts like the mark of UTF-16.
    if body.starts_with(b"\xFF\xFE\0\0") {
        return Err(unsupported("utf-32"));
    }
    if let Some((encoding, mark_length)) = Encoding::for_bom(body) {
        return decode_as(encoding, &body[mark_length..]);
    }
    if let Some(label) = content_type.charset() {
        let label = label.to_ascii_lowercase();
        // JSON is UTF-8 whatever charset a library has added to its type, and ASCII is a part of UTF-8.
        let is_json = content_type.is_json() || content_type.is_json_lines();
        return decode_labelled(body, &label, is_json || label.ends_with("ascii"));
    }
    decode_unlabelled(body)
}

fn decode_labelled<'a>(body: &'a [u8], label: &str, prefers_utf8: bool) -> Result<Cow<'a, str>, BodyError> {
    match Encoding::for_label(label.as_bytes()) {
        // Without a mark, the order of the bytes shows in the first character, which is ASCII in most texts.
        Some(_) if label == "utf-16" && body.starts_with(&[0]) => decode_as(UTF_16BE, body),
        Some(encoding) if prefers_utf8 && encoding.is_ascii_compatible() => {
            decode_as(UTF_8, body).or_else(|_| decode_as(encoding, body))
        }
        Some(encoding) => decode_as(encoding, body),
        // Their bytes are often valid UTF-8, but other text.
        None if label.starts_with("utf-32") || label == "utf-7" => Err(unsupported(label)),
        None => decode_unlabelled(body).map_err(|_| unsupported(label)),
    }
}

fn decode_unlabelled(body: &[u8]) -> Result<Cow<'_, str>, BodyError> {
    decode_as(UTF_8, body).or_else(|error| {
        let declared = declared_charset(body).and_then(|label| Encoding::for_label(label.as_bytes()));
        decode_as(declared.ok_or(error)?.output_encoding(), body)
    })
}

fn unsupported(label: &str) -> BodyError {
    let reason = format!("the charset `{label}` is not supported; have it sent as UTF-8");
    BodyError::Invalid { format: "text".into(), reason }
}

pub(super) fn named_encoding(content_type: ContentType<'_>) -> Option<&'static Encoding> {
    Encoding::for_label(content_type.charset()?.as_bytes())
}

pub(super) fn decode_as<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Result<Cow<'a, str>, BodyError> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        if encoding == UTF_8 { BodyError::NotUtf8 } else { BodyError::NotInCharset(encoding.name()) }
    })
}

/// The bytes of `text` in the charset `label`, or else in UTF-8.
pub(super) fn encode_text(text: String, label: Option<&str>) -> Result<Vec<u8>, Unmappable> {
    let Some(label) = label else { return Ok(text.into()) };
    let label = label.to_ascii_lowercase();
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        return if text.is_ascii() { Ok(text.into()) } else { Err(Unmappable(label)) };
    };
    if encoding == UTF_8 {
        return Ok(text.into());
    }
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let mark = (!label.ends_with("le") && !label.ends_with("be")).then_some(0xFEFF);
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(mark.into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect());
    }
    // The library takes ASCII and ISO-8859-1 for windows-1252, which has more characters.
    if encoding == WINDOWS_1252 && !label.contains("1252") {
        let last = if label.contains("ascii") { '\x7F' } else { '\u{FF}' };
        if text.chars().any(|character| character > last) {
            return Err(Unmappable(label));
        }
    }
    let (bytes, _, has_unmappable) = encoding.encode(&text);
    if has_unmappable { Err(Unmappable(label)) } else { Ok(bytes.into_owned()) }
}

/// The `encoding` of an XML declaration at the start of `body`.
pub(super) fn declared_charset(body: &[u8]) -> Option<&str> {
    let start = body[..body.len().min(MAX_DECLARATION_BYTES)].strip_prefix(b"<?xml")?;
    let end = start.iter().position(|&byte| byte == b'>')?;
    let (_, rest) = str::from_utf8(&start[..end]).ok()?.split_once("encoding")?;
    rest.split(['"', '\'']).nth(1)
}
