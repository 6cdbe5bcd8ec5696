//! Sends a request over HTTP/1.1, on a new connection or one that has been kept.
//!
//! The protocol is hyper's. Its own client is not used, because that holds some 20 KiB for each call that waits.

mod connect;
mod exchange;
mod idle;
mod socket;

use std::error::Error;

use bytes::Bytes;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT,
};
use http::{Method, StatusCode, Uri};
use http_body_util::Full;
use url::Position;

use super::Request;
use connect::Connector;
use exchange::exchange;
use idle::IdleSockets;

/// Enough of an error page to quote from.
pub(super) const MAX_ERROR_BYTES: usize = 64 << 10;

const PRODUCT: &str = concat!("flyball/", env!("CARGO_PKG_VERSION"));

type Cause = Box<dyn Error + Send + Sync>;
type Outgoing = http::Request<Full<Bytes>>;

/// The connections of one client.
pub(super) struct Transport {
    connector: Connector,
    idle: IdleSockets,
}

/// A response, as it was sent.
pub(super) struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether the body is longer than its limit, and has not been read to its end.
    pub is_cut_short: bool,
}

/// Why there is no complete response.
#[derive(Debug, thiserror::Error)]
pub(super) enum TransportError {
    #[error("the request cannot be sent")]
    Invalid(#[from] http::uri::InvalidUri),
    /// Nothing has been sent.
    #[error("cannot connect")]
    Connect(#[source] Cause),
    #[error("the connection was closed before an answer came")]
    Unanswered(#[source] Option<Cause>),
    #[error("the answer is broken")]
    Broken(#[from] hyper::Error),
}

impl Transport {
    pub fn new() -> Self {
        Self { connector: Connector::new(), idle: IdleSockets::default() }
    }

    /// `max_bytes` is the limit for the body of a success. The URL must have no login.
    pub async fn send(&self, request: &Request, max_bytes: usize) -> Result<Received, TransportError> {
        let origin = &request.url[..Position::BeforePath];
        let mut kept = self.idle.take(origin);
        loop {
            let is_kept = kept.is_some();
            let socket = match kept.take() {
                Some(socket) => socket,
                None => Box::pin(self.connector.connect(origin.parse()?)).await?,
            };
            let outgoing = Box::new(outgoing(request, socket.proxy.as_deref())?);
            match exchange(socket, outgoing, max_bytes).await {
                Ok((received, reusable)) => {
                    reusable.into_iter().for_each(|socket| self.idle.keep(origin, socket));
                    return Ok(received);
                }
                // A server may close an idle connection just as a request is on its way.
                Err(TransportError::Unanswered(_)) if is_kept && request.method.is_safe() => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// `proxy` has the headers for one that is to forward the request.
fn outgoing(request: &Request, proxy: Option<&HeaderMap>) -> Result<Outgoing, TransportError> {
    let start = if proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
    let mut outgoing = Outgoing::new(request.body.clone().into());
    *outgoing.method_mut() = request.method.clone();
    *outgoing.uri_mut() = request.url[start..Position::AfterQuery].parse::<Uri>()?;

    let headers = outgoing.headers_mut();
    headers.clone_from(&request.headers);
    let host = &request.url[Position::BeforeHost..Position::AfterPort];
    headers.entry(HOST).or_insert(HeaderValue::from_str(host).expect("the host of a URL is printable ASCII"));
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(PRODUCT));
    if let Some(login) = proxy.and_then(|proxy| proxy.get(PROXY_AUTHORIZATION)) {
        headers.entry(PROXY_AUTHORIZATION).or_insert(login.clone());
    }
    // Some servers refuse a `POST` that does not say its length, even if it has no body.
    if matches!(request.method, Method::POST | Method::PUT | Method::PATCH) && request.body.is_empty() {
        headers.insert(CONTENT_LENGTH, 0.into());
    }
    Ok(outgoing)
}
