//! The contracts of sinks.
//!
//! A message is acknowledged and passed on only once it has been written.

use flyball_json::{Projection, Value};

use super::WriteContext;
use crate::error::{JobError, MessageError};
use crate::message::{Message, Origin};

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

    /// Called before the messages written so far are acknowledged and passed on.
    fn flush(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// Saves how far it has written, which is all that came before a barrier and nothing else.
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

/// Takes messages out a batch at a time, in order. It has I/O threads to itself, so it may block.
pub trait BatchWriter: Send + Sync {
    /// Writes all the messages that gathered during the last call, which are at least one. They are acknowledged
    /// when it returns. With a backlog, the next call begins meanwhile, and has to
    /// [wait for its turn](WriteContext::wait_for_turn).
    ///
    /// One outcome per message, in order: `Ok(None)` passes it on, `Ok(Some(value))` passes `value` on instead, and
    /// `Err` fails it alone.
    fn write_batch(
        &self,
        batch: &[(&Message, &dyn Origin)],
        context: &WriteContext<'_>,
    ) -> Result<Vec<Result<Option<Value>, MessageError>>, JobError>;

    /// How many bytes of messages may gather for its next batch, if that is more than usual.
    fn max_batch_bytes(&self) -> usize {
        0
    }

    /// How many writes it can have in flight at once. Its [limit](WriteContext::limit) is never higher.
    fn max_in_flight(&self) -> usize {
        1
    }

    /// Whether its limit is tuned even if the step has no `concurrency`.
    fn overlaps_by_default(&self) -> bool {
        false
    }
}

/// Why a [`Writer`] did not write a message.
pub enum WriteError {
    /// This message cannot be written, but others can.
    Message(MessageError),
    /// Nothing more can be written.
    Job(JobError),
}

impl From<MessageError> for WriteError {
    fn from(error: MessageError) -> Self {
        Self::Message(error)
    }
}

impl From<JobError> for WriteError {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}
