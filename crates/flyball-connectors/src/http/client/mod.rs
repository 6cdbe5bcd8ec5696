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
mod response;
mod url;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_component::{Network, Secrets};
use flyball_engine::MessageError;
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, StatusCode, Url};

pub use super::headers::{header_name, headers_as_value, sensitive};
pub(super) use auth::{Auth, AuthSettings};
pub use auth::{basic, bearer, move_login_to_header};
pub use body::attach_body;
pub use oauth::{OAuthSettings, OAuthSettingsError, TokenCache};
use origin::{BodyPrivacy, Trust};
pub(super) use paging::{PageRequest, Pages};
use redirect::{MAX_REDIRECTS, RedirectError};
pub use response::Response;
pub use url::parse_url;
pub(super) use url::{check_url, fill_url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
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
    /// Made on first use, since it reads the machine's certificates.
    client: OnceLock<Result<Client, MessageError>>,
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
        Arc::new(Self { client: OnceLock::new(), max_response_bytes, trust, redirects })
    }

    /// Takes the secrets out of `request` if pages that began at `first` have led to another origin, and says so.
    pub(super) fn strip_if_foreign(&self, request: &mut Request, first: &Url) -> Result<bool, MessageError> {
        if self.trust.extends(first, request.url()) {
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
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let copy = request.try_clone();
        match (self.send(request).await, copy) {
            (Err(error), Some(mut copy)) if error.status() == StatusCode::UNAUTHORIZED => {
                let new_token = tokens.get(self, Some(token)).await?;
                copy.headers_mut().insert(AUTHORIZATION, new_token);
                self.send(copy).await
            }
            (result, _) => result,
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
            let mut redirect_count = 0;
            loop {
                let receiving = {
                    let response = this.execute(&mut request)?.await;
                    let response = response
                        .map_err(|error| error::transport_error(&error::describe(&request), error))?;
                    Box::pin(this.receive(response, &mut request, redirect_count, privacy))
                };
                if let Some(response) = receiving.await? {
                    return Ok(response);
                }
                redirect_count += 1;
            }
        }
    }

    fn execute(
        &self,
        request: &mut Request,
    ) -> Result<impl Future<Output = reqwest::Result<reqwest::Response>> + use<>, MessageError> {
        let client = self.client.get_or_init(build_client).as_ref().map_err(Clone::clone)?;
        move_login_to_header(request);
        // The copy shares the body's bytes.
        let mut copy = request.try_clone().expect("a body is never a stream");
        body::declare_empty_body(&mut copy);
        Ok(client.execute(copy))
    }

    /// Gives none if it is a redirect, for which `request` has been changed.
    async fn receive(
        &self,
        response: reqwest::Response,
        request: &mut Request,
        redirect_count: usize,
        privacy: BodyPrivacy,
    ) -> Result<Option<Response>, MessageError> {
        let status = response.status();
        if self.redirects != Redirects::Fail
            && let Some(target) = redirect::location(request.url(), status, response.headers())
        {
            let followed = match redirect_count {
                MAX_REDIRECTS => Err(RedirectError::TooMany),
                _ => redirect::follow(request, status, target, privacy, &self.trust),
            };
            return followed
                .map(|()| None)
                .map_err(|cause| error::redirect_error(&error::describe(request), &cause));
        }
        let response = Response::read(response, self.max_response_bytes, request).await?;
        if self.accepts(status) {
            return Ok(Some(response));
        }
        let credentials = request.headers().values().filter(|value| value.is_sensitive());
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

fn build_client() -> Result<Client, MessageError> {
    flyball_component::tls::install_crypto_provider();
    let builder = || {
        Client::builder()
            .user_agent(concat!("flyball/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            // `retry` is a step's key, and the client would keep a copy of each request for its own.
            .retry(reqwest::retry::never().max_retries_per_request(0))
            // The library's own would drop bodies and pass keys on.
            .redirect(Policy::none())
            // A program that embeds Flyball may turn these features on, since Cargo unites them. The library would then
            // decompress before this crate sees the body, and read only the first member of a gzip stream.
            .no_gzip()
            .no_deflate()
            .no_zstd()
            .default_headers(HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]))
    };
    // A machine with no certificates can still speak plain HTTP.
    let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
    client.map_err(|error| MessageError::new("runtime", 500, format_args!("cannot set up HTTP: {error}")))
}
