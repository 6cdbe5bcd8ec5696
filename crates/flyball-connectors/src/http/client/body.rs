//! The body of a request.

use flyball_component::web::encode_body;
use flyball_engine::MessageError;
use flyball_json::Value;

use super::Request;

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
pub(super) const JSON: &str = "application/json";

/// Sends `body` as the request's headers describe it. By default, a string is text and any other value is JSON.
pub fn attach_body(body: &Value, request: &mut Request) -> Result<(), MessageError> {
    request.body = encode_body(body, &mut request.headers)?.into();
    Ok(())
}
