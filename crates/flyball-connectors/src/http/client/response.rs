//! A response that has been read to its end, and its body as a value.

use std::fmt::Display;

use encoding_rs::{Encoding, UTF_8};
use flyball_component::too_large;
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};

use super::error::transport_error;
use crate::http::headers::headers_as_value;

/// Enough of an error page to quote from.
const MAX_ERROR_BYTES: usize = 64 << 10;

/// A response with its body.
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body. That of a status other than 2xx may be cut short.
    pub body: Vec<u8>,
}

impl Response {
    pub(super) async fn read(
        mut response: reqwest::Response,
        max_bytes: usize,
        call: &str,
    ) -> Result<Self, MessageError> {
        let status = response.status();
        let is_success = status.is_success();
        let past_limit = || too_large(&format!("the answer to {call}"), max_bytes);
        if is_success && response.content_length().is_some_and(|length| length > max_bytes as u64) {
            return Err(past_limit());
        }
        let mut body = Vec::new();
        while is_success || body.len() < MAX_ERROR_BYTES {
            let chunk = response.chunk().await.map_err(|error| transport_error(call, error))?;
            let Some(chunk) = chunk else { break };
            if is_success && body.len() + chunk.len() > max_bytes {
                return Err(past_limit());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self { status, headers: std::mem::take(response.headers_mut()), body })
    }

    /// The value of JSON, the string of other text, and null for no body.
    pub fn content(&self) -> Result<Value, MessageError> {
        let content_type = self.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.map(str::to_ascii_lowercase);
        let encoding = content_type.as_deref().and_then(charset).unwrap_or(UTF_8);
        let (text, encoding, is_damaged) = encoding.decode(&self.body);
        if is_damaged {
            return Err(invalid_body(format_args!("{} text", encoding.name())));
        }
        if text.is_empty() {
            return Ok(Value::Null);
        }
        match content_type {
            Some(content_type) if is_json(&content_type) => {
                text.parse().map_err(|error| invalid_body(format_args!("JSON: {error}")))
            }
            Some(_) => Ok((*text).into()),
            None => Ok(text.parse().unwrap_or_else(|_| (*text).into())),
        }
    }

    /// `{status, headers, body}`.
    pub fn to_value(&self) -> Result<Value, MessageError> {
        let fields = [
            ("status", i64::from(self.status.as_u16()).into()),
            ("headers", headers_as_value(&self.headers)),
            ("body", self.content()?),
        ];
        Ok(Object::from_iter(fields).into())
    }
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let (_, rest) = content_type.split_once("charset=")?;
    let label = rest.split(';').next()?.trim_matches('"');
    Encoding::for_label(label.as_bytes())
}

fn is_json(content_type: &str) -> bool {
    let media_type = content_type.split(';').next().unwrap_or_default().trim_end();
    media_type.ends_with("/json") || media_type.ends_with("+json")
}

fn invalid_body(expected: impl Display) -> MessageError {
    MessageError::new("decode", 502, format_args!("the answer is not valid {expected}"))
}
