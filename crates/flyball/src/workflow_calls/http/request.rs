//! Makes a request of the values in a task.

use std::fmt::Display;

use flyball_connectors::http::client::{
    Request, attach_body, header_name, move_login_to_header, parse_url, sensitive,
};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};

pub(super) fn configuration_error(reason: impl Display) -> MessageError {
    MessageError::new("configuration", 400, reason)
}

pub(super) fn build_request(
    method: &str,
    url: &str,
    headers: &Object,
    query: &Object,
    body: Option<&Value>,
) -> Result<Request, MessageError> {
    let method =
        method.parse().map_err(|_| configuration_error(format_args!("`{method}` is not an HTTP method")))?;
    let mut request = Request::new(method, parse_url(url)?);
    for (name, values) in query.iter() {
        let pairs = values.items().iter().map(|value| (name.as_str(), value.to_text()));
        request.url.query_pairs_mut().extend_pairs(pairs);
    }
    for (name, value) in headers.iter() {
        request.headers.append(header_name(name)?, sensitive(name, &value.to_text())?);
    }
    // At once, so that a task's output does not show it.
    move_login_to_header(&mut request);
    if let Some(body) = body {
        attach_body(body, &mut request)?;
    }
    Ok(request)
}
