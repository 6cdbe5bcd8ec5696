//! The body of a request.

use flyball_component::unwritable;
use flyball_engine::MessageError;
use flyball_json::{Object, Style, Value};
use reqwest::Request;
use reqwest::header::{CONTENT_TYPE, HeaderValue};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
pub(super) const JSON: &str = "application/json";

/// Sends a string as it is, and any other value as JSON unless the request's type is that of a form.
pub fn attach_body(body: &Value, request: &mut Request) -> Result<(), MessageError> {
    let default_type = if body.as_str().is_some() { "text/plain; charset=utf-8" } else { JSON };
    let content_type =
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(default_type));
    let is_form = content_type.as_bytes().to_ascii_lowercase().starts_with(FORM.as_bytes());
    let mut bytes = Vec::new();
    match body {
        Value::String(text) => bytes.extend_from_slice(text.as_bytes()),
        Value::Object(fields) if is_form => bytes = encode_form(fields).into(),
        other => flyball_json::write(other, Style::AsRead, &mut bytes).map_err(unwritable)?,
    }
    *request.body_mut() = Some(bytes.into());
    Ok(())
}

/// Fields that are null are left out.
fn encode_form(fields: &Object) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, value) in fields.iter() {
        if !matches!(value, Value::Null) {
            form.append_pair(name, &value.to_text());
        }
    }
    form.finish()
}
