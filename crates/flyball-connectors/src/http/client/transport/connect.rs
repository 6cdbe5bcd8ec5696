//! Opens connections: directly or through the proxy that the environment names, and with TLS for `https`.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_component::tls::crypto_provider;
use http::Uri;
use http::header::{HeaderMap, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::Scheme;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tower_service::Service;

use super::socket::{Socket, Stream};
use super::{Cause, PRODUCT, TransportError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A server that has vanished is noticed after this long in silence and so many probes, as far apart.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;
#[cfg(target_os = "linux")]
const MAX_UNACKNOWLEDGED: Duration = Duration::from_secs(30);

pub(super) struct Connector {
    tcp: HttpConnector,
    proxies: Matcher,
    /// Made on first use, since it reads the machine's certificates.
    tls: OnceLock<Arc<ClientConfig>>,
}

impl Connector {
    pub fn new() -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(MAX_UNACKNOWLEDGED));
        Self { tcp, proxies: Matcher::from_env(), tls: OnceLock::new() }
    }

    pub async fn connect(&self, origin: Uri) -> Result<Socket, TransportError> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.route(origin)).await;
        let timed_out = |_| Err(io::Error::from(io::ErrorKind::TimedOut).into());
        connected.unwrap_or_else(timed_out).map_err(TransportError::Connect)
    }

    async fn route(&self, origin: Uri) -> Result<Socket, Cause> {
        let Some(proxy) = self.proxies.intercept(&origin) else {
            return Ok(Socket::new(self.open(origin).await?, None));
        };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err("the proxy's address must begin with `http://` or `https://`".into());
        }
        let mut headers =
            HeaderMap::from_iter(proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        if origin.scheme() != Some(&Scheme::HTTPS) {
            return Ok(Socket::new(self.open(proxy.uri().clone()).await?, Some(headers)));
        }
        headers.insert(USER_AGENT, HeaderValue::from_static(PRODUCT));
        let tunnel = Tunnel::new(proxy.uri().clone(), self.with_tls(self.tcp.clone())).with_headers(headers);
        let stream = self.with_tls(tunnel).call(origin).await?;
        Ok(Socket::new(Box::new(TokioIo::new(stream)), None))
    }

    async fn open(&self, server: Uri) -> Result<Box<dyn Stream>, Cause> {
        if server.scheme() != Some(&Scheme::HTTPS) {
            return Ok(Box::new(self.tcp.clone().call(server).await?.into_inner()));
        }
        let stream = self.with_tls(self.tcp.clone()).call(server).await?;
        Ok(Box::new(TokioIo::new(stream)))
    }

    fn with_tls<C>(&self, inner: C) -> HttpsConnector<C> {
        (inner, self.tls.get_or_init(tls_config).clone()).into()
    }
}

fn tls_config() -> Arc<ClientConfig> {
    let builder = || {
        let builder = ClientConfig::builder_with_provider(crypto_provider());
        builder.with_safe_default_protocol_versions().expect("the provider has ciphers for them")
    };
    // On a machine with no certificates, each server fails as not trusted.
    let verifying = builder().with_platform_verifier();
    let verifying = verifying.unwrap_or_else(|_| builder().with_root_certificates(RootCertStore::empty()));
    let mut config = verifying.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Arc::new(config)
}
