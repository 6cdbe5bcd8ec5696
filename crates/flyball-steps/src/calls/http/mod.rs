//! The HTTP client.

mod auth;
mod body;
mod oauth;
mod response;
mod url;

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_engine::{MessageError, Retryability};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, StatusCode};

pub(crate) use auth::{Auth, AuthSettings, basic, bearer};
pub(crate) use body::attach as attach_body;
pub(crate) use oauth::Tokens;
pub(crate) use response::{Response, headers_as_value, retryability_of};
pub(crate) use url::{check as check_url, fill as fill_url, parse as parse_url};

use super::{Network, Secrets};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IN_FLIGHT: usize = 10_000;

/// What is done about an answer of 3xx.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redirects {
    Fail,
    /// One that leads nowhere fails.
    Follow,
    /// One that leads nowhere is a success.
    Accept,
}

/// One step's connections.
pub(crate) struct Http {
    client: OnceLock<Result<Client, MessageError>>,
    pub most_bytes: usize,
    pub secrets: Secrets,
    redirects: Redirects,
}

impl Http {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    pub fn new(most_bytes: usize, secrets: Secrets, redirects: Redirects) -> Arc<Self> {
        Arc::new(Self { client: OnceLock::new(), most_bytes, secrets, redirects })
    }

    /// The most calls that tuning may have in flight.
    pub fn most_at_once() -> usize {
        MAX_IN_FLIGHT.min(Network::room_for(1))
    }

    /// Sends `request` with a token from `tokens`, and gets a new token if that one is refused.
    pub async fn send_with(
        self: &Arc<Self>,
        mut request: Request,
        tokens: &Tokens,
    ) -> Result<Response, MessageError> {
        let token = tokens.get(self, None).await?;
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let again = request.try_clone();
        match (self.send(request).await, again) {
            (Err(failure), Some(mut again)) if failure.status() == StatusCode::UNAUTHORIZED => {
                again.headers_mut().insert(AUTHORIZATION, tokens.get(self, Some(token)).await?);
                self.send(again).await
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives a successful response with all of its body.
    ///
    /// Not an `async fn`, whose future would keep room for the request: thousands wait at once.
    pub fn send(
        self: &Arc<Self>,
        request: Request,
    ) -> impl Future<Output = Result<Response, MessageError>> + use<> {
        // A path or query may hold a secret, so errors name only the server.
        let call = format!("{} {}", request.method(), request.url().origin().ascii_serialization());
        let credentials: Vec<_> =
            request.headers().values().filter(|value| value.is_sensitive()).cloned().collect();
        let client = self.client.get_or_init(|| client(self.redirects)).as_ref();
        let sent = client.map(|client| client.execute(request)).map_err(Clone::clone);
        let http = self.clone();
        async move {
            let response = sent?.await.map_err(|error| unreached(&call, error))?;
            let response = Box::pin(Response::read(response, http.most_bytes, &call)).await?;
            if response.status.is_success()
                || (response.status.is_redirection() && http.redirects == Redirects::Accept)
            {
                return Ok(response);
            }
            let words = |value: &HeaderValue| {
                String::from_utf8_lossy(value.as_bytes()).rsplit(' ').next().map(String::from)
            };
            Err(response.failure(&call, &http.secrets.with(credentials.iter().filter_map(words))))
        }
    }
}

fn client(redirects: Redirects) -> Result<Client, MessageError> {
    crate::web::choose_cryptography();
    let builder = || {
        Client::builder()
            .user_agent(concat!("flyball/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            // `retry` is a step's key, and the client would keep a copy of each request for its own.
            .retry(reqwest::retry::never().max_retries_per_request(0))
            .redirect(if redirects == Redirects::Fail { Policy::none() } else { Policy::default() })
    };
    // A machine with no certificates can still speak plain HTTP.
    let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
    client.map_err(|error| MessageError::new("runtime", 500, format_args!("cannot set up HTTP: {error}")))
}

fn unreached(call: &str, error: reqwest::Error) -> MessageError {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default();
    let (kind, status, retryability, advice) = match () {
        () if error.is_timeout() => ("timeout", 408, Retryability::Overloaded, ""),
        () if cause.contains("certificate") => (
            "connection",
            502,
            Retryability::Permanent,
            "; to trust your own authority, name its file in SSL_CERT_FILE",
        ),
        () if error.is_redirect() || error.is_builder() => ("connection", 502, Retryability::Permanent, ""),
        () => ("connection", 503, Retryability::Transient, ""),
    };
    MessageError::new(kind, status, format_args!("{call} failed: {cause}{advice}"))
        .with_retryability(retryability, None)
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName, MessageError> {
    let invalid = |_| {
        MessageError::new(
            "expression",
            400,
            format_args!("`{name}` cannot name a header; use letters, digits and `-`"),
        )
    };
    name.parse().map_err(invalid)
}

/// A header value that errors must not repeat.
pub(crate) fn sensitive(name: &str, text: &str) -> Result<HeaderValue, MessageError> {
    let mut value = HeaderValue::from_bytes(text.as_bytes()).map_err(|_| {
        MessageError::new(
            "expression",
            400,
            format_args!("the header `{name}` cannot hold a line break or other control character"),
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}
