//! Acknowledgements, which tell a source what became of a batch.
//!
//! A share that is dropped unsettled means failure, so no path can lose a message and still acknowledge it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// A share in the acknowledgement of one source batch.
///
/// Whatever is derived from the batch holds a share. The source hears the result when the last share is gone.
#[must_use = "an acknowledgement that is dropped unsettled means failure"]
pub struct Ack(Option<Arc<AckState>>);

type Listener = Box<dyn FnOnce(bool) + Send>;

struct AckState {
    has_failed: AtomicBool,
    listener: Mutex<Option<Listener>>,
}

impl Ack {
    /// `listener` hears true once everything is written, filtered out or dead-lettered, and false if
    /// anything was abandoned. It runs on any thread and must be quick.
    pub fn new(listener: impl FnOnce(bool) + Send + 'static) -> Self {
        let listener: Listener = Box::new(listener);
        let state = AckState { has_failed: AtomicBool::new(false), listener: Mutex::new(Some(listener)) };
        Self(Some(Arc::new(state)))
    }

    /// For messages that are acknowledged through another batch.
    pub(crate) fn none() -> Self {
        Self(None)
    }

    /// One that settles all of `others` when it is settled itself.
    pub fn joined(others: Vec<Self>) -> Self {
        Self::new(move |is_done| {
            if is_done {
                others.into_iter().for_each(Self::settle);
            }
        })
    }

    /// Whether both are shares in one batch.
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Another share, which has to be settled too.
    #[inline]
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    /// Says that this share's part is done.
    #[inline]
    pub fn settle(mut self) {
        self.0 = None;
    }
}

impl Drop for Ack {
    #[inline]
    fn drop(&mut self) {
        if let Some(state) = &self.0 {
            // Releasing the `Arc` publishes this to whoever drops it last.
            state.has_failed.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for AckState {
    fn drop(&mut self) {
        if let Some(listener) = self.listener.get_mut().take() {
            listener(!*self.has_failed.get_mut());
        }
    }
}
