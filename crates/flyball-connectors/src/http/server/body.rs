//! The value of a request's body.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use flyball_component::broker::{BodyError, BodyFormat};
use flyball_json::{Reader, Value};

/// Decodes `body` in the step's `format`. Without one, the body and its content type decide.
pub(super) fn decode(
    body: &[u8],
    headers: &HeaderMap,
    format: Option<&BodyFormat>,
) -> Result<Value, BodyError> {
    let mut reader = Reader::new();
    if let Some(format) = format {
        return format.decode(body, &mut reader);
    }
    if body.is_empty() {
        return Ok(Value::Null);
    }
    // Tools send JSON under the type of a form or of text unless they are told otherwise, so JSON is tried first.
    let json_error = match BodyFormat::JSON.decode(body, &mut reader) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    if content_type.contains("x-www-form-urlencoded") && looks_like_form(body) {
        Ok(form_fields(body))
    } else if content_type.starts_with("text/") || content_type.contains("xml") {
        BodyFormat::TEXT.decode(body, &mut reader)
    } else {
        Err(json_error)
    }
}

/// Broken JSON under the type of a form must stay an error.
fn looks_like_form(body: &[u8]) -> bool {
    body.contains(&b'=') && !body.starts_with(b"{") && !body.starts_with(b"[")
}

/// The fields of a form, or of a query string.
pub(super) fn form_fields(encoded: &[u8]) -> Value {
    let fields = form_urlencoded::parse(encoded).map(|(name, value)| (name.into_owned(), (*value).into()));
    Value::Object(fields.collect())
}
