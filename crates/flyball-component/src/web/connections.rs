//! The connections that clients have made to this process.
//!
//! There are never more than a limit, so clients cannot use up the descriptors that files and calls need. One whose
//! request is being worked on is never closed. Any other is closed after a timeout, or sooner if a new client needs room.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{Instant, Sleep, sleep, timeout};

/// A client that has been silent for less than this is probably about to send, and keeps its connection.
const MIN_IDLE_TIME: Duration = Duration::from_millis(250);
const RETRY_DELAY: Duration = Duration::from_millis(50);
/// The library doubles its buffer whenever a read fills it, up to 400 KiB for each connection. This stops it at 16 KiB.
const MAX_READ_BYTES: usize = (16 << 10) - 1;

/// The open connections of the listeners that share one limit.
pub struct Connections {
    max: usize,
    idle_timeout: Duration,
    open: Mutex<HashMap<u64, Arc<Mutex<Activity>>>>,
    next_id: AtomicU64,
    is_full: AtomicBool,
    closed: Notify,
}

/// A socket that accepts connections within the limit of its [`Connections`].
pub struct LimitedListener {
    socket: TcpListener,
    connections: Arc<Connections>,
}

/// A connection, whose reads and writes fail once it has to close.
pub struct Connection {
    stream: TcpStream,
    id: u64,
    client: Client,
    idle_check: Pin<Box<Sleep>>,
}

/// What a handler knows of the connection that its request came on.
#[derive(Clone)]
pub struct Client {
    activity: Arc<Mutex<Activity>>,
    connections: Arc<Connections>,
}

/// A request whose head has come. Until this is dropped, its connection does not time out.
pub struct ActiveRequest {
    activity: Arc<Mutex<Activity>>,
    is_in_work: bool,
}

struct Activity {
    requests: usize,
    /// Those of `requests` that no longer wait for the client.
    requests_in_work: usize,
    /// Single bytes of a request do not count, or a client could keep its connection by never finishing one.
    last_progress: Instant,
    is_evicted: bool,
    waker: Option<Waker>,
}

impl Connections {
    /// How long a client has to send the head of its next request, or to take more of an answer.
    pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

    /// For at most `max` connections.
    pub fn new(max: usize, idle_timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            max,
            idle_timeout,
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            is_full: AtomicBool::new(false),
            closed: Notify::new(),
        })
    }

    /// Makes the connections of `socket` count.
    pub fn limit(self: &Arc<Self>, socket: TcpListener) -> LimitedListener {
        LimitedListener { socket, connections: self.clone() }
    }

    /// Waits until there is room for one more.
    async fn admit(self: &Arc<Self>, stream: TcpStream) -> Connection {
        let id = self.next_id.fetch_add(1, Relaxed);
        loop {
            let closed = self.closed.notified();
            if let Some(activity) = self.add_or_evict(id) {
                let client = Client { activity, connections: self.clone() };
                return Connection { stream, id, client, idle_check: Box::pin(sleep(self.idle_timeout)) };
            }
            let _ = timeout(RETRY_DELAY, closed).await;
        }
    }

    fn add_or_evict(&self, id: u64) -> Option<Arc<Mutex<Activity>>> {
        let mut open = self.open.lock();
        self.is_full.store(open.len() >= self.max, Relaxed);
        if open.len() < self.max {
            let activity = Arc::new(Mutex::new(Activity::new()));
            open.insert(id, activity.clone());
            return Some(activity);
        }
        let now = Instant::now();
        let ranked =
            open.values().filter_map(|activity| Some((activity.lock().eviction_rank(now)?, activity)));
        let (_, first) = ranked.min_by_key(|&(rank, _)| rank)?;
        first.lock().evict();
        None
    }
}

impl Activity {
    fn new() -> Self {
        Self {
            requests: 0,
            requests_in_work: 0,
            last_progress: Instant::now(),
            is_evicted: false,
            waker: None,
        }
    }

