//! The socket, and who may use what behind it.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flyball_steps::web::{Refusal, check_token};
use tokio::runtime::Runtime;

use crate::{Jobs, api, console};

/// Reading a deeply nested file takes more than a thread usually has.
const STACK_BYTES: usize = 8 << 20;
const MAX_REQUESTS_AT_WORK: usize = 64;
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// How a site is reached.
pub struct Access {
    /// `HOST:PORT`, or a port on this machine alone.
    pub listen: String,
    /// What clients must send.
    pub token: String,
    /// The files of its certificate chain and of its key, in PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
}

/// An address that has been taken. Connections wait until it [serves](Self::serve), and end when it is dropped.
pub struct Site {
    /// Where a client on this machine finds it.
    pub url: String,
    runtime: Option<Runtime>,
    socket: Option<TcpListener>,
    tls: Option<RustlsConfig>,
    guard: Arc<Guard>,
    handle: Handle<SocketAddr>,
}

struct Guard {
    token: String,
    is_loopback: bool,
}

/// A token that nobody can guess.
pub fn new_token() -> Result<String, String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| format!("cannot make a token: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

impl Site {
    /// Takes the address.
    pub fn open(Access { listen, token, tls }: Access) -> Result<Self, String> {
        let listen = listen.parse::<u16>().map_or(listen, |port| format!("127.0.0.1:{port}"));
        let unusable =
            |error| format!("cannot listen on {listen}: {error}; give another address, as `HOST:PORT`");
        let socket = TcpListener::bind(&listen)
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
            .map_err(unusable)?;
        let mut address = socket.local_addr().map_err(unusable)?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .max_blocking_threads(MAX_REQUESTS_AT_WORK)
            .thread_name("api")
            .thread_stack_size(STACK_BYTES);
        let runtime = builder
            .enable_all()
            .build()
            .map_err(|error| format!("cannot start the threads of the API: {error}"))?;
        let tls = tls.map(|(chain, key)| {
            flyball_steps::web::choose_cryptography();
            let config = runtime.block_on(RustlsConfig::from_pem_file(&chain, &key));
            config.map_err(|error| {
                format!(
                    "{} and {}: cannot be used for TLS: {error}; give a certificate and its key in PEM",
                    chain.display(),
                    key.display()
                )
            })
        });
        let (tls, guard) =
            (tls.transpose()?, Arc::new(Guard { token, is_loopback: address.ip().is_loopback() }));
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        Ok(Self { url, runtime: Some(runtime), socket: Some(socket), tls, guard, handle: Handle::new() })
    }

    /// Whether other machines can reach it without TLS, and so could read the token.
    pub fn is_exposed(&self) -> bool {
        !self.guard.is_loopback && self.tls.is_none()
    }

    /// Begins to answer.
    pub fn serve(&mut self, jobs: Arc<Jobs>) -> Result<(), String> {
        let (Some(runtime), Some(socket)) = (&self.runtime, self.socket.take()) else { return Ok(()) };
        let (service, _entered) =
            (router(self.guard.clone()).with_state(jobs).into_make_service(), runtime.enter());
        let server = axum_server::from_tcp(socket)
            .map_err(|error| format!("cannot listen: {error}"))?
            .handle(self.handle.clone());
        let server = server.acceptor(axum_server::accept::NoDelayAcceptor);
        match self.tls.clone() {
            Some(tls) => runtime.spawn(
                server
                    .map(|plain| axum_server::tls_rustls::RustlsAcceptor::new(tls).acceptor(plain))
                    .serve(service),
            ),
            None => runtime.spawn(server.serve(service)),
        };
        Ok(())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.handle.shutdown();
        self.runtime.take().into_iter().for_each(|runtime| runtime.shutdown_timeout(Duration::from_secs(1)));
    }
}

/// A browser adds the token to no request by itself, as it would a cookie. So no other site can act in its user's name.
fn router(guard: Arc<Guard>) -> Router<Arc<Jobs>> {
    let private = api::router().merge(console::pages()).fallback(async || {
        Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /api/v1/openapi.json lists them")
    });
    let private = private.layer(from_fn_with_state(guard.clone(), with_token));
    let metrics = get(api::metrics).layer(from_fn_with_state(guard, from_here_or_with_token));
    let public = console::shell().route("/healthz", get(api::health)).route("/metrics", metrics);
    private.merge(public).layer(map_response(with_policy))
}

async fn with_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    check_token(request.headers(), &guard.token)?;
    Ok(next.run(request).await)
}

/// A site can have its own name lead to this machine, so the name counts too.
async fn from_here_or_with_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local = host.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
        || host.split(':').next() == Some("localhost");
    if !(guard.is_loopback && is_local) {
        check_token(request.headers(), &guard.token)?;
    }
    Ok(next.run(request).await)
}

async fn with_policy(mut response: Response) -> Response {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
