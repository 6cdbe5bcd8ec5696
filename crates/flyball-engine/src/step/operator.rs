//! The contracts of steps that compute, and of the expressions that decide when a message may enter a step.
//!
//! They run on the threads of a pool, so none of them may block.

use std::sync::Arc;

use flyball_json::Projection;

use crate::error::{JobError, MessageError};
use crate::message::{Batch, Message, OperatorContext, Origin};

/// Computes results from each message alone, so that many threads can run it at once.
pub trait Transform: Send + Sync {
    /// Takes messages from `context` until it gives no more, and sends or fails each.
    fn apply(&self, context: &mut OperatorContext<'_>);

    /// The parts of a message that this reads or passes on, given what later steps need of its output.
    fn needs(&self, _downstream: &Projection) -> Projection {
        Projection::all()
    }
}

/// Remembers something from one message to the next. One thread at a time runs it, in the order of input.
pub trait StatefulOperator: Send {
    /// Takes messages from `context` until it gives no more. One that it holds needs a share of
    /// [`OperatorContext::ack`].
    fn process(&mut self, context: &mut OperatorContext<'_>) -> Result<(), JobError>;

    /// What it no longer holds. This is asked after it has taken messages, when it [is due](Self::is_due), and at
    /// the end.
    fn release(&mut self, is_end: bool) -> Result<Vec<Batch>, JobError>;

    /// Whether it has something to release although no message has come.
    fn is_due(&self) -> bool;

    /// Saves what it remembers, which is of all that came before a barrier and nothing else.
    fn checkpoint(&mut self);
}

/// Says which locks a message needs in a step.
pub trait LockNames: Send + Sync {
    /// It is called in the order of input, while no other message of the job can start, so it must be quick.
    fn names(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Arc<str>>, MessageError>;
}

/// Orders the messages in a pool's queue.
pub trait Prioritizer: Send + Sync {
    /// The highest goes first.
    fn priority(&self, message: &Message, origin: &dyn Origin) -> Result<f64, MessageError>;
}
