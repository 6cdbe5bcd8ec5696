//! From a value to the body that its headers describe, and from JSON Lines to a value.

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use flyball_engine::MessageError;
use flyball_json::{Array, Projection, Reader, Style, Value};

use super::ContentType;
use super::charset::{declared_charset, decode_text, encode_text};
use super::compression::compress;
use super::form::encode_form;
use super::multipart::encode_multipart;
use crate::broker::BodyError;
use crate::destination::unwritable;

/// The body for `value`, in the type, charset and compression that `headers` name. They get a type if they lack one.
///
/// A string is the body's text. Any other value is JSON, unless the type is that of a form or of JSON Lines.
pub fn encode_body(value: &Value, headers: &mut HeaderMap) -> Result<Vec<u8>, MessageError> {
    // A length that was copied from another message would cut this body short.
    headers.remove(CONTENT_LENGTH);
    let default_type =
        if value.as_str().is_some() { "text/plain; charset=utf-8" } else { "application/json" };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(default_type));
    let content_type = ContentType::of(headers);
    let charset = content_type.charset();
    let charset = charset.as_deref();
    let body = match value {
        Value::String(text) => {
            // Programs declare UTF-16 for any XML that they have made as a string.
            let declared = declared_charset(text.as_bytes());
            let declared = declared.filter(|label| !label.eq_ignore_ascii_case("utf-16"));
            encode_text(text.as_str().into(), charset.or(declared)).map_err(unwritable)?
        }
        Value::Object(fields) if content_type.is_form() => {
            encode_form(fields, charset).map_err(unwritable)?
        }
        Value::Object(fields) if content_type.is_multipart_form() => {
            let (body, content_type) = encode_multipart(fields)?;
            headers.insert(CONTENT_TYPE, content_type.try_into().expect("a boundary is ASCII"));
            body
        }
        _ if charset.is_none() => write_json(value, content_type)?,
        _ => {
            let json = String::from_utf8(write_json(value, content_type)?).expect("JSON is UTF-8");
            encode_text(json, charset).map_err(unwritable)?
        }
    };
    compress(headers, body).map_err(unwritable)
}

fn write_json(value: &Value, content_type: ContentType<'_>) -> Result<Vec<u8>, MessageError> {
    let is_lines = content_type.is_json_lines();
    let records = match value {
        Value::Array(items) if is_lines => &items[..],
        _ => std::slice::from_ref(value),
    };
    let mut json = Vec::new();
    for record in records {
        flyball_json::write(record, Style::AsRead, &mut json).map_err(unwritable)?;
        if is_lines {
            json.push(b'\n');
        }
    }
    Ok(json)
}

/// The list of the values in a body of JSON Lines. One bad line fails them all.
pub fn decode_json_lines(body: &[u8], content_type: ContentType<'_>) -> Result<Value, BodyError> {
    let text = decode_text(body, content_type)?;
    let everything = Projection::all();
    let mut reader = Reader::new();
    let mut records = Array::with_capacity(0);
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let record = reader.read(line, &everything).map_err(|error| BodyError::Invalid {
            format: "JSON Lines".into(),
            reason: format!("line {}: {error}", index + 1),
        })?;
        records.push(record);
    }
    Ok(Value::Array(records))
}
