//! The socket, and the routes behind it.

use std::io;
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
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use flyball_component::tls::install_crypto_provider;
use flyball_component::web::Refusal;
use tokio::runtime::Runtime;

use crate::access::{Authenticator, authorize};
use crate::connections::{ApiListener, Peer, keep_open};
use crate::{Jobs, STACK_BYTES, api, console};

const MAX_BLOCKING_REQUESTS: usize = 64;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
const CONTENT_POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// How a server is reached.
pub struct ListenOptions {
    /// `HOST:PORT`, or a port on this machine alone.
    pub listen: String,
    /// What clients must send.
    pub token: String,
    /// The files of its certificate chain and of its key, in PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
}

/// An address that has been taken. Connections wait until it [serves](Self::serve), and end when it is dropped.
pub struct HttpServer {
    /// Where a client on this machine finds it.
    pub url: String,
    runtime: Option<Runtime>,
    socket: Option<TcpListener>,
    tls: Option<RustlsConfig>,
    token: String,
    is_loopback: bool,
    handle: Handle<Peer>,
}

/// Why the API cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum HttpServerError {
    /// The address is taken, or is not one of this machine.
    #[error("cannot listen on {0}: {1}; give another address, as `HOST:PORT`")]
    Bind(String, io::Error),
    /// The files of the certificate chain and of the key cannot be used.
    #[error("{} and {}: cannot be used for TLS: {cause}; give a certificate and its key in PEM", chain.display(), key.display())]
    Tls {
        /// The first of those.
        chain: PathBuf,
        /// The second.
        key: PathBuf,
        /// What is wrong with either.
        cause: io::Error,
    },
    /// The system has refused a thread.
    #[error("cannot start the threads of the API: {0}")]
    Threads(io::Error),
    /// The socket cannot be watched.
    #[error("cannot listen: {0}")]
    Listen(io::Error),
}

impl HttpServer {
    /// Takes the address.
    pub fn bind(options: ListenOptions) -> Result<Self, HttpServerError> {
        let ListenOptions { listen, token, tls } = options;
        let listen = listen.parse::<u16>().map_or(listen, |port| format!("127.0.0.1:{port}"));
        let (socket, mut address) =
            bind_socket(&listen).map_err(|cause| HttpServerError::Bind(listen, cause))?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(MAX_BLOCKING_REQUESTS)
            .thread_name("api")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(HttpServerError::Threads)?;
        let tls = tls.map(|(chain, key)| load_tls(chain, key, &runtime)).transpose()?;
        let is_loopback = address.ip().is_loopback();
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        Ok(Self {
            url,
            runtime: Some(runtime),
            socket: Some(socket),
            tls,
            token,
            is_loopback,
            handle: Handle::new(),
        })
    }

    /// Whether other machines can reach it without TLS, and so could read the token.
    pub fn is_exposed(&self) -> bool {
        !self.is_loopback && self.tls.is_none()
    }

    /// Begins to answer.
    pub fn serve(&mut self, jobs: Arc<Jobs>) -> Result<(), HttpServerError> {
        let (Some(runtime), Some(socket)) = (&self.runtime, self.socket.take()) else { return Ok(()) };
        let authenticator = Arc::new(Authenticator::new(jobs.clone(), self.token.clone()));
        let service = router(authenticator, self.is_loopback)
            .with_state(jobs)
            .into_make_service_with_connect_info::<Peer>();
        let _entered = runtime.enter();
        let socket = tokio::net::TcpListener::from_std(socket).map_err(HttpServerError::Listen)?;
        let server = Server::<Peer>::from_listener(ApiListener::new(socket)).handle(self.handle.clone());
        match self.tls.clone() {
            Some(tls) => {
                runtime.spawn(server.map(|plain| RustlsAcceptor::new(tls).acceptor(plain)).serve(service))
            }
            None => runtime.spawn(server.serve(service)),
        };
        Ok(())
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.handle.shutdown();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}

fn bind_socket(address: &str) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = TcpListener::bind(address)?;
    socket.set_nonblocking(true)?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}

fn load_tls(chain: PathBuf, key: PathBuf, runtime: &Runtime) -> Result<RustlsConfig, HttpServerError> {
    install_crypto_provider();
    let config = runtime.block_on(RustlsConfig::from_pem_file(&chain, &key));
    config.map_err(|cause| HttpServerError::Tls { chain, key, cause })
}

/// A browser adds the token to no request by itself, as it would a cookie. So no other site can act in its user's name.
fn router(authenticator: Arc<Authenticator>, is_loopback: bool) -> Router<Arc<Jobs>> {
    // Without a fallback of its own, an unknown path would not get as far as the check.
    let private = api::router().merge(console::pages()).fallback(StatusCode::NOT_FOUND);
    let private = private.layer(from_fn_with_state(authenticator.clone(), authorize));
    let metrics =
        get(api::metrics).layer(from_fn_with_state((authenticator, is_loopback), require_token_unless_local));
    let public = console::shell().route("/healthz", get(api::health)).route("/readyz", get(api::readiness));
    let all = private.merge(public).route("/metrics", metrics);
    all.layer(map_response(add_security_headers)).layer(from_fn(keep_open))
}

/// A site can have its own name lead to this machine, so the name counts too.
async fn require_token_unless_local(
    State((authenticator, is_loopback)): State<(Arc<Authenticator>, bool)>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local = host.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
        || host.split(':').next() == Some("localhost");
    if !(is_loopback && is_local) {
        authenticator.identify_scraper(request.headers()).await?;
    }
    Ok(next.run(request).await)
}

async fn add_security_headers(mut response: Response) -> Response {
    let headers = [
        (CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
