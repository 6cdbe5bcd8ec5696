//! The sockets that a process listens on.
//!
//! All steps with one address share a socket, which stays open for as long as any of them has a route.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use axum::handler::Handler;
use flyball_component::Network;
use flyball_component::web::{Connections, Uploads};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::handler::{HandlerState, handle};
use super::routes::{PathTaken, Route, Routes};
use super::tls::{Acceptor, Peer};

const MAX_CONNECTIONS: usize = 20_000;

/// Descriptors belong to the process, so all its listeners share one limit.
static CONNECTIONS: LazyLock<Arc<Connections>> =
    LazyLock::new(|| Connections::new(MAX_CONNECTIONS.min(Network::room_for(2)), Connections::IDLE_TIMEOUT));

/// The listeners of a process, by address.
#[derive(Default)]
pub(super) struct Listeners(Mutex<HashMap<String, Weak<Listener>>>);

pub(super) struct Listener {
    pub address: String,
    pub routes: Arc<Routes>,
    uploads: Arc<Uploads>,
    /// That of the step which has started last.
    tls: Mutex<Option<TlsAcceptor>>,
    socket: tokio::sync::Mutex<Option<Socket>>,
}

struct Socket {
    address: SocketAddr,
    is_closing: Arc<AtomicBool>,
    server: JoinHandle<()>,
}

impl Listeners {
    /// Adds `route` to the listener for `address`. Nothing is bound yet.
    pub fn add_route(
        &self,
        address: String,
        route: &Arc<Route>,
        uploads: Arc<Uploads>,
    ) -> Result<Arc<Listener>, PathTaken> {
        // Any free port is another for each job.
        let key = if address.ends_with(":0") { format!("{address} {}", route.job) } else { address.clone() };
        let mut listeners = self.0.lock();
        listeners.retain(|_, listener| listener.strong_count() > 0);
        let listener = match listeners.get(&key).and_then(Weak::upgrade) {
            Some(listener) => listener,
            None => Arc::new(Listener {
                address,
                routes: Arc::default(),
                uploads,
                tls: Mutex::default(),
                socket: Default::default(),
            }),
        };
        listeners.insert(key, Arc::downgrade(&listener));
        listener.routes.add(route)?;
        Ok(listener)
    }
}

impl Listener {
    /// Binds the socket unless it is open, and gives its address. New connections use `tls`.
    pub async fn open(self: &Arc<Self>, tls: Option<TlsAcceptor>) -> io::Result<SocketAddr> {
        *self.tls.lock() = tls;
        let mut socket = self.socket.lock().await;
        if let Some(closing) = socket.take_if(|socket| socket.is_closing.load(SeqCst)) {
            closing.server.abort();
            let _ = closing.server.await;
        }
        if let Some(open) = &*socket {
            return Ok(open.address);
        }
        let tcp = TcpListener::bind(&self.address).await?;
        let address = tcp.local_addr()?;
        let is_closing = Arc::new(AtomicBool::new(false));
        let server = tokio::spawn(self.clone().serve(tcp, is_closing.clone()));
        *socket = Some(Socket { address, is_closing, server });
        Ok(address)
    }

    /// Serves until no route is left. It keeps the listener alive, so that a new step finds this socket and binds no second.
    async fn serve(self: Arc<Self>, tcp: TcpListener, is_closing: Arc<AtomicBool>) {
        let state = HandlerState { routes: self.routes.clone(), uploads: self.uploads.clone() };
        let routes = self.routes.clone();
        let shutdown = async move { routes.when_empty(|| is_closing.store(true, SeqCst)).await };
        let service = handle.with_state(state).into_make_service_with_connect_info::<Peer>();
        let listener = self.clone();
        let acceptor = Acceptor::new(CONNECTIONS.limit(tcp), move || listener.tls.lock().clone());
        let server = axum::serve(acceptor, service);
        let _ = server.with_graceful_shutdown(shutdown).await;
    }

    /// Waits for the last answers to be sent, if no route is left.
    pub async fn close_if_unused(&self) {
        let mut socket = self.socket.lock().await;
        let is_serving = |socket: &Socket| !socket.server.is_finished();
        while socket.as_ref().is_some_and(is_serving) && self.routes.is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        socket.take_if(|socket| socket.server.is_finished());
    }
}
