//! The request that follows from a redirect.
//!
//! A body is left out only if the server says that it has taken it, with 303.

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION};
use http::{Method, StatusCode};
use url::Url;

use super::Request;
use super::origin::{BodyPrivacy, SecretInRequest, Trust};

pub(super) const MAX_REDIRECTS: usize = 10;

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
    #[error(transparent)]
    Secret(#[from] SecretInRequest),
}

/// Whether a response with this status may be followed.
pub(super) fn is_redirect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301..=303 | 307 | 308)
}

/// Where a response to a request for `url` leads, if it is a redirect.
pub(super) fn location(url: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    if !is_redirect(status) {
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
    trust: &Trust,
) -> Result<(), RedirectError> {
    if !matches!(target.scheme(), "http" | "https") {
        return Err(RedirectError::NotHttp);
    }
    // Servers answer a `POST` with 302 to show its result, to ask for a login, and to correct its address.
    let is_ambiguous = status == StatusCode::FOUND
        && request.method == Method::POST
        && !is_correction(&request.url, &target);
    if is_ambiguous && !request.body.is_empty() {
        return Err(RedirectError::Ambiguous);
    }
    if is_ambiguous || status == StatusCode::SEE_OTHER {
        change_to_get(request);
    }
    let from = std::mem::replace(&mut request.url, target);
    if !trust.extends(&from, &request.url) {
        trust.strip(request, &from, privacy)?;
    }
    Ok(())
}

fn change_to_get(request: &mut Request) {
    if request.method != Method::HEAD {
        request.method = Method::GET;
    }
    request.body.clear();
    for name in [CONTENT_TYPE, CONTENT_LENGTH, CONTENT_ENCODING] {
        request.headers.remove(name);
    }
}

/// Whether a redirect corrects the server or a last slash. One to the very same address shows a result.
fn is_correction(from: &Url, to: &Url) -> bool {
    let is_same_path = from.path().trim_end_matches('/') == to.path().trim_end_matches('/');
    let has_moved = from.origin() != to.origin() || from.path() != to.path();
    is_same_path && from.query() == to.query() && has_moved
}
