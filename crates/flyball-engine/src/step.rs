//! The contracts between the engine and the five kinds of step.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use flyball_json::{Projection, Value};

use crate::{
    Batch, CallContext, InFlightLimit, JobError, Message, MessageError, OperatorContext, Origin,
    SourceProjection, Task,
};

/// Brings messages in. It has an I/O thread to itself, so it may block.
pub trait Source: Send {
    /// Called whenever there is room for more. `demand` is the same every time.
    fn pull(&mut self, demand: &SourceProjection, now: Instant) -> Result<Pull, JobError>;

    /// Whether other processes take from the same supply. It is then asked only for what the job can soon start on.
    fn is_shared(&self) -> bool {
        false
    }

    /// How many messages the next pull should bring at most, which is at least 1.
    fn expect_at_most(&mut self, _messages: usize) {}

    /// The batch of the last pull has entered the job, and so is a part of the next checkpoint.
    fn admitted(&mut self) {}

    /// Whether a message that is dropped can be had again, as from a file but not from a pipe.
    fn is_repeatable(&self) -> bool {
        false
    }

    /// Called once the whole job has succeeded and its writers have committed.
    fn commit(&mut self) -> Result<(), JobError> {
        Ok(())
    }
}

/// What a [`Source`] has to offer.
pub enum Pull {
    /// More messages.
    Batch(Batch),
    /// Nothing before this time.
    Later(Instant),
    /// Nothing until the task that this is given has been run. The source holds no thread meanwhile.
    Asleep(Box<dyn FnOnce(Task) + Send>),
    /// Nothing, unless the job's own work leads to more. Once that is all that any source says, and nothing is in
    /// progress, they all end. The source is asked again at once, so it should wait a little before it repeats this.
    Idle,
    /// Nothing ever again.
    End,
}

/// Computes results from each message alone, so that many threads can run it at once.
pub trait Transform: Send + Sync {
    /// Takes messages from `turn` until it gives no more, and sends or fails each.
    fn apply(&self, turn: &mut OperatorContext<'_>);

    /// The parts of a message that this reads or passes on, given what later steps need of its output.
    fn needs(&self, _downstream: &Projection) -> Projection {
        Projection::all()
    }
}

/// Remembers something from one message to the next. One thread at a time runs it, in the order of input.
pub trait StatefulOperator: Send {
    /// Takes messages from `turn` until it gives no more. One that it holds needs a share of [`OperatorContext::ack`].
    fn take(&mut self, turn: &mut OperatorContext<'_>) -> Result<(), JobError>;

    /// What it no longer holds. This is asked after each turn, when it [is due](Self::is_due), and at the end.
    fn release(&mut self, is_end: bool) -> Result<Vec<Batch>, JobError>;

    /// Whether it has something to release although no message has come.
    fn is_due(&self) -> bool;

    /// Saves what it remembers. Nothing is in progress meanwhile.
    fn checkpoint(&mut self);
}

/// The rest of a [`AsyncOperator`]'s work on one message. It is polled on the thread that owns the step's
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

    /// The step's next input, if one follows from `result`.
    fn next_input(&self, _result: &Message, _origin: &dyn Origin) -> Result<Option<Value>, MessageError> {
        Ok(None)
    }
}

/// What a [`AsyncOperator`] waits for, which decides what its `concurrency` is by default and what `auto` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    /// A time of its own, so that any number can overlap.
    Time,
    /// Its turn, so that there is no use in overlapping.
    Turn,
    /// Something outside, whose best level has to be found.
    Call {
        /// Whether the order of calls may matter.
        has_effects: bool,
        /// The most that tuning may try.
        most: usize,
    },
    /// The steps inside it.
    Steps {
        /// Whether the order of messages may matter.
        has_effects: bool,
        /// Whether it runs them many times for one message, on a pool under any model.
        spreads: bool,
    },
}

