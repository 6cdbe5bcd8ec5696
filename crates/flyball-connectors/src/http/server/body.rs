//! The value of a request's body.

use axum::http::HeaderMap;
use flyball_component::broker::{BodyError, BodyFormat};
use flyball_component::web::{ContentType, decode_form, decode_json_lines, decode_multipart, decode_text};
use flyball_json::{Reader, Value};

/// Decodes `body` in the step's `format`. Without one, the body and its content type decide.
pub(super) fn decode(
    body: &[u8],
    headers: &HeaderMap,
    format: Option<&BodyFormat>,
) -> Result<Value, BodyError> {
    let content_type = ContentType::of(headers);
    let mut reader = Reader::new();
    if let Some(format) = format {
        // JSON is UTF-8 whatever charset a client's library has added to its type.
        if format.content_type() == BodyFormat::JSON.content_type()
            && let Ok(value) = format.decode(body, &mut reader)
        {
            return Ok(value);
        }
        // The lines of a form would pass for the rows of a table.
        if content_type.is_multipart_form() && format.content_type() != BodyFormat::TEXT.content_type() {
            let reason = "it is a multipart form; send the file alone, or leave out `format` in `read_http`";
            return Err(BodyError::Invalid { format: format.content_type().into(), reason: reason.into() });
        }
        return format.decode(decode_text(body, content_type)?.as_bytes(), &mut reader);
    }
    if body.is_empty() {
        return Ok(Value::Null);
    }
    if content_type.is_json_lines() {
        return decode_json_lines(body, content_type);
    }
    // Tools send JSON under the type of a form or of text unless they are told otherwise, so JSON is tried first.
    if let Ok(value) = BodyFormat::JSON.decode(body, &mut reader) {
        return Ok(value);
    }
    if content_type.is_multipart_form() {
        return decode_multipart(body, content_type);
    }
    if content_type.is_form() && looks_like_form(body) {
        return decode_form(body, content_type);
    }
    let text = decode_text(body, content_type)?;
    match BodyFormat::JSON.decode(text.as_bytes(), &mut reader) {
        Err(_) if is_text(content_type) => Ok((*text).into()),
        json => json,
    }
}

/// Broken JSON under the type of a form must stay an error.
fn looks_like_form(body: &[u8]) -> bool {
    body.contains(&b'=') && !body.starts_with(b"{") && !body.starts_with(b"[")
}

fn is_text(content_type: ContentType<'_>) -> bool {
    let content_type = content_type.as_str().to_ascii_lowercase();
    content_type.starts_with("text/") || content_type.contains("xml")
}
