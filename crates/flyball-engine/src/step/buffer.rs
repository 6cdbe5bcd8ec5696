//! The contract of a queue outside the process's memory, in front of a step.
//!
//! It cuts the graph in two: the steps before it end in a sink, and the step itself reads a source.

use std::ops::Range;
use std::sync::Arc;

use super::{BarrierListener, Encoder, Source, Writer};

/// Both ends of a buffer.
pub struct Buffer {
    /// Prints what `writer` takes.
    pub encoder: Box<dyn Encoder>,
    /// Takes the messages for the step.
    pub writer: Box<dyn Writer>,
    /// Hears of each barrier behind all that `writer` has taken.
    pub on_write_barrier: BarrierListener,
    /// Gives them again in order, each with an [offset](crate::Origin::offset). It ends after `writer` has finished.
    pub reader: Box<dyn Source>,
    /// Hears of each barrier behind all that has been [consumed](Backlog::consume).
    pub on_read_barrier: BarrierListener,
    /// What it holds.
    pub backlog: Arc<dyn Backlog>,
}

/// The messages in a buffer. The methods may run under the scheduler's lock, so they must be quick.
pub trait Backlog: Send + Sync {
    /// Says that the next checkpoint need not keep the messages at these offsets.
    fn consume(&self, offsets: Range<u64>);

    /// Whether the reader has given out all that has been written.
    fn is_empty(&self) -> bool;

    /// Whether the sources before it should wait. In a job with barriers the writer goes on for a while, since it would
    /// hold those up.
    fn is_full(&self) -> bool;

    /// The reader has ended, so the writer must not wait for room any more.
    fn end_reading(&self);

    /// What becomes of its messages when the job is told to stop.
    fn at_stop(&self) -> BufferStop;
}

/// What becomes of a buffer's messages when the job is told to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BufferStop {
    /// They stay for the next run.
    Keep,
    /// They go on, but stay for the next run if they take too long or the job takes no more checkpoints.
    TryToDrain,
    /// They go on, since nothing keeps them.
    Drain,
}
