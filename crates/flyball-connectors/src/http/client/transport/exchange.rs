//! One request and its response.
//!
//! hyper's buffers exist only while bytes move. One session of it writes the request and ends. When the answer begins,
//! another reads it. That one has to have asked first, so it is given a request whose bytes are thrown away.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{CONNECTION, LOCATION};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{Connection, SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::unconstrained;

use super::socket::Socket;
use super::{MAX_ERROR_BYTES, Outgoing, Received, TransportError};
use crate::http::client::redirect;

/// hyper at work on one request.
struct Session {
    sender: SendRequest<Full<Bytes>>,
    /// None once it has closed.
    connection: Option<Connection<TokioIo<Wire>, Full<Bytes>>>,
    response: BoxFuture<'static, hyper::Result<http::Response<Incoming>>>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Set once the request has been given to hyper, which would take an answer before that for an error.
    may_read: AtomicBool,
    is_flushed: AtomicBool,
    has_read: AtomicBool,
}

/// The socket as a session sees it.
struct Wire {
    socket: Socket,
    /// Present if the request has been sent already: what is left of the answer's first bytes.
    first_bytes: Option<Bytes>,
    has_written: bool,
    progress: Arc<Progress>,
}

/// Also gives the socket back, if it can take another request. `max_bytes` is the limit for the body of a success.
pub(super) async fn exchange(
    socket: Socket,
    request: Box<Outgoing>,
    max_bytes: usize,
) -> Result<(Received, Option<Socket>), TransportError> {
    let method = request.method().clone();
    let connection_header = request.headers().get(CONNECTION).cloned();
    let mut session = Box::pin(Session::start(socket, *request, None)).await?;
    // A large body takes a while, and may be answered early. Its session stays.
    if let Some(mut socket) = session.take_socket_if_sent() {
        drop(session);
        let first_bytes =
            socket.read_some().await.map_err(|error| TransportError::Unanswered(Some(error.into())))?;
        if first_bytes.is_empty() {
            return Err(TransportError::Unanswered(None));
        }
        let starting = {
            let mut stand_in = Outgoing::default();
            *stand_in.method_mut() = method;
            stand_in.headers_mut().extend(connection_header.map(|value| (CONNECTION, value)));
            Box::pin(Session::start(socket, stand_in, Some(first_bytes)))
        };
        session = starting.await?;
    }
    Box::pin(session.receive(max_bytes)).await
}

impl Session {
    /// Writes as much of the request as the socket takes at once.
    async fn start(
        socket: Socket,
        request: Outgoing,
        first_bytes: Option<Bytes>,
    ) -> hyper::Result<Box<Self>> {
        let progress = Arc::new(Progress::default());
        let wire = Wire { socket, first_bytes, has_written: false, progress: progress.clone() };
        let (mut sender, connection) = handshake(TokioIo::new(wire)).await?;
        let response = sender.send_request(request).boxed();
        let mut session = Box::new(Self { sender, connection: Some(connection), response, progress });
        unconstrained(drive(&mut session.connection, async {})).await;
        session.progress.may_read.store(true, Relaxed);
        Ok(session)
    }

    fn take_socket_if_sent(&mut self) -> Option<Socket> {
        let connection = self.connection.take_if(|_| self.progress.is_flushed.load(Relaxed))?;
        Some(connection.into_parts().io.into_inner().socket)
    }

    async fn receive(
        mut self: Box<Self>,
        max_bytes: usize,
    ) -> Result<(Received, Option<Socket>), TransportError> {
        let (head, mut incoming) = match drive(&mut self.connection, &mut self.response).await {
            Ok(response) => response.into_parts(),
            Err(error) if self.progress.has_read.load(Relaxed) => return Err(error.into()),
            Err(error) => return Err(TransportError::Unanswered(Some(error.into()))),
        };
        let is_success = head.status.is_success();
        let max_bytes = if is_success { max_bytes } else { MAX_ERROR_BYTES };
        let declared = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
        let mut is_cut_short = is_success && declared > max_bytes;
        let mut body = Vec::with_capacity(if is_cut_short { 0 } else { declared.min(max_bytes) });
        let is_redirect = redirect::is_redirect(head.status) && head.headers.contains_key(LOCATION);
        while !is_cut_short {
            let next = drive(&mut self.connection, incoming.frame());
            // A redirect does not wait for its body. What has come is read, so that the socket can be kept.
            let frame = if is_redirect {
                next.now_or_never().flatten().and_then(Result::ok)
            } else {
                next.await.transpose()?
            };
            let Some(frame) = frame else { break };
            body.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
            is_cut_short = body.len() > max_bytes;
        }
        if is_success && !is_cut_short {
            self.finish_upload().await;
        }
        let received =
            Received { status: head.status, headers: head.headers, body: body.into(), is_cut_short };
        Ok((received, self.into_reusable_socket()))
    }

    /// A server may accept a body before it has read all of it.
    async fn finish_upload(&mut self) {
        poll_fn(|context| {
            poll_connection(&mut self.connection, context);
            let is_over = self.connection.is_none() || self.progress.is_flushed.load(Relaxed);
            if is_over { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn into_reusable_socket(self) -> Option<Socket> {
        let is_idle = self.sender.is_ready() && self.progress.is_flushed.load(Relaxed);
        let parts = self.connection.filter(|_| is_idle)?.into_parts();
        let wire = parts.io.into_inner();
        let has_excess = !parts.read_buf.is_empty() || wire.first_bytes.is_some_and(|rest| !rest.is_empty());
        (!has_excess && !wire.socket.is_broken).then_some(wire.socket)
    }
}

/// Waits for `future`, while the connection moves the bytes that it waits for.
async fn drive<T>(
    connection: &mut Option<Connection<TokioIo<Wire>, Full<Bytes>>>,
    future: impl Future<Output = T>,
) -> T {
    let mut future = pin!(future);
    poll_fn(|context| {
        poll_connection(connection, context);
        future.as_mut().poll(context)
    })
    .await
}

/// Its errors reach the response or the body.
fn poll_connection(
    connection: &mut Option<Connection<TokioIo<Wire>, Full<Bytes>>>,
    context: &mut Context<'_>,
) {
    connection.take_if(|connection| connection.poll_unpin(context).is_ready());
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // The connection is polled again as soon as this is set.
        if !self.progress.may_read.load(Relaxed) {
            return Poll::Pending;
        }
        let filled = buffer.filled().len();
        match &mut self.first_bytes {
            Some(rest) if !rest.is_empty() => {
                buffer.put_slice(&rest.split_to(rest.len().min(buffer.remaining())))
            }
            _ => ready!(Pin::new(&mut self.socket.stream).poll_read(context, buffer))?,
        }
        self.progress.has_read.fetch_or(buffer.filled().len() > filled, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.has_written = true;
        self.progress.is_flushed.store(false, Relaxed);
        let length = pieces.iter().map(|piece| piece.len()).sum();
        if self.first_bytes.is_some() {
            return Poll::Ready(Ok(length));
        }
        self.socket.poll_write_with(length, |stream| stream.poll_write_vectored(context, pieces))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper has all of a request at once, and flushes only when it has written all that it has.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.socket.poll_write_with((), |stream| stream.poll_flush(context)))?;
        self.progress.is_flushed.store(self.has_written, Relaxed);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket.stream).poll_shutdown(context)
    }
}
