//! Headers from values, and values from headers.

use std::borrow::Cow;

use flyball_engine::MessageError;
use flyball_json::Value;
use http::header::{HeaderMap, HeaderName, HeaderValue};

/// Checks the name of a header.
pub fn header_name(name: &str) -> Result<HeaderName, MessageError> {
    name.parse().map_err(|_| {
        let detail = format_args!("`{name}` cannot name a header; use letters, digits and `-`");
        MessageError::new("expression", 400, detail)
    })
}

/// A value for the header `name` that errors must not repeat.
pub fn sensitive(name: &str, text: &str) -> Result<HeaderValue, MessageError> {
    let Ok(mut value) = HeaderValue::from_bytes(text.as_bytes()) else {
        let detail = format_args!("the header `{name}` cannot hold a line break or other control character");
        return Err(MessageError::new("expression", 400, detail));
    };
    value.set_sensitive(true);
    Ok(value)
}

/// An object of the headers. The values of one that is repeated are joined with commas.
pub fn headers_as_value(headers: &HeaderMap) -> Value {
    let joined = |name| {
        let values = headers.get_all(name).iter().map(header_text);
        values.collect::<Vec<_>>().join(", ")
    };
    Value::Object(headers.keys().map(|name| (name.as_str(), joined(name).into())).collect())
}

/// What is not UTF-8 is ISO-8859-1, which HTTP used to prescribe.
fn header_text(value: &HeaderValue) -> Cow<'_, str> {
    let bytes = value.as_bytes();
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Cow::Borrowed)
}
