//! Bodies of the type `multipart/form-data` (RFC 7578).
//!
//! A file is `{filename, content_type, content}`, with `content_base64` in place of `content` unless it is UTF-8.
//! What is decoded can be encoded again, with each file's bytes unchanged.

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};

use super::ContentType;
use super::charset::decode_text;
use super::content_type::parameter;
use super::form::{CHARSET_FIELD, add_field, repeated_fields};
use super::part::{self, Part, escape, invalid};
use crate::broker::BodyError;
use crate::destination::unwritable;

const BINARY: &str = "application/octet-stream";

/// The fields of a body of the type `multipart/form-data`.
pub fn decode_multipart(body: &[u8], content_type: ContentType<'_>) -> Result<Value, BodyError> {
    let boundary =
        parameter(content_type.0, "boundary").ok_or_else(|| invalid("its type has no `boundary`"))?;
    let parts = part::split(body, &boundary)?;
    let form_type = match charset_field(&parts) {
        Some(charset) => format!("text/plain; charset={charset}"),
        None => content_type.0.into(),
    };
    let form_type = ContentType(&form_type);
    let mut fields = Object::new();
    for bytes in parts {
        let part = Part::new(bytes, form_type);
        let name = part.name().ok_or_else(|| invalid("a part has no name"))?;
        add_field(&mut fields, name.into(), value_of(&part, form_type)?);
    }
    Ok(fields.into())
}

fn charset_field(parts: &[&[u8]]) -> Option<String> {
    let mut parts = parts.iter().map(|bytes| Part::new(bytes, ContentType::default()));
    let part = parts.find(|part| part.name().as_deref() == Some(CHARSET_FIELD))?;
    String::from_utf8(part.content().ok()?.into()).ok()
}

fn value_of(part: &Part<'_>, form_type: ContentType<'_>) -> Result<Value, BodyError> {
    let content = part.content()?;
    let part_type = part.content_type();
    if let Some(filename) = part.filename() {
        return Ok(file(filename.into(), part_type, &content));
    }
    let text = if part_type.charset().is_some() {
        decode_text(&content, part_type).ok()
    } else if part_type.0.eq_ignore_ascii_case(BINARY) {
        str::from_utf8(&content).ok().map(Into::into)
    } else {
        decode_text(&content, form_type).ok()
    };
    Ok(text.map_or_else(|| file(Value::Null, part_type, &content), |text| (*text).into()))
}

fn file(filename: Value, content_type: ContentType<'_>, content: &[u8]) -> Value {
    let content = match str::from_utf8(content) {
        Ok(text) => ("content", text.into()),
        Err(_) => ("content_base64", BASE64_STANDARD.encode(content).into()),
    };
    Object::from_iter([("filename", filename), ("content_type", content_type.0.into()), content]).into()
}

fn is_file(value: &Value) -> bool {
    value.field("filename").is_some() && value.field("content").or(value.field("content_base64")).is_some()
}

/// The body, and the `Content-Type` that names its boundary.
pub(super) fn encode_multipart(fields: &Object) -> Result<(Vec<u8>, String), MessageError> {
    let boundary = format!("flyball-{:032x}", fastrand::u128(..));
    let mut body = Vec::new();
    for (name, value) in repeated_fields(fields, is_file) {
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", escape(name));
        body.extend_from_slice(head.as_bytes());
        if is_file(value) {
            append_file(value, &mut body)?;
        } else {
            body.extend_from_slice(b"\r\n\r\n");
            body.extend_from_slice(value.to_text().as_bytes());
        }
        body.extend_from_slice(b"\r\n");
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Ok((body, format!("multipart/form-data; boundary={boundary}")))
}

fn append_file(file: &Value, body: &mut Vec<u8>) -> Result<(), MessageError> {
    let text = |key| file.field(key).filter(|value| !matches!(value, Value::Null)).map(Value::to_text);
    if let Some(filename) = text("filename") {
        body.extend_from_slice(format!("; filename=\"{}\"", escape(&filename)).as_bytes());
    }
    let content_type = text("content_type").unwrap_or(BINARY.into());
    if content_type.contains(char::is_control) {
        return Err(unwritable(
            "a file's `content_type` cannot hold a line break or other control character",
        ));
    }
    body.extend_from_slice(format!("\r\nContent-Type: {content_type}\r\n\r\n").as_bytes());
    match (text("content_base64"), text("content")) {
        (Some(encoded), _) => BASE64_STANDARD
            .decode_vec(&*encoded, body)
            .map_err(|error| unwritable(format_args!("a file's `content_base64` is not base64: {error}")))?,
        (None, Some(content)) => body.extend_from_slice(content.as_bytes()),
        (None, None) => return Err(unwritable("a file's `content` is null; check the field's name")),
    }
    Ok(())
}
