use flyball_engine::MessageError;
use flyball_json::{Style, Value};
use reqwest::Request;
use reqwest::header::{CONTENT_TYPE, HeaderValue};

use crate::formats::unwritable;

/// Sends a string as it is, and any other value as JSON unless the request's type is that of a form.
pub(crate) fn attach(body: &Value, request: &mut Request) -> Result<(), MessageError> {
    let usual = if body.as_str().is_some() { "text/plain; charset=utf-8" } else { "application/json" };
    let kind = request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(usual));
    let is_form = kind.as_bytes().to_ascii_lowercase().starts_with(b"application/x-www-form-urlencoded");
    let mut bytes = Vec::new();
    match body {
        Value::String(text) => bytes.extend_from_slice(text.as_bytes()),
        Value::Object(fields) if is_form => {
            let pairs = fields
                .iter()
                .filter(|(_, value)| !matches!(value, Value::Null))
                .map(|(name, value)| (name.as_str(), value.to_text()));
            bytes = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into();
        }
        other => flyball_json::write(other, Style::AsRead, &mut bytes).map_err(unwritable)?,
    }
    *request.body_mut() = Some(bytes.into());
    Ok(())
}
