//! The request that follows from a redirect.
//!
//! A body is left out only if the server says that it has taken it, with 303. No secret goes to another origin.

use flyball_component::Secrets;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, Request, StatusCode, Url};

use super::body::body_of;

pub(super) const MAX_REDIRECTS: usize = 10;

/// Any other header may hold a key.
const PUBLIC_HEADERS: [&str; 9] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "content-encoding",
    "content-length",
    "content-type",
    "idempotency-key",
    "range",
    "user-agent",
];

/// Whether a request's body may go to another origin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodyPrivacy {
    /// Unless one of the flow's secrets is found in it.
    Ordinary,
    Secret,
}

/// Why a redirect is not followed.
#[derive(Debug, thiserror::Error)]
pub(super) enum RedirectError {
    #[error("too many redirects")]
    TooMany,
    #[error("it was redirected to an address that is not HTTP")]
    NotHttp,
    #[error(
        "it was redirected with 302, which does not say whether the body was taken; \
         call the final address, or have the server answer 303 or 307"
    )]
    Ambiguous,
    #[error(
        "it was redirected to {0}, and its body may hold a secret; if you trust that server, call it directly"
    )]
    SecretBody(String),
}

/// Where a response to a request for `url` leads, if it is a redirect.
pub(super) fn location(url: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    if !matches!(status.as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    url.join(str::from_utf8(headers.get(LOCATION)?.as_bytes()).ok()?).ok()
}

/// Changes `request` into the one for `target`.
pub(super) fn follow(
    request: &mut Request,
    status: StatusCode,
    target: Url,
    privacy: BodyPrivacy,
    secrets: &Secrets,
) -> Result<(), RedirectError> {
    if !matches!(target.scheme(), "http" | "https") {
        return Err(RedirectError::NotHttp);
    }
    // Servers answer a `POST` with 302 to show its result, to ask for a login, and to correct its address.
    let is_ambiguous = status == StatusCode::FOUND
        && request.method() == Method::POST
        && !is_same_path(request.url(), &target);
    if is_ambiguous && !body_of(request).is_empty() {
        return Err(RedirectError::Ambiguous);
    }
    if is_ambiguous || status == StatusCode::SEE_OTHER {
        change_to_get(request);
    }
    if !is_same_server(request.url(), &target) {
        if may_hold_secret(request, privacy, secrets) {
            return Err(RedirectError::SecretBody(target.origin().ascii_serialization()));
        }
        let headers = request.headers().iter().filter(|(name, _)| PUBLIC_HEADERS.contains(&name.as_str()));
        let headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
        *request.headers_mut() = headers;
    }
    *request.url_mut() = target;
    Ok(())
}

fn change_to_get(request: &mut Request) {
    if request.method() != Method::HEAD {
        *request.method_mut() = Method::GET;
    }
    *request.body_mut() = None;
    for name in [CONTENT_TYPE, CONTENT_LENGTH, CONTENT_ENCODING] {
        request.headers_mut().remove(name);
    }
}

fn may_hold_secret(request: &Request, privacy: BodyPrivacy, secrets: &Secrets) -> bool {
    let body = body_of(request);
    if body.is_empty() {
        return false;
    }
    // A compressed body cannot be searched.
    if privacy == BodyPrivacy::Secret || request.headers().contains_key(CONTENT_ENCODING) {
        return true;
    }
    let text = String::from_utf8_lossy(body);
    let as_form = text.replace('+', " ");
    let as_form = percent_encoding::percent_decode_str(&as_form).decode_utf8_lossy();
    let as_json = text.replace("\\\"", "\"").replace("\\n", "\n").replace("\\\\", "\\");
    [&*text, &*as_form, &*as_json].iter().any(|text| secrets.hide(text) != *text)
}

fn is_same_path(from: &Url, to: &Url) -> bool {
    from.path().trim_end_matches('/') == to.path().trim_end_matches('/')
}

/// The same origin, or the same host's usual port for TLS.
fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade = to.scheme() == "https" && from.port().is_none() && to.port().is_none();
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}
