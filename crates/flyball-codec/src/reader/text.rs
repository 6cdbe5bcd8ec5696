//! The text of a chunk. One that fills most of a read buffer takes that buffer, and gives it back when it is dropped.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// About as many chunks are dropped while the reader waits for a core.
const MAX_SPARE_BUFFERS: usize = 16;

/// Read buffers that are free again.
#[derive(Default)]
pub(super) struct SpareBuffers(Arc<Mutex<Vec<Vec<u8>>>>);

pub(super) struct ChunkText {
    /// It is never changed.
    buffer: Vec<u8>,
    range: Range<usize>,
    /// One check of the whole is much quicker than one for each record, and nearly always passes.
    is_utf8: bool,
    spares: Weak<Mutex<Vec<Vec<u8>>>>,
}

impl SpareBuffers {
    /// An empty one if there is none.
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().pop().unwrap_or_default()
    }
}

impl ChunkText {
    pub fn copied(bytes: &[u8]) -> Self {
        Self::new(bytes.into(), 0..bytes.len(), Weak::new())
    }

    /// The text in this `range` of a read buffer, which then goes to `spares`.
    pub fn borrowed(buffer: Vec<u8>, range: Range<usize>, spares: &SpareBuffers) -> Self {
        Self::new(buffer, range, Arc::downgrade(&spares.0))
    }

    fn new(buffer: Vec<u8>, range: Range<usize>, spares: Weak<Mutex<Vec<Vec<u8>>>>) -> Self {
        let is_utf8 = simdutf8::basic::from_utf8(&buffer[range.clone()]).is_ok();
        Self { buffer, range, is_utf8, spares }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// All of it, if that is valid UTF-8.
    #[inline]
    #[expect(
        unsafe_code,
        reason = "a `String` cannot be made of a buffer without a slow check; see the benchmarks"
    )]
    pub fn as_str(&self) -> Option<&str> {
        // SAFETY: these bytes were checked in `new`, and have not changed since.
        self.is_utf8.then(|| unsafe { str::from_utf8_unchecked(self.as_bytes()) })
    }

    pub fn weight(&self) -> usize {
        self.buffer.capacity()
    }
}

impl Drop for ChunkText {
    fn drop(&mut self) {
        let Some(spares) = self.spares.upgrade() else { return };
        let mut spares = spares.lock();
        if spares.len() < MAX_SPARE_BUFFERS {
            spares.push(std::mem::take(&mut self.buffer));
        }
    }
}
