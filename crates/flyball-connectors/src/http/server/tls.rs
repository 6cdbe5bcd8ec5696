//! The setting `tls`, and the socket that speaks it.
//!
//! Handshakes go on side by side, so a client that stalls in one keeps nobody else out.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use flyball_component::tls::crypto_provider;
use flyball_component::web::{Client, Connection, LimitedListener};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
pub(super) struct TlsSettings {
    /// The file of the certificate and its chain, in PEM.
    cert: PathBuf,
    /// The file of its private key, in PEM.
    key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: cannot be used for TLS: {cause}; `tls` needs a certificate and its key in PEM", file.display())]
pub(super) struct TlsError {
    file: PathBuf,
    cause: String,
}

/// What a handler knows of its connection.
#[derive(Clone)]
pub(super) struct Peer {
    pub client: Client,
    pub is_encrypted: bool,
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Gives connections that are ready for HTTP.
pub(super) struct Acceptor(BoxStream<'static, Option<(Box<dyn Stream>, Peer)>>);

impl TlsSettings {
    pub fn load(&self) -> Result<TlsAcceptor, TlsError> {
        let error =
            |file: &PathBuf, cause: &dyn ToString| TlsError { file: file.clone(), cause: cause.to_string() };
        let chain =
            CertificateDer::pem_file_iter(&self.cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| error(&self.cert, &cause))?;
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|cause| error(&self.key, &cause))?;
        let builder =
            ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|cause| error(&self.cert, &cause))?).into())
    }
}

impl Acceptor {
    /// `tls` is asked for each connection, since a job that is replaced may bring another certificate.
    pub fn new(socket: LimitedListener, tls: impl Fn() -> Option<TlsAcceptor> + Send + 'static) -> Self {
        let connections = stream::unfold(socket, |socket| async { Some((socket.next().await, socket)) });
        // The socket limits how many there are, and for how long each may be silent.
        Self(
            connections
                .map(move |connection| handshake(connection, tls()))
                .buffer_unordered(usize::MAX)
                .boxed(),
        )
    }
}

async fn handshake(connection: Connection, tls: Option<TlsAcceptor>) -> Option<(Box<dyn Stream>, Peer)> {
    let peer = Peer { client: connection.client(), is_encrypted: tls.is_some() };
    match tls {
        Some(tls) => Some((Box::new(tls.accept(connection).await.ok()?), peer)),
        None => Some((Box::new(connection), peer)),
    }
}

impl Listener for Acceptor {
    type Io = Box<dyn Stream>;
    type Addr = Peer;

    async fn accept(&mut self) -> (Self::Io, Peer) {
        loop {
            if let Some(accepted) = self.0.next().await.flatten() {
                return accepted;
            }
        }
    }

    fn local_addr(&self) -> io::Result<Peer> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Connected<IncomingStream<'_, Acceptor>> for Peer {
    fn connect_info(stream: IncomingStream<'_, Acceptor>) -> Self {
        stream.remote_addr().clone()
    }
}

impl std::fmt::Debug for Peer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Peer").finish_non_exhaustive()
    }
}
