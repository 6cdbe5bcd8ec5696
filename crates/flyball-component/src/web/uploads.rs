//! The bodies of requests until a flow takes them.
//!
//! Apart from the start of each, they share a fixed amount of memory. One that finds none left moves to a temporary
//! file. So none waits for another, and a slow client holds only what it has sent.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::StreamExt;

use super::{Refusal, too_large};
use crate::services::Services;

/// So much of each body is not counted, so that small ones are never refused.
const FREE_BYTES: usize = 16 << 10;
const MEMORY_BYTES: usize = 16 << 20;
/// More memory, which is used only if no temporary file can be made, as in a read-only container.
const SPARE_BYTES: usize = 48 << 20;
const MIN_DISK_BYTES: usize = 1 << 30;

/// A client that sends its body more slowly is holding room for nothing.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The room for the bodies that a process is receiving.
pub struct Uploads {
    max_body_bytes: usize,
    free_memory: AtomicUsize,
    free_disk: AtomicUsize,
}

/// One body. Its room is given back when this is dropped.
pub struct Upload<'a> {
    store: Store,
    length: usize,
    memory: Share<'a>,
    disk: Share<'a>,
}

enum Store {
    /// A body that has come in one piece.
    Whole(Bytes),
    Memory(Vec<u8>),
    File(File),
}

/// Bytes that are taken from a count of free ones until this is dropped.
struct Share<'a> {
    free: &'a AtomicUsize,
    bytes: usize,
}

impl Uploads {
    /// Those of the process, whose bodies have at most `limits.request` bytes.
    pub fn of(services: &Services) -> Arc<Self> {
        let max_body_bytes = services.limits.request();
        services.shared.get_or_insert_with(|| Self {
            max_body_bytes,
            free_memory: MEMORY_BYTES.max(max_body_bytes).saturating_add(SPARE_BYTES).into(),
            free_disk: MIN_DISK_BYTES.max(max_body_bytes.saturating_mul(4)).into(),
        })
    }

    /// The limit for one body.
    pub fn max_body_bytes(&self) -> usize {
        self.max_body_bytes
    }

    /// All of a body, as it was sent.
    pub async fn receive(&self, body: Body) -> Result<Upload<'_>, Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let max_discarded = self.max_body_bytes.saturating_mul(4);
        if declared.is_some_and(|length| length > max_discarded) {
            return Err(too_large(self.max_body_bytes));
        }
        let mut chunks = body.into_data_stream();
        let receiving = async {
            let upload = self.collect(&mut chunks, declared).await;
            if upload.is_err() {
                // Many clients look at no answer until they have sent it all.
                discard(&mut chunks, max_discarded).await;
            }
            upload
        };
        let received = tokio::time::timeout(UPLOAD_TIMEOUT, receiving).await;
        received.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body has not come in time"))?
    }

    async fn collect(
        &self,
        chunks: &mut BodyDataStream,
        declared: Option<usize>,
    ) -> Result<Upload<'_>, Refusal> {
        let max_bytes = declared.unwrap_or(self.max_body_bytes);
        if max_bytes > self.max_body_bytes {
            return Err(too_large(self.max_body_bytes));
        }
        let mut upload = Upload {
            store: Store::Memory(Vec::new()),
            length: 0,
            memory: Share { free: &self.free_memory, bytes: 0 },
            disk: Share { free: &self.free_disk, bytes: 0 },
        };
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    "the body ends before its length, or its chunks are broken",
                )
            })?;
            upload.length += chunk.len();
            if upload.length > max_bytes {
                return Err(too_large(self.max_body_bytes));
            }
            if declared == Some(chunk.len()) && chunk.len() <= FREE_BYTES {
                upload.store = Store::Whole(chunk);
                break;
            }
            upload.append(&chunk, max_bytes)?;
        }
        Ok(upload)
    }
}

impl Upload<'_> {
    /// The body, which from now on is not counted.
    pub fn into_bytes(self) -> Result<Bytes, Refusal> {
        match self.store {
            Store::Whole(body) => Ok(body),
            Store::Memory(body) => Ok(body.into_boxed_slice().into()),
            Store::File(mut file) => {
                let mut body = Vec::with_capacity(self.length);
                file.rewind().and_then(|()| file.read_to_end(&mut body)).map_err(disk_error)?;
                Ok(body.into())
            }
        }
    }

    /// `length` includes `chunk` already. That is copied, since it keeps the whole buffer that it was read into.
    fn append(&mut self, chunk: &[u8], max_bytes: usize) -> Result<(), Refusal> {
        let capacity = self.length.next_power_of_two().min(max_bytes);
        self.make_room(capacity)?;
        match &mut self.store {
            Store::Memory(body) => {
                body.reserve_exact(capacity - body.len());
                body.extend_from_slice(chunk);
                Ok(())
            }
            Store::File(file) if self.disk.grow_to(self.length, 0) => {
                file.write_all(chunk).map_err(disk_error)
            }
            _ => {
                let detail = "too many large bodies are arriving at once; try again later";
                Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, detail))
            }
        }
    }

    /// Takes memory for `capacity` bytes, or else moves the body to a file.
    fn make_room(&mut self, capacity: usize) -> Result<(), Refusal> {
        let Store::Memory(body) = &self.store else { return Ok(()) };
        let counted = capacity.saturating_sub(FREE_BYTES);
        if self.memory.grow_to(counted, SPARE_BYTES) {
            return Ok(());
        }
        let mut file = match tempfile::tempfile() {
            Ok(file) => file,
            Err(_) if self.memory.grow_to(counted, 0) => return Ok(()),
            Err(error) => return Err(disk_error(error)),
        };
        file.write_all(body).map_err(disk_error)?;
        self.store = Store::File(file);
        self.memory.release();
        Ok(())
    }
}

impl Share<'_> {
    /// Gives false if that would leave fewer than `spare` free.
    fn grow_to(&mut self, bytes: usize, spare: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        let take = |free: usize| free.checked_sub(more).filter(|&left| left >= spare);
        if more > 0 && self.free.fetch_update(Relaxed, Relaxed, take).is_err() {
            return false;
        }
        self.bytes += more;
        true
    }

    fn release(&mut self) {
        if self.bytes > 0 {
            self.free.fetch_add(std::mem::take(&mut self.bytes), Relaxed);
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

async fn discard(chunks: &mut BodyDataStream, max_bytes: usize) {
    let mut length = 0;
    while length <= max_bytes
        && let Some(Ok(chunk)) = chunks.next().await
    {
        length += chunk.len();
    }
}

fn disk_error(error: io::Error) -> Refusal {
    let detail = format_args!(
        "memory is taken by other bodies, and a temporary file fails: {}; \
         try again later, or give the server a `TMPDIR` with room",
        error.kind()
    );
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, detail)
}
