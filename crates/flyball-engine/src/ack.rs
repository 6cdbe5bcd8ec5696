use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// A share in the duty to finish one source batch.
///
/// Whatever is derived from the batch holds a share. The source hears the verdict when the last
/// share is gone. A share that is dropped unsettled means failure, so no path can lose a message
/// and still acknowledge it.
#[must_use = "an acknowledgement that is dropped unsettled means failure"]
pub struct Ack(Option<Arc<Verdict>>);

type Listener = Box<dyn FnOnce(bool) + Send>;

struct Verdict {
    failed: AtomicBool,
    listener: Mutex<Option<Listener>>,
}

impl Ack {
    /// `listener` hears true once everything is written, filtered out or dead-lettered, and false if
    /// anything was abandoned. It runs on any thread and must be quick.
    pub fn new(listener: impl FnOnce(bool) + Send + 'static) -> Self {
        let listener: Listener = Box::new(listener);
        Self(Some(Arc::new(Verdict { failed: AtomicBool::new(false), listener: Mutex::new(Some(listener)) })))
    }

    /// For messages whose source is answered for by another batch.
    pub(crate) fn none() -> Self {
        Self(None)
    }

    /// One that settles all of `others` when it is itself.
    pub fn joined(others: Vec<Self>) -> Self {
        Self::new(move |is_done| others.into_iter().filter(|_| is_done).for_each(Self::settle))
    }

    /// Whether both are shares in one batch.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Another share, which has to be settled too.
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    /// Says that this share's part is done.
    pub fn settle(mut self) {
        self.0 = None;
    }
}

impl Drop for Ack {
    fn drop(&mut self) {
        if let Some(verdict) = &self.0 {
            // Releasing the `Arc` publishes this to whoever drops it last.
            verdict.failed.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Verdict {
    fn drop(&mut self) {
        if let Some(listener) = self.listener.get_mut().take() {
            listener(!*self.failed.get_mut());
        }
    }
}
