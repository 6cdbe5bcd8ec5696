//! What a step hears of the barriers that pass it.

/// Hears that a barrier has passed a step, after the step has saved its state and before it takes a later message.
/// It may run under the scheduler's lock, so it must be quick.
pub type BarrierListener = Box<dyn Fn(Passage) + Send + Sync>;

/// A barrier at one step.
#[derive(Clone, Copy, Debug)]
pub struct Passage {
    /// Barriers count from 1. The end of a job that has succeeded is [`Self::END`].
    pub barrier: u64,
    /// For a sink, the messages that it has written before the barrier.
    pub sent: u64,
}

impl Passage {
    /// The barrier behind all messages.
    pub const END: u64 = u64::MAX;
}
