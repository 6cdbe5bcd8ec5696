//! The HTTP client of `call_http` and of workflows.
//!
//! Its errors never show a path, a query or a credential, any of which may be secret.

mod auth;
mod body;
mod error;
mod oauth;
mod response;
mod url;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_component::{Network, Secrets};
use flyball_engine::MessageError;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, StatusCode};

pub use super::headers::{header_name, headers_as_value, sensitive};
pub(super) use auth::{Auth, AuthSettings};
pub use auth::{basic, bearer};
pub use body::attach_body;
pub use oauth::{OAuthSettings, OAuthSettingsError, TokenCache};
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
    secrets: Secrets,
    redirects: Redirects,
}

impl HttpClient {
    /// For a call that is given no timeout.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// `secrets` are kept out of its errors.
    pub fn new(max_response_bytes: usize, secrets: Secrets, redirects: Redirects) -> Arc<Self> {
        Arc::new(Self { client: OnceLock::new(), max_response_bytes, secrets, redirects })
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
    ///
    /// Not an `async fn`, whose future would keep room for the request: thousands wait at once.
    pub fn send(
        self: &Arc<Self>,
        request: Request,
    ) -> impl Future<Output = Result<Response, MessageError>> + use<> {
        let call = format!("{} {}", request.method(), request.url().origin().ascii_serialization());
        let credentials = request.headers().values().filter(|value| value.is_sensitive());
        let credentials = Vec::from_iter(credentials.cloned());
        let sending = match self.client.get_or_init(|| build_client(self.redirects)) {
            Ok(client) => Ok(client.execute(request)),
            Err(error) => Err(error.clone()),
        };
        let this = self.clone();
        async move {
            let response = sending?.await.map_err(|error| error::transport_error(&call, error))?;
            let response = Box::pin(Response::read(response, this.max_response_bytes, &call)).await?;
            if this.accepts(response.status) {
                return Ok(response);
            }
            let secrets = this.secrets.with(credentials.iter().filter_map(last_word));
            Err(error::status_error(&call, &response, &secrets))
        }
    }

    fn accepts(&self, status: StatusCode) -> bool {
        status.is_success() || (status.is_redirection() && self.redirects == Redirects::Accept)
    }
}

/// The secret part of a header such as `Bearer TOKEN`.
fn last_word(value: &HeaderValue) -> Option<String> {
    String::from_utf8_lossy(value.as_bytes()).rsplit(' ').next().map(String::from)
}

fn build_client(redirects: Redirects) -> Result<Client, MessageError> {
    flyball_component::tls::install_crypto_provider();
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
