//! An open connection, which holds no buffer of its own.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use http::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Most answers fit in this, and so take one read.
const FIRST_READ_BYTES: usize = 8 << 10;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Socket {
    pub stream: Box<dyn Stream>,
    /// Present if it leads to a proxy that forwards requests: the headers for that.
    pub proxy: Option<Box<HeaderMap>>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>, proxy: Option<HeaderMap>) -> Self {
        Self { stream, proxy: proxy.map(Box::new) }
    }

    /// Waits for bytes, and takes memory only once they are there. None come if the server has closed it.
    pub fn read_some(&mut self) -> impl Future<Output = io::Result<Bytes>> {
        poll_fn(|context| self.poll_read_some(context))
    }

    /// Whether the server has neither closed it nor sent anything unasked.
    pub fn is_silent(&mut self) -> bool {
        self.poll_read_some(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    fn poll_read_some(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
        let mut room = [MaybeUninit::uninit(); FIRST_READ_BYTES];
        let mut buffer = ReadBuf::uninit(&mut room);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
        Poll::Ready(Ok(Bytes::copy_from_slice(buffer.filled())))
    }
}
