//! The contract of a source.

use std::time::Instant;

use flyball_json::Projection;

use crate::error::JobError;
use crate::executor::Task;
use crate::message::Batch;

/// Brings messages in. It has an I/O thread to itself, so it may block.
pub trait Source: Send {
    /// Called whenever there is room for more. `projection` is the same every time.
    fn pull(&mut self, projection: &SourceProjection, now: Instant) -> Result<Pull, JobError>;

    /// Whether other processes take from the same supply. It is then asked only for what the job can soon start on.
    fn is_shared(&self) -> bool {
        false
    }

    /// How many messages the next pull should bring at most, which is at least 1.
    fn expect_at_most(&mut self, _messages: usize) {}

    /// The batch of the last pull has entered the job, and so is a part of the next checkpoint.
    fn admitted(&mut self) {}

    /// Whether it has saved its position behind that batch. If not, no barrier passes until it has, which it must by the
    /// time that a pull brings no batch.
    fn has_saved_position(&self) -> bool {
        true
    }

    /// Whether a message that is dropped can be had again, as from a file but not from a pipe.
    fn is_repeatable(&self) -> bool {
        false
    }

    /// Called once the whole job has succeeded and its writers have committed.
    fn commit(&mut self) -> Result<(), JobError> {
        Ok(())
    }

    /// For a [shared](Self::is_shared) source: called last, however the job has ended, when no more of its messages will be acknowledged.
    fn close(&mut self) {}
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

/// The parts of a source's messages that the steps after it look at.
#[derive(Clone, Debug)]
pub struct SourceProjection {
    /// For a source that offers [`Origin::json`](crate::Origin::json).
    pub with_json: Projection,
    /// For any other.
    pub without_json: Projection,
}
