//! The HTTP client of `call_http` and of workflows.
//!
//! Its errors never show a path, a query or a credential, any of which may be secret.

mod auth;
mod body;
mod error;
mod oauth;
mod origin;
mod paging;
mod redirect;
mod request;
mod response;
mod transport;
mod url;

use std::sync::Arc;
use std::time::Duration;

use ::url::Url;
use flyball_component::{Network, Secrets};
use flyball_engine::{MessageError, Retryability};
use http::StatusCode;
use http::header::{AUTHORIZATION, HeaderValue};

pub use self::url::parse_url;
pub(super) use self::url::{check_url, fill_url};
pub use super::headers::{header_name, headers_as_value, sensitive};
pub(super) use auth::{Auth, AuthSettings};
pub use auth::{basic, bearer, move_login_to_header};
pub use body::attach_body;
pub use oauth::{OAuthSettings, OAuthSettingsError, TokenCache};
use origin::{BodyPrivacy, Trust};
pub(super) use paging::{PageRequest, Pages};
use redirect::{MAX_REDIRECTS, RedirectError};
pub use request::Request;
pub use response::Response;
use transport::{Received, Transport};

const MAX_IN_FLIGHT: usize = 10_000;

/// What is done about a response of 3xx.
#[derive(Clone, Copy, PartialEq)]
pub enum Redirects {
    /// It fails.
    Fail,
    /// It is followed, and one that leads nowhere fails.
    Follow,
    /// It is followed, and one that leads nowhere is a success.
    Accept,
}

/// The connections of one step or task.
pub struct HttpClient {
    transport: Transport,
    max_response_bytes: usize,
    trust: Trust,
    redirects: Redirects,
}

impl HttpClient {
    /// For a call that is given no timeout.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// `secrets` are kept out of its errors.
    pub fn new(max_response_bytes: usize, secrets: Secrets, redirects: Redirects) -> Arc<Self> {
        Self::trusting(Vec::new(), max_response_bytes, secrets, redirects)
    }

    /// A client that takes its secrets along if it is sent on to one of the `origins`.
    pub(super) fn trusting(
        origins: Vec<Url>,
        max_response_bytes: usize,
        secrets: Secrets,
        redirects: Redirects,
    ) -> Arc<Self> {
        let trust = Trust { secrets, origins };
        Arc::new(Self { transport: Transport::new(), max_response_bytes, trust, redirects })
    }

    /// Takes the secrets out of `request` if pages that began at `first` have led to another origin, and says so.
    pub(super) fn strip_if_foreign(&self, request: &mut Request, first: &Url) -> Result<bool, MessageError> {
        if self.trust.extends(first, &request.url) {
            return Ok(false);
        }
        let stripped = self.trust.strip(request, first, BodyPrivacy::Ordinary);
        stripped.map(|()| true).map_err(|cause| error::redirect_error("the call for the next page", &cause))
    }

    /// The most calls that tuning may have in flight.
    pub fn max_in_flight() -> usize {
        MAX_IN_FLIGHT.min(Network::room_for(1))
    }

    /// Sends `request` with a token from `tokens`, and once more with a new token if that one is refused.
    pub async fn send_with_token(
        self: &Arc<Self>,
        mut request: Request,
        tokens: &TokenCache,
    ) -> Result<Response, MessageError> {
        let token = tokens.get(self, None).await?;
        request.headers.insert(AUTHORIZATION, token.clone());
        match self.send(request.clone()).await {
            Err(error) if error.status() == StatusCode::UNAUTHORIZED => {
                let new_token = tokens.get(self, Some(token)).await?;
                request.headers.insert(AUTHORIZATION, new_token);
                self.send(request).await
            }
            result => result,
        }
    }

    /// Gives a successful response with all of its body.
    pub fn send(
        self: &Arc<Self>,
        request: Request,
    ) -> impl Future<Output = Result<Response, MessageError>> + use<> {
        self.send_with(request, BodyPrivacy::Ordinary)
    }

    /// Not an `async fn`, whose future would keep room for the request twice: thousands wait at once.
    fn send_with(
        self: &Arc<Self>,
        request: Request,
        privacy: BodyPrivacy,
    ) -> impl Future<Output = Result<Response, MessageError>> + use<> {
        let this = self.clone();
        let mut request = Box::new(request);
        async move {
            let had_effects = !request.method.is_safe();
            let mut redirect_count = 0;
            loop {
                move_login_to_header(&mut request);
                let result = match this.transport.send(&request, this.max_response_bytes).await {
                    Ok(received) => this.receive(received, &mut request, redirect_count, privacy),
                    Err(error) => Err(error::transport_error(&error::describe(&request), &error)),
                };
                match result {
                    Ok(Some(response)) => return Ok(response),
                    Ok(None) => redirect_count += 1,
                    // The first request has been taken, so this is no refusal of the call as a whole.
                    Err(error) if had_effects && request.method.is_safe() && error.is_refusal() => {
                        let retry_after = error.retry_after();
                        return Err(error.with_retryability(Retryability::Transient, retry_after));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
    }

    /// Gives none if it is a redirect, for which `request` has been changed.
    fn receive(
        &self,
        received: Received,
        request: &mut Request,
        redirect_count: usize,
        privacy: BodyPrivacy,
    ) -> Result<Option<Response>, MessageError> {
        let status = received.status;
        if self.redirects != Redirects::Fail
            && let Some(target) = redirect::location(&request.url, status, &received.headers)
        {
            let followed = match redirect_count {
                MAX_REDIRECTS => Err(RedirectError::TooMany),
                _ => redirect::follow(request, status, target, privacy, &self.trust),
            };
            return followed
                .map(|()| None)
                .map_err(|cause| error::redirect_error(&error::describe(request), &cause));
        }
        let response = Response::new(received, self.max_response_bytes, request)?;
        if self.accepts(status) {
            return Ok(Some(response));
        }
        let credentials = request.headers.values().filter(|value| value.is_sensitive());
        let secrets = self.trust.secrets.with(credentials.filter_map(last_word));
        Err(error::status_error(&error::describe(request), &response, &secrets))
    }

    fn accepts(&self, status: StatusCode) -> bool {
        status.is_success() || (status.is_redirection() && self.redirects == Redirects::Accept)
    }
}

/// The secret part of a header such as `Bearer TOKEN`.
fn last_word(value: &HeaderValue) -> Option<String> {
    String::from_utf8_lossy(value.as_bytes()).rsplit(' ').next().map(String::from)
}
