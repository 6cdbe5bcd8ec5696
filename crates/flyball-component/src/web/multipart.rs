//! Bodies of the type `multipart/form-data` (RFC 7578).
//!
//! A file is `{filename, content_type, content}`, with `content_base64` in place of `content` unless it is UTF-8.
//! What is decoded can be encoded again, with each file's bytes unchanged.

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use memchr::memmem;

use super::ContentType;
use super::charset::decode_text;
use super::content_type::parameter;
use super::form::{add_field, repeated_fields};
use crate::broker::BodyError;
use crate::destination::unwritable;

/// The fields of a body of the type `multipart/form-data`.
pub fn decode_multipart(body: &[u8], content_type: ContentType<'_>) -> Result<Value, BodyError> {
    let boundary =
        parameter(content_type.0, "boundary").ok_or_else(|| invalid("its type has no `boundary`"))?;
    let delimiter = format!("\r\n--{boundary}");
    let cut_short = || invalid("its last boundary is missing");
    let mut rest = match body.strip_prefix(&delimiter.as_bytes()[2..]) {
        Some(rest) => rest,
        None => split_once(body, &delimiter).ok_or_else(cut_short)?.1,
    };
    let mut fields = Object::new();
    while !rest.starts_with(b"--") {
        let (part, after) = split_once(rest, &delimiter).ok_or_else(cut_short)?;
        add_part(&mut fields, part, content_type)?;
        rest = after;
    }
    Ok(fields.into())
}

fn add_part(fields: &mut Object, part: &[u8], form_type: ContentType<'_>) -> Result<(), BodyError> {
    let (head, content) = split_once(part, "\r\n\r\n").unwrap_or((part, &[]));
    let head = decode_text(head, form_type)?;
    let header = |wanted: &str| {
        let mut headers = head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    };
    let disposition = header("content-disposition").unwrap_or_default();
    let name = parameter(disposition, "name").ok_or_else(|| invalid("a part has no name"))?;
    let part_type = ContentType(header("content-type").unwrap_or("text/plain"));
    let value = match parameter(disposition, "filename") {
        Some(filename) => file((*filename).into(), part_type, content),
        None => {
            let text_type = if part_type.charset().is_some() { part_type } else { form_type };
            match decode_text(content, text_type) {
                Ok(text) => (*text).into(),
                Err(_) => file(Value::Null, part_type, content),
            }
        }
    };
    add_field(fields, (*name).into(), value);
    Ok(())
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
    let content_type = text("content_type").unwrap_or("application/octet-stream".into());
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

/// As browsers do.
fn escape(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "\\\\")
}

fn split_once<'a>(bytes: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let position = memmem::find(bytes, separator.as_bytes())?;
    Some((&bytes[..position], &bytes[position + separator.len()..]))
}

fn invalid(reason: &str) -> BodyError {
    BodyError::Invalid { format: "multipart".into(), reason: reason.into() }
}
