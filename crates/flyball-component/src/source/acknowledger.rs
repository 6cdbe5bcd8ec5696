//! Passes acknowledgements on to a protocol once what they vouch for is on the disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use flyball_engine::Ack;

use crate::state::RunState;

/// No more is read while this many messages are done and wait for that.
const MAX_WAITING: usize = 256 << 10;

pub(super) struct Acknowledger {
    run: Arc<RunState>,
    waiting: AtomicUsize,
    /// How many messages the server lets go unacknowledged.
    window: AtomicUsize,
}

impl Acknowledger {
    pub fn new(run: Arc<RunState>) -> Arc<Self> {
        Arc::new(Self { run, waiting: 0.into(), window: MAX_WAITING.into() })
    }

    pub fn set_window(&self, messages: usize) {
        self.window.store(messages.min(MAX_WAITING), Relaxed);
    }

    pub fn is_full(&self) -> bool {
        self.waiting.load(Relaxed) >= MAX_WAITING
    }

    /// One for a batch, which settles all of `acks`.
    pub fn joined(self: &Arc<Self>, acks: Vec<Ack>) -> Ack {
        if !self.run.has_store() {
            return Ack::joined(acks);
        }
        let this = self.clone();
        Ack::new(move |is_done| {
            if is_done {
                this.settle(acks);
            }
        })
    }

    pub fn settle(self: &Arc<Self>, acks: Vec<Ack>) {
        let count = acks.len();
        let waiting = self.waiting.fetch_add(count, Relaxed) + count;
        let this = self.clone();
        self.run.when_durable(move || {
            this.waiting.fetch_sub(count, Relaxed);
            acks.into_iter().for_each(Ack::settle);
        });
        if self.run.rewinds() && waiting >= self.window.load(Relaxed).div_ceil(4) {
            self.run.request_checkpoint(Duration::ZERO);
        }
    }
}
