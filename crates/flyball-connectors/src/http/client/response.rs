//! A response that has been read to its end, and its body as a value.

use std::fmt::Display;

use bytes::Bytes;
use flyball_component::broker::BodyError;
use flyball_component::too_large;
use flyball_component::web::{
    CompressionError, ContentType, decode_json_lines, decode_multipart, decode_text, decompress,
};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use http::StatusCode;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap};
use url::Url;

use super::Request;
use super::error::describe;
use super::transport::{MAX_ERROR_BYTES, Received};
use crate::http::headers::headers_as_value;

/// A response with its body.
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, decompressed. That of a status other than 2xx may be cut short.
    pub body: Bytes,
    /// Where it is from, after any redirects.
    pub(in crate::http) url: Url,
}

impl Response {
    pub(super) fn new(received: Received, max_bytes: usize, request: &Request) -> Result<Self, MessageError> {
        let Received { status, mut headers, body: sent, is_cut_short } = received;
        let is_success = status.is_success();
        let past_limit = || too_large(&format!("the answer to {}", describe(request)), max_bytes);
        if is_success && is_cut_short {
            return Err(past_limit());
        }
        let max_bytes = if is_success { max_bytes } else { MAX_ERROR_BYTES };
        let body = match decompress(&headers, sent.clone(), max_bytes) {
            Ok(body) => body,
            Err(CompressionError::TooLarge(_)) if is_success => return Err(past_limit()),
            Err(error) if is_success => {
                return Err(MessageError::new(
                    "decode",
                    502,
                    format_args!("in the answer to {}, {error}", describe(request)),
                ));
            }
            // The status matters more than the page that explains it.
            Err(CompressionError::TooLarge(start)) => start,
            Err(_) => Bytes::new(),
        };
        if headers.contains_key(CONTENT_ENCODING) && body != sent {
            headers.remove(CONTENT_ENCODING);
            headers.remove(CONTENT_LENGTH);
        }
        Ok(Self { status, headers, body, url: request.url.clone() })
    }

    /// The value of JSON, the list of JSON Lines, the fields of a multipart form, the string of other text, and null
    /// for no body.
    pub fn content(&self) -> Result<Value, MessageError> {
        let content_type = ContentType::of(&self.headers);
        if content_type.is_json_lines() {
            return decode_json_lines(&self.body, content_type).map_err(undecodable);
        }
        if content_type.is_multipart_form() && !self.body.is_empty() {
            return decode_multipart(&self.body, content_type).map_err(undecodable);
        }
        let text = decode_text(&self.body, content_type).map_err(undecodable)?;
        if text.is_empty() {
            Ok(Value::Null)
        } else if content_type.is_json() {
            text.parse().map_err(|error| invalid_body(format_args!("JSON: {error}")))
        } else if content_type.as_str().is_empty() {
            Ok(text.parse().unwrap_or_else(|_| (*text).into()))
        } else {
            Ok((*text).into())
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

fn undecodable(error: BodyError) -> MessageError {
    match error {
        BodyError::NotUtf8 => invalid_body("UTF-8 text"),
        BodyError::NotInCharset(charset) => invalid_body(format_args!("{charset} text")),
        BodyError::Invalid { format, reason } => invalid_body(format_args!("{format}: {reason}")),
    }
}

fn invalid_body(expected: impl Display) -> MessageError {
    MessageError::new("decode", 502, format_args!("the answer is not valid {expected}"))
}
