//! The contract of a step whose messages wait.
//!
//! A message that waits holds no thread, and is cancelled by dropping its future.

use std::pin::Pin;
use std::sync::Arc;

use flyball_json::Value;

use super::CallContext;
use crate::error::MessageError;
use crate::message::{Message, Origin};

/// The rest of an [`AsyncOperator`]'s work on one message. It is polled on the thread that owns the step's
/// port, holds no thread in between, and is cancelled by being dropped.
pub type CallFuture = Pin<Box<dyn Future<Output = Result<Vec<Value>, MessageError>> + Send>>;

/// A step whose messages wait for time or for the outside world.
pub trait AsyncOperator: Send + Sync {
    /// Starts on one message, without blocking. Nothing may happen outside before the first poll.
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError>;

    /// What its messages wait for.
    fn wait(&self) -> WaitKind {
        WaitKind::Time
    }

    /// Whether it may have a next input, and so needs a [`CallContext::repeat_state`].
    fn repeats(&self) -> bool {
        false
    }

    /// The step's next input, if one follows from `result`.
    fn next_input(&self, _result: &Message, _origin: &dyn Origin) -> Result<Option<Value>, MessageError> {
        Ok(None)
    }
}

/// What an [`AsyncOperator`] waits for, which decides what its `concurrency` is by default and what `auto` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    /// A time of its own, so that any number can overlap.
    Time,
    /// The message before it, as under a rate limit, so that there is no use in overlapping.
    Sequential,
    /// Something outside, whose best concurrency has to be found.
    Call {
        /// Whether the order of calls may matter.
        has_effects: bool,
        /// The highest concurrency that tuning may try.
        max_concurrency: usize,
    },
    /// The steps inside it.
    Steps {
        /// Whether the order of messages may matter.
        has_effects: bool,
        /// Whether it runs them many times for one message, on a pool under any model.
        uses_pool: bool,
        /// Whether it searches for the best number of such runs at once, and so may overload a service.
        is_tuned: bool,
    },
}

impl WaitKind {
    /// Whether the order of messages may matter to the outside world.
    pub fn has_effects(self) -> bool {
        matches!(self, Self::Call { has_effects: true, .. } | Self::Steps { has_effects: true, .. })
    }
}
