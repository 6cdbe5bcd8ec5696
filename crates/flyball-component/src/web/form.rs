//! Forms and query strings.
//!
//! A name that repeats stands for the list of its values, in both directions.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use flyball_json::{Object, Text, Value};
use percent_encoding::{percent_decode, percent_encode};
use url::form_urlencoded::byte_serialize;

use super::ContentType;
use super::charset::{Unmappable, decode_as, encode_text, named_encoding};
use crate::broker::BodyError;

/// Where a browser says which charset the other fields have.
pub(super) const CHARSET_FIELD: &str = "_charset_";

/// The fields of a body of the type `application/x-www-form-urlencoded`.
pub fn decode_form(body: &[u8], content_type: ContentType<'_>) -> Result<Value, BodyError> {
    let in_field = || Encoding::for_label(pairs(body).find(|(name, _)| *name == CHARSET_FIELD.as_bytes())?.1);
    let encoding = named_encoding(content_type).or_else(in_field).unwrap_or(UTF_8).output_encoding();
    let text = |encoded| decode_as(encoding, &unescape(encoded)).map(|text| Text::from(&*text));
    let mut fields = Object::new();
    for (name, value) in pairs(body) {
        add_field(&mut fields, text(name)?, Value::String(text(value)?));
    }
    Ok(fields.into())
}

/// The parameters of a query. It cannot name a charset, so a name or value that is not UTF-8 stays percent-encoded.
pub fn decode_query(query: &str) -> Value {
    let text = |encoded| match str::from_utf8(&unescape(encoded)) {
        Ok(text) => Text::from(text),
        Err(_) => percent_encode(encoded, percent_encoding::CONTROLS).to_string().into(),
    };
    let mut fields = Object::new();
    for (name, value) in pairs(query.as_bytes()) {
        add_field(&mut fields, text(name), Value::String(text(value)));
    }
    fields.into()
}

pub(super) fn encode_form(fields: &Object, charset: Option<&str>) -> Result<Vec<u8>, Unmappable> {
    let mut form = String::new();
    for (name, value) in repeated_fields(fields, |_| false) {
        if !form.is_empty() {
            form.push('&');
        }
        form.extend(byte_serialize(&encode_text(name.into(), charset)?));
        form.push('=');
        form.extend(byte_serialize(&encode_text(value.to_text().into_owned(), charset)?));
    }
    Ok(form.into())
}

/// `value` must not be a list.
pub(super) fn add_field(fields: &mut Object, name: Text, value: Value) {
    match fields.get_mut(&name) {
        None => fields.push_distinct(name, value),
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = Value::Array([first.clone(), value].into_iter().collect()),
    }
}

/// Each name with each of its values but null. A list of lists, or of objects that are no files, is one value.
pub(super) fn repeated_fields(fields: &Object, is_file: fn(&Value) -> bool) -> Vec<(&str, &Value)> {
    let is_single = |item: &Value| !matches!(item, Value::Array(_) | Value::Object(_)) || is_file(item);
    let mut pairs = Vec::new();
    for (name, value) in fields.iter() {
        match value {
            Value::Array(items) if items.iter().all(is_single) => {
                pairs.extend(items.iter().map(|item| (name.as_str(), item)));
            }
            _ => pairs.push((name.as_str(), value)),
        }
    }
    pairs.retain(|(_, value)| !matches!(value, Value::Null));
    pairs
}

fn pairs(encoded: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    encoded.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let mut sides = pair.splitn(2, |&byte| byte == b'=');
        (sides.next().unwrap_or_default(), sides.next().unwrap_or_default())
    })
}

fn unescape(encoded: &[u8]) -> Cow<'_, [u8]> {
    if !encoded.contains(&b'+') {
        return percent_decode(encoded).into();
    }
    let spaced = Vec::from_iter(encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
    Cow::Owned(percent_decode(&spaced).collect())
}