    /// The lowest goes first: idle connections before those that are sending a body, and older before newer.
    fn eviction_rank(&self, now: Instant) -> Option<(bool, Instant)> {
        let may_go = self.requests_in_work == 0 && self.last_progress + MIN_IDLE_TIME <= now;
        may_go.then_some((self.requests > 0, self.last_progress))
    }

    fn evict(&mut self) {
        self.is_evicted = true;
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl LimitedListener {
    /// The next connection. Clients wait in the system's queue while there is no room.
    pub async fn next(&self) -> Connection {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    return self.connections.admit(stream).await;
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Such as a lack of descriptors, which passes.
                Err(_) => sleep(RETRY_DELAY).await,
            }
        }
    }
}

impl Listener for LimitedListener {
    type Io = Connection;
    type Addr = Option<SocketAddr>;

    async fn accept(&mut self) -> (Connection, Self::Addr) {
        (self.next().await, None)
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.socket.local_addr().map(Some)
    }
}

impl Connected<IncomingStream<'_, LimitedListener>> for Client {
    fn connect_info(stream: IncomingStream<'_, LimitedListener>) -> Self {
        stream.io().client()
    }
}

impl Client {
    /// Says that the head of a request has come.
    pub fn begin_request(&self) -> ActiveRequest {
        let mut activity = self.activity.lock();
        activity.requests += 1;
        activity.last_progress = Instant::now();
        ActiveRequest { activity: self.activity.clone(), is_in_work: false }
    }

    /// Whether other clients wait for a connection, so that this one should not be kept alive.
    pub fn are_others_waiting(&self) -> bool {
        self.connections.is_full.load(Relaxed)
    }
}

impl ActiveRequest {
    /// From now on, the connection is not closed to make room either.
    pub fn begin_work(&mut self) {
        if !self.is_in_work {
            self.is_in_work = true;
            let mut activity = self.activity.lock();
            activity.requests_in_work += 1;
            activity.is_evicted = false;
        }
    }
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        let mut activity = self.activity.lock();
        activity.requests -= 1;
        activity.requests_in_work -= usize::from(self.is_in_work);
        activity.last_progress = Instant::now();
    }
}

impl Connection {
    /// For the handlers of its requests.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    fn poll_read_some(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let stream = Pin::new(&mut self.stream);
        if buffer.remaining() <= MAX_READ_BYTES {
            return stream.poll_read(context, buffer);
        }
        let mut start = ReadBuf::new(buffer.initialize_unfilled_to(MAX_READ_BYTES));
        let result = stream.poll_read(context, &mut start);
        let length = start.filled().len();
        buffer.advance(length);
        result
    }

    /// For a read or write that has to wait. It is ready only if the connection has to close.
    fn poll_expiry<T>(&mut self, context: &mut Context<'_>) -> Poll<io::Result<T>> {
        let mut activity = self.client.activity.lock();
        if activity.is_evicted {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        if !activity.waker.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
            activity.waker = Some(context.waker().clone());
        }
        // The timer is moved only when it fires, and not for each request.
        while self.idle_check.as_mut().poll(context).is_ready() {
            let now = Instant::now();
            let idle_since = if activity.requests > 0 { now } else { activity.last_progress };
            let deadline = idle_since + self.client.connections.idle_timeout;
            if deadline <= now {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.idle_check.as_mut().reset(deadline);
        }
        Poll::Pending
    }

    fn after_write(
        &mut self,
        result: Poll<io::Result<usize>>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        if result.is_pending() {
            return self.poll_expiry(context);
        }
        self.client.activity.lock().last_progress = Instant::now();
        result
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.poll_read_some(context, buffer) {
            Poll::Pending => self.poll_expiry(context),
            ready => ready,
        }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.after_write(result, context)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.after_write(result, context)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let connections = &self.client.connections;
        connections.open.lock().remove(&self.id);
        connections.closed.notify_waiters();
    }
}
