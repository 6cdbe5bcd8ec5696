//! What steps, the server and its clients all do with HTTP.

mod body;
mod charset;
mod compression;
mod connections;
mod content_type;
mod form;
mod multipart;
mod part;
mod uploads;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flyball_json::{Object, Value};
use subtle::ConstantTimeEq;

pub use body::{decode_json_lines, encode_body};
pub use charset::decode_text;
pub use compression::{CompressionError, decompress};
pub use connections::{ActiveRequest, Client, Connection, Connections, LimitedListener};
pub use content_type::ContentType;
pub use form::{decode_form, decode_query};
pub use multipart::decode_multipart;
pub use uploads::{Upload, Uploads};

/// Why a request is not served. It is sent as `{"status", "detail"}`.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    /// `detail` is for people.
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self(status, detail.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, detail) = self;
        let problem =
            Object::from_iter([("status", i64::from(status.as_u16()).into()), ("detail", detail.into())]);
        let mut response =
            (status, [(CONTENT_TYPE, "application/problem+json")], format!("{}\n", Value::from(problem)))
                .into_response();
        match status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                response.headers_mut().insert(RETRY_AFTER, 1.into())
            }
            _ => None,
        };
        response
    }
}

/// The token that a request has, if any.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Refuses a request that does not have `token`.
pub fn check_token(headers: &HeaderMap, token: &str) -> Result<(), Refusal> {
    let is_right = bearer_token(headers).is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into());
    is_right.then_some(()).ok_or_else(|| {
        Refusal::new(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`")
    })
}

/// The decompressed body of a request, which also has at most `max_bytes` bytes.
pub fn decompress_request(headers: &HeaderMap, body: Bytes, max_bytes: usize) -> Result<Bytes, Refusal> {
    decompress(headers, body, max_bytes).map_err(|error| match error {
        CompressionError::TooLarge(_) => too_large(max_bytes),
        CompressionError::Unsupported(_) => Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error),
        CompressionError::Invalid(..) => Refusal::new(StatusCode::BAD_REQUEST, error),
    })
}

fn too_large(max_bytes: usize) -> Refusal {
    let limit = bytesize::ByteSize(max_bytes as u64);
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the body is larger than the limit of {limit}"))
}