impl WaitKind {
    /// Whether the order of messages may matter to the outside world.
    pub fn has_effects(self) -> bool {
        matches!(self, Self::Call { has_effects: true, .. } | Self::Steps { has_effects: true, .. })
    }
}

/// Says which locks a message needs in a step.
pub trait LockNames: Send + Sync {
    /// It is called in the order of input, while no other message of the job can start, so it must be quick.
    fn names(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Arc<str>>, MessageError>;
}

/// Orders the messages in a pool's queue.
pub trait Rank: Send + Sync {
    /// The highest goes first.
    fn priority(&self, message: &Message, origin: &dyn Origin) -> Result<f64, MessageError>;
}

/// The part of writing that can use many threads.
pub trait Encoder: Send + Sync {
    /// Appends the bytes for `message` to `out`, or returns false to leave the message to
    /// [`Writer::write`]. Only the writer fails messages, which keeps failures in order.
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool;

    /// The parts of a message that this and its writer read.
    fn needs(&self) -> Projection {
        Projection::all()
    }

    /// Whether this copies [`Message::json`] where there is any, and so needs nothing of such messages.
    fn copies_json(&self) -> bool {
        false
    }
}

/// Takes messages out, in order. It has an I/O thread to itself, so it may block.
pub trait Writer: Send {
    /// Writes what the step's [`Encoder`] made of one or more messages.
    fn write_encoded(&mut self, _bytes: &[u8]) -> Result<(), JobError> {
        unreachable!("a writer with an encoder takes its bytes")
    }

    /// Encodes and writes one message.
    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError>;

    /// Sees all the messages that [`Self::write`] is about to be called for, in that order. A writer for which a
    /// batch is cheaper can write them here, and then only give each one's verdict.
    fn preview(
        &mut self,
        _messages: &mut dyn Iterator<Item = (&Message, &dyn Origin)>,
    ) -> Result<(), JobError> {
        Ok(())
    }

    /// What is passed on in place of the message that [`Self::write`] has just written.
    fn result(&mut self) -> Option<Value> {
        None
    }

    /// How many bytes of messages may gather for its next batch, if that is more than usual.
    fn appetite(&self) -> usize {
        0
    }

    /// Called before the messages written so far are acknowledged and passed on.
    fn flush(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// Saves how far it has written. Nothing is in progress meanwhile.
    fn checkpoint(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// Called after the last message.
    fn finish(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// Called once the whole job has succeeded, for the part of publishing that is likely to fail if any is.
    fn prepare(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// Called once every writer has prepared, to publish what was held back. Otherwise the writer is just dropped.
    fn commit(&mut self) -> Result<(), JobError> {
        Ok(())
    }
}

/// Takes messages out a batch at a time, in order. It has an I/O thread to itself, so it may block.
pub trait BatchWriter: Send {
    /// Writes all the messages that gathered during the last call, which are at least one. They are acknowledged
    /// when it returns.
    ///
    /// One outcome per message, in order: `Ok(None)` passes it on, `Ok(Some(value))` passes `value` on instead, and
    /// `Err` fails it alone.
    fn write_batch(
        &mut self,
        batch: &[(&Message, &dyn Origin)],
        limit: &InFlightLimit,
    ) -> Result<Vec<Result<Option<Value>, MessageError>>, JobError>;

    /// How many bytes of messages may gather for its next batch, if that is more than usual.
    fn max_batch_bytes(&self) -> usize {
        0
    }

    /// How many writes it can have in flight at once. Its [`InFlightLimit`] is never higher.
    fn max_in_flight(&self) -> usize {
        1
    }
}

/// Why a [`Writer`] did not write a message.
pub enum WriteError {
    /// This message cannot be written, but others can.
    Message(MessageError),
    /// Nothing more can be written.
    Halt(JobError),
}

impl From<MessageError> for WriteError {
    fn from(failure: MessageError) -> Self {
        Self::Message(failure)
    }
}

impl From<JobError> for WriteError {
    fn from(halt: JobError) -> Self {
        Self::Halt(halt)
    }
}
