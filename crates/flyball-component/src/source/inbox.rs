//! The buffer between a subscription, which is async, and the thread that pulls from the source.
//!
//! A closed inbox is empty: what it held and what is pushed later is dropped, which tells the protocol that it is not done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::Task;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::acknowledger::Acknowledger;
use super::{Delivery, SourceError};
use crate::flow_info::FlowInfo;

/// How long a pull waits for a message before the source gives up its thread.
const PULL_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_DEMAND: usize = 16 * Inbox::MAX_MESSAGES;

/// The messages that have arrived and have not yet entered the flow.
pub struct Inbox {
    state: Mutex<State>,
    /// Tells a pull that there is a message or an error.
    arrived: Condvar,
    /// Tells the subscription that messages have left, or that the inbox is closed.
    changed: Notify,
    flow: Arc<FlowInfo>,
    pub(super) acknowledger: Arc<Acknowledger>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Delivery>,
    /// The size of the bodies in `queue`.
    bytes: usize,
    /// How many messages the flow could soon start on.
    demand: usize,
    /// Since when pulls have found nothing.
    starved_since: Option<Instant>,
    is_closed: bool,
    error: Option<SourceError>,
    /// Has the source pulled again, once it has given up its thread.
    waker: Option<Task>,
}

impl Inbox {
    /// The number of messages at which it is full, and the most in a batch.
    pub const MAX_MESSAGES: usize = 1024;
    /// The size of the bodies at which it is full.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Adds a message, even if the inbox is full.
    pub fn push(&self, delivery: Delivery) {
        let mut state = self.state.lock();
        if state.is_closed {
            return;
        }
        state.bytes += delivery.body.len();
        state.starved_since = None;
        state.queue.push_back(delivery);
        self.wake_source(state);
    }

    /// Whether the flow has stopped reading.
    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    /// Whether it holds [`Self::MAX_MESSAGES`] or [`Self::MAX_BYTES`].
    pub fn is_full(&self) -> bool {
        let state = self.state.lock();
        state.queue.len() >= Self::MAX_MESSAGES || state.bytes >= Self::MAX_BYTES
    }

    /// How many messages the flow could soon start on, which is at least 1. Fetching many more than this takes them from
    /// other processes that could.
    pub fn demand(&self) -> usize {
        self.state.lock().demand.clamp(1, MAX_DEMAND)
    }

    /// Whether the flow has had room for more for at least this long, and got nothing.
    pub fn has_starved_for(&self, time: Duration) -> bool {
        self.state.lock().starved_since.is_some_and(|since| since.elapsed() >= time)
    }

    /// Has the steps that hold messages release them, for a broker that sends no more until some are acknowledged.
    pub fn request_flush(&self) {
        self.flow.request_flush();
    }

    /// Says that the server sends no more while this many messages are not acknowledged.
    pub fn set_window(&self, messages: usize) {
        self.acknowledger.set_window(messages);
    }

    /// Waits until more should be fetched.
    pub async fn wait_until_low(&self) {
        self.wait_until(|state| {
            let low_mark = state.demand.min(Self::MAX_MESSAGES) / 2;
            state.queue.len() <= low_mark && state.bytes < Self::MAX_BYTES
        })
        .await;
    }

    /// Waits until it holds less than [`Self::MAX_BYTES`].
    pub async fn wait_for_memory(&self) {
        self.wait_until(|state| state.bytes < Self::MAX_BYTES).await;
    }

    /// Waits until the flow has stopped reading.
    pub async fn closed(&self) {
        self.wait_until(|state| state.is_closed).await;
    }

    async fn wait_until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            // Made before the check, so that no change is missed.
            let changed = self.changed.notified();
            if condition(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    fn wake_source(&self, mut state: MutexGuard<'_, State>) {
        self.arrived.notify_one();
        let waker = state.waker.take();
        drop(state);
        if let Some(wake) = waker {
            wake();
        }
    }
}

/// The source's side.
impl Inbox {
    pub(super) fn new(flow: Arc<FlowInfo>, acknowledger: Arc<Acknowledger>) -> Self {
        Self { state: Mutex::default(), arrived: Condvar::new(), changed: Notify::new(), flow, acknowledger }
    }

    pub(super) fn set_demand(&self, messages: usize) {
        self.state.lock().demand = messages;
    }

    /// Takes up to `limit` messages, and no more than the demand. It waits briefly if there are none.
    pub(super) fn take(&self, limit: usize, now: Instant) -> Result<Option<Vec<Delivery>>, SourceError> {
        let mut state = self.state.lock();
        if state.queue.is_empty() {
            state.starved_since.get_or_insert(now);
            self.arrived.wait_for(&mut state, PULL_TIMEOUT);
        }
        if state.queue.is_empty() {
            return state.error.take().map_or(Ok(None), Err);
        }
        let count = state.queue.len().min(state.demand.clamp(1, limit));
        let deliveries: Vec<_> = state.queue.drain(..count).collect();
        state.bytes -= deliveries.iter().map(|delivery| delivery.body.len()).sum::<usize>();
        drop(state);
        self.changed.notify_waiters();
        Ok(Some(deliveries))
    }

    /// Runs `waker` as soon as there is a message or an error to take.
    pub(super) fn wake_when_ready(&self, waker: Task) {
        let mut state = self.state.lock();
        state.waker = Some(waker);
        if !state.queue.is_empty() || state.error.is_some() {
            self.wake_source(state);
        }
    }

    /// The source gets `error` once it has taken all messages.
    pub(super) fn fail(&self, error: SourceError) {
        let mut state = self.state.lock();
        state.error = Some(error);
        self.wake_source(state);
    }

    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let unread = std::mem::take(&mut state.queue);
        // Dropping an acknowledgement runs the protocol's code, which must not find the lock taken.
        drop(state);
        drop(unread);
        self.changed.notify_waiters();
    }
}
