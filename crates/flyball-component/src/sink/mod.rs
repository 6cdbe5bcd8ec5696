//! Sinks that write in batches. Batching, retries, timeouts, waiting out an outage, and the size and the number of
//! batches in flight are done here, once for all of them.
//!
//! A message is passed on, and acknowledged to its source, only when its sink has said that it is written. An item that
//! has been reported as written is never given to the sink again.

mod batch_tuner;
mod block_on;
mod delivery;
mod outage;
mod writer;

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_engine::{Message, MessageError, Origin, Work};
use flyball_json::Value;

use crate::built::Built;
use crate::component::BuildContext;
pub use batch_tuner::{BatchTuner, Resize};
pub use block_on::block_on;
pub use outage::{ConnectionError, Outage, OutageError};
use writer::{Sinks, Writer};

/// A sink that writes many messages at a time. All that gathers during one write goes into the next.
///
/// It needs no loop and no timer: it makes one attempt, and says what became of each item.
pub trait BatchSink: Send + Sync + 'static {
    /// A message, ready to be written. It is cloned only when a part of a batch is sent again.
    type Item: Clone + Send + Sync + 'static;

    /// Makes the item for a message, once. An error fails that message alone.
    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Self::Item, MessageError>;

    /// Does the part of a write that needs no connection, and leaves it with [`Items::derived`]. It may be called while
    /// the batch before is being written, or not at all.
    fn prepare(&self, _items: &Items<Self::Item>) {}

    /// Writes at least one item, connecting first if need be, and gives one outcome for each, in order. Missing
    /// outcomes count as [unconfirmed](Outcome::Unconfirmed).
    ///
    /// The future runs on the step's own thread, with tokio's sockets and timers at hand, and is dropped at a
    /// timeout. Calls overlap only if [`SinkOptions::max_in_flight`] allows that.
    fn write(&self, items: &Items<Self::Item>) -> impl Future<Output = Result<Vec<Outcome>, SinkError>>;

    /// Drops the connection, because a write has timed out or has not been confirmed.
    fn reset(&self) {}
}

/// The items of one write, as a slice. A clone is cheap, and can be sent to another thread.
pub struct Items<T> {
    list: Arc<Vec<T>>,
    derived: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// What has become of one item.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It is written, and its message is passed on.
    Written,
    /// It is written, and this is passed on in place of its message.
    WrittenWith(Value),
    /// The target will never take it. Its message fails, whatever the step's `retry` says.
    Rejected(MessageError),
    /// It is not written. Its message fails unless the step's `retry` has it written again.
    Failed(MessageError),
    /// It may or may not be written, for this cause. It is sent again after a pause, for as long as it takes.
    Unconfirmed(String),
}

/// Why a write has no outcomes.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SinkError {
    /// All items have [failed](Outcome::Failed) with this. `retry.when` sees the message of the first.
    #[error("{0}")]
    Failed(MessageError),
    /// The target cannot be reached now, for this cause. All items are [unconfirmed](Outcome::Unconfirmed).
    #[error("{0}")]
    Unavailable(String),
    /// The target cannot be used at all, as after a wrong login. The run ends, naming the target and the step.
    #[error("{0}")]
    Unusable(String),
    /// The run ends with exactly this text.
    #[error("{0}")]
    Fatal(String),
}

/// How a sink is to be run.
#[derive(Clone, Debug)]
pub struct SinkOptions {
    /// What it writes to, for the log and for errors. This must hold no credentials.
    pub target: String,
    /// The most items in one write. Default: no limit.
    pub max_batch_messages: usize,
    /// Whether writes have fewer items if that is quicker, or keeps them within the step's `timeout`. Default: true.
    pub tunes_batch_size: bool,
    /// How many bytes of messages may gather during a write, if that is more than other steps get.
    pub max_batch_bytes: usize,
    /// The most writes at once, if the step's `concurrency` asks for more than one. They may then reach the target in
    /// any order. Default: 1.
    pub max_in_flight: usize,
    /// Whether a step with no `concurrency` counts as having `auto`. Default: false.
    pub overlaps_by_default: bool,
    /// A write that takes longer counts as [unavailable](SinkError::Unavailable). Default: no limit.
    pub silence_timeout: Option<Duration>,
    /// Whether `write` blocks its thread and uses nothing of tokio. No network threads are started for such a sink.
    /// It cannot be interrupted, so its step cannot have `retry` or `timeout`.
    pub is_blocking: bool,
}

/// The step that writes to `sink`.
pub fn build<S: BatchSink>(sink: S, options: SinkOptions, context: &BuildContext<'_>) -> Built {
    build_step(Sinks::One(Arc::new(sink)), options, context)
}

/// A step whose messages choose their sink, such as one for each table. Those for which `route` gives the same `Arc`
/// are written together, in their order.
pub fn build_routed<S: BatchSink>(
    route: impl Fn(&Message, &dyn Origin) -> Result<Arc<S>, MessageError> + Send + Sync + 'static,
    options: SinkOptions,
    context: &BuildContext<'_>,
) -> Built {
    build_step(Sinks::Routed(Box::new(route)), options, context)
}

fn build_step<S: BatchSink>(sinks: Sinks<S>, options: SinkOptions, context: &BuildContext<'_>) -> Built {
    let applies_retry = !options.is_blocking;
    let mut built = Built::new(Work::BatchSink(Box::new(Writer::new(sinks, options, context))));
    built.capabilities.applies_retry = applies_retry;
    built
}

impl SinkOptions {
    /// The defaults, for a sink that writes to `target`.
    pub fn new(target: impl ToString) -> Self {
        Self {
            target: target.to_string(),
            max_batch_messages: usize::MAX,
            tunes_batch_size: true,
            max_batch_bytes: 0,
            max_in_flight: 1,
            overlaps_by_default: false,
            silence_timeout: None,
            is_blocking: false,
        }
    }
}

impl<T> Items<T> {
    /// The list itself, with no copy.
    pub fn shared(&self) -> Arc<Vec<T>> {
        self.list.clone()
    }

    /// What `derive` makes of the items. It is made once, so all calls must ask for the same type.
    pub fn derived<D: Any + Send + Sync>(&self, derive: impl FnOnce() -> D) -> &D {
        self.derived.get_or_init(|| Arc::new(derive())).downcast_ref().expect("a sink derives one type")
    }
}

impl<T> Clone for Items<T> {
    fn clone(&self) -> Self {
        Self { list: self.shared(), derived: self.derived.clone() }
    }
}

impl<T> Deref for Items<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.list
    }
}

impl<T> From<Vec<T>> for Items<T> {
    fn from(items: Vec<T>) -> Self {
        Self { list: Arc::new(items), derived: OnceLock::new() }
    }
}

impl From<MessageError> for SinkError {
    fn from(error: MessageError) -> Self {
        Self::Failed(error)
    }
}

impl From<ConnectionError> for SinkError {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::Transient(cause) => Self::Unavailable(cause),
            ConnectionError::Permanent(cause) => Self::Unusable(cause),
        }
    }
}
