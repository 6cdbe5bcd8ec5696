//! Bodies: text that is in memory as a whole, as in a request, a broker's message or a field.

use std::io::{self, Cursor, Read};

use flyball_json::{Object, Value};

use crate::error::{DecodeError, EncodeError, ReadError};
use crate::format::{Format, Warn, ignore_warnings};
use crate::options::{ReadOptions, WriteOptions};

/// The records in `bytes`. JSON is one record, even if it is a list. One bad record fails them all.
pub fn decode_all(
    format: &dyn Format,
    options: &ReadOptions,
    bytes: &[u8],
    warn: Warn,
) -> Result<Vec<Value>, DecodeError> {
    let may_be_utf8 = format.capabilities().binary.is_none() && options.encoding.is_none();
    if may_be_utf8 && let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return format.decode_text(text.trim_start_matches('\u{FEFF}'), options, warn);
    }
    let text = convert_to_text(format, options, bytes, &warn)?;
    format.decode_text(&text, options, warn)
}

/// The value of a body: one value for JSON and for an XML document, and otherwise the list of its records.
pub fn decode_body(format: &dyn Format, bytes: &[u8]) -> Result<Value, DecodeError> {
    let options = ReadOptions::default();
    let mut records = decode_all(format, &options, bytes, ignore_warnings())?;
    if format.is_one_value(&options) {
        return Ok(records.pop().unwrap_or_default());
    }
    Ok(Value::Array(records.into_iter().collect()))
}

/// The body for a value. Except in JSON, each item of a list is a record.
pub fn encode_body(
    format: &dyn Format,
    options: &WriteOptions,
    value: &Value,
) -> Result<Vec<u8>, EncodeError> {
    format.encode_value(value, &Object::new, options)
}

/// Like [`encode_body`], for a value from a message. XML looks up prefixes in its `$meta`.
pub fn encode_body_with_meta(
    format: &dyn Format,
    options: &WriteOptions,
    value: &Value,
    meta: &dyn Fn() -> Object,
) -> Result<Vec<u8>, EncodeError> {
    format.encode_value(value, meta, options)
}

fn convert_to_text(
    format: &dyn Format,
    options: &ReadOptions,
    bytes: &[u8],
    warn: &Warn,
) -> Result<String, DecodeError> {
    let unreadable = |error: io::Error| DecodeError::new(ReadError::Open(error));
    let mut stream =
        format.open_text(Box::new(Cursor::new(bytes.to_vec())), options, warn).map_err(unreadable)?;
    let mut text = Vec::new();
    stream.text.read_to_end(&mut text).map_err(unreadable)?;
    let text = String::from_utf8(text).map_err(|_| "this is not valid UTF-8")?;
    match stream.transcoded_from {
        Some(encoding) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err(format!("this is not valid {}", encoding.name()).into())
        }
        _ => Ok(text),
    }
}
