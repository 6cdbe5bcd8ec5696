//! The errors of calls. `call` is the method and the server, as in `GET https://example.com`.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use flyball_component::Secrets;
use flyball_component::retry::retryability_of_status;
use flyball_component::web::{ContentType, decode_text};
use flyball_engine::{MessageError, Retryability};
use http::header::{HeaderMap, RETRY_AFTER};

use super::transport::TransportError;
use super::{Request, Response};

/// A server cannot make a message wait for longer than this.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The `call` of `request`.
pub(super) fn describe(request: &Request) -> String {
    format!("{} {}", &request.method, request.url.origin().ascii_serialization())
}

/// For a redirect or a link that is not followed.
pub(super) fn redirect_error(call: &str, cause: &dyn Error) -> MessageError {
    MessageError::new("connection", 502, format_args!("{call} failed: {cause}"))
        .with_retryability(Retryability::Permanent, None)
}

/// For a call that has got no complete response.
pub(super) fn transport_error(call: &str, error: &TransportError) -> MessageError {
    let root = root_cause(error);
    let io_kind = root.downcast_ref::<io::Error>().map(io::Error::kind);
    let cause = root.to_string();
    let mut detail = format!("{call} failed: {cause}");
    let (kind, status, retryability) = if io_kind == Some(io::ErrorKind::TimedOut) {
        ("timeout", 408, Retryability::Overloaded)
    } else if cause.contains("certificate") {
        detail.push_str("; to trust your own authority, name its file in SSL_CERT_FILE");
        ("connection", 502, Retryability::Permanent)
    } else if matches!(error, TransportError::Invalid(_)) {
        ("connection", 502, Retryability::Permanent)
    } else if matches!(error, TransportError::Connect(_)) && io_kind == Some(io::ErrorKind::ConnectionRefused)
    {
        ("connection", 503, Retryability::Overloaded)
    } else {
        ("connection", 503, Retryability::Transient)
    };
    MessageError::new(kind, status, detail).with_retryability(retryability, None)
}

/// For a response whose status is not a success.
pub(super) fn status_error(call: &str, response: &Response, secrets: &Secrets) -> MessageError {
    let status = response.status;
    let text = decode_text(&response.body, ContentType::of(&response.headers));
    let quote = secrets.quote_start(&text.unwrap_or_else(|_| String::from_utf8_lossy(&response.body)));
    MessageError::new("http", status.as_u16(), format_args!("{call} was answered with {status}{quote}"))
        .with_retryability(retryability_of_status(status.as_u16()), retry_after(&response.headers))
}

/// The header gives either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
