//! An open connection, which holds no buffer of its own.

use std::future::poll_fn;
use std::io::{self, ErrorKind::BrokenPipe, ErrorKind::ConnectionAborted, ErrorKind::ConnectionReset};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use http::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::unconstrained;

/// Most answers fit in this, and so take one read.
const FIRST_READ_BYTES: usize = 8 << 10;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Socket {
    pub stream: Box<dyn Stream>,
    /// Present if it leads to a proxy that forwards requests: the headers for that.
    pub proxy: Option<Box<HeaderMap>>,
    /// Whether a write has found that the server has closed it.
    pub is_broken: bool,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>, proxy: Option<HeaderMap>) -> Self {
        Self { stream, proxy: proxy.map(Box::new), is_broken: false }
    }

    /// Waits for bytes, and takes memory only once they are there. None come if the server has closed it.
    pub fn read_some(&mut self) -> impl Future<Output = io::Result<Bytes>> {
        poll_fn(|context| self.poll_read_some(context))
    }

    /// Whether the server has neither closed it nor sent anything unasked.
    pub fn is_silent(&mut self) -> bool {
        // Once a task has used up its turn, tokio makes every socket seem silent.
        unconstrained(self.read_some()).now_or_never().is_none()
    }

    /// Gives `skipped` once the server has closed it, so that an answer which came before that is still read.
    pub fn poll_write_with<T>(
        &mut self,
        skipped: T,
        write: impl FnOnce(Pin<&mut Box<dyn Stream>>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if !self.is_broken {
            match ready!(write(Pin::new(&mut self.stream))) {
                Err(error) if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset) => {
                    self.is_broken = true;
                }
                result => return Poll::Ready(result),
            }
        }
        Poll::Ready(Ok(skipped))
    }

    fn poll_read_some(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
        let mut room = [MaybeUninit::uninit(); FIRST_READ_BYTES];
        let mut buffer = ReadBuf::uninit(&mut room);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
        Poll::Ready(Ok(Bytes::copy_from_slice(buffer.filled())))
    }
}
