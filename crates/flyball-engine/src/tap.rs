//! Samples of what a step sends.
//!
//! A step takes only the samples that a reader has asked for, so a slow reader costs it nothing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use flyball_json::Value;
use parking_lot::Mutex;

/// The most samples that a tap takes in one burst.
const MAX_SAMPLES: usize = 200;
/// A tap takes no more once its unread samples weigh this much.
const MAX_BYTES: usize = 4 << 20;

/// Listens to one step until it is dropped.
pub struct Tap {
    taps: Arc<Taps>,
    buffer: Arc<Mutex<SampleBuffer>>,
}

#[derive(Default)]
struct SampleBuffer {
    samples: Vec<Value>,
    bytes: usize,
    wanted: usize,
}

/// The taps on one step.
#[derive(Default)]
pub(crate) struct Taps {
    want_samples: AtomicBool,
    buffers: Mutex<Vec<Weak<Mutex<SampleBuffer>>>>,
}

impl Tap {
    pub(crate) fn open(taps: Arc<Taps>) -> Self {
        let tap = Self { taps, buffer: Arc::default() };
        let mut buffers = tap.taps.buffers.lock();
        buffers.retain(|buffer| buffer.strong_count() > 0);
        buffers.push(Arc::downgrade(&tap.buffer));
        drop(buffers);
        tap.take(MAX_SAMPLES);
        tap
    }

    /// The samples since the last call. The step may then give `more`, besides those that it has not used up.
    pub fn take(&self, more: usize) -> Vec<Value> {
        // Keeps an offer in progress from clearing the flag after it is set here.
        let _buffers = self.taps.buffers.lock();
        let mut buffer = self.buffer.lock();
        buffer.wanted = (buffer.wanted + more).min(MAX_SAMPLES);
        buffer.bytes = 0;
        self.taps.want_samples.store(true, Relaxed);
        std::mem::take(&mut buffer.samples)
    }
}

impl Taps {
    #[inline]
    pub fn want_samples(&self) -> bool {
        self.want_samples.load(Relaxed)
    }

    /// Gives `sample` to each tap that has room, and says whether any wants more.
    #[cold]
    pub fn offer(&self, sample: &Value) -> bool {
        let buffers = self.buffers.lock();
        let mut want_more = false;
        for buffer in buffers.iter().filter_map(Weak::upgrade) {
            let mut buffer = buffer.lock();
            if buffer.has_room() {
                buffer.wanted -= 1;
                buffer.bytes += sample.weight(MAX_BYTES);
                buffer.samples.push(sample.clone());
            }
            want_more |= buffer.has_room();
        }
        self.want_samples.store(want_more, Relaxed);
        want_more
    }
}

impl SampleBuffer {
    fn has_room(&self) -> bool {
        self.wanted > 0 && self.bytes < MAX_BYTES
    }
}
