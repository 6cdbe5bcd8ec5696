//! The body of a request.

use flyball_component::web::encode_body;
use flyball_engine::MessageError;
use flyball_json::Value;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Method, Request};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
pub(super) const JSON: &str = "application/json";

/// Sends `body` as the request's headers describe it. By default, a string is text and any other value is JSON.
pub fn attach_body(body: &Value, request: &mut Request) -> Result<(), MessageError> {
    let bytes = encode_body(body, request.headers_mut())?;
    *request.body_mut() = Some(bytes.into());
    Ok(())
}

pub(super) fn body_of(request: &Request) -> &[u8] {
    request.body().and_then(|body| body.as_bytes()).unwrap_or_default()
}

/// Some servers refuse a `POST` that does not say its length, even if it has no body.
pub(super) fn declare_empty_body(request: &mut Request) {
    if matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH) && body_of(request).is_empty()
    {
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
}
