//! Times out and limits the connections to the server's own port.
//!
//! Their limit is apart from that of `read_http`, so that a busy flow cannot keep its operator out.

use std::io;

use axum::body::{Body, HttpBody};
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::Next;
use axum::response::Response;
use axum_server::{AddrListener, Address};
use flyball_component::Network;
use flyball_component::web::{Client, Connection, Connections, LimitedListener};
use futures_util::StreamExt;
use tokio::net::TcpListener;

const MAX_CONNECTIONS: usize = 4096;

pub(crate) struct ApiListener(LimitedListener);

/// `axum_server` passes a connection's address on to its handlers, so the client stands in for that.
#[derive(Clone)]
pub(crate) struct Peer(Client);

impl ApiListener {
    pub fn new(socket: TcpListener) -> Self {
        let max = MAX_CONNECTIONS.min(Network::room_for(4));
        Self(Connections::new(max, Connections::IDLE_TIMEOUT).limit(socket))
    }
}

impl Address for Peer {
    type Stream = Connection;
    type Listener = ApiListener;
}

impl AddrListener<Connection, Peer> for ApiListener {
    async fn bind_to(_address: Peer) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn accept_stream(&self) -> io::Result<(Connection, Peer)> {
        let connection = self.0.next().await;
        let peer = Peer(connection.client());
        Ok((connection, peer))
    }

    fn get_local_addr(&self) -> io::Result<Peer> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Connected<Peer> for Peer {
    fn connect_info(peer: Peer) -> Self {
        peer
    }
}

/// Keeps a request's connection open until it is answered, which for a stream is until that ends.
pub(crate) async fn keep_open(
    ConnectInfo(Peer(client)): ConnectInfo<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut active = client.begin_request();
    active.begin_work();
    let response = next.run(request).await;
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held_by_the_stream = &active;
        }))
    })
}
