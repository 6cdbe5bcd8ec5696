use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a sink that writes exactly once knows of the log in front of it.
///
/// The sink gets only messages that a checkpoint has, so each keeps its [offset](flyball_engine::Origin::offset) through
/// any crash. It has to store the offsets with what it writes, and skip those that it finds there.
#[derive(Default)]
pub struct LogPosition {
    /// Set before the flow starts, unless the run takes no checkpoints.
    pub identity: OnceLock<LogIdentity>,
    consumed: AtomicU64,
}

/// Tells one log, and one run's use of it, from all others.
pub struct LogIdentity {
    /// The same in all runs of the step with this state.
    pub writer: String,
    /// Another whenever the offsets start again.
    pub log: String,
    /// Higher than in all earlier runs, so that a process that has been replaced can be told.
    pub generation: u64,
    /// No earlier run that may have written has had this generation or a later one.
    pub first_new_generation: u64,
    /// Nor has one been given this offset or a later one.
    pub first_new_offset: u64,
    /// For the sink to call once it has found that its target has nothing new, and before its first write.
    ///
    /// Until then, later runs get the same two values. So a target that is ahead of a restored state is refused each time.
    pub begin_writing: Box<dyn Fn() -> Result<(), flyball_store::Error> + Send + Sync>,
}

impl LogPosition {
    /// No run will be given an offset below this again.
    pub fn consumed(&self) -> u64 {
        self.consumed.load(Relaxed)
    }

    /// For the log, once a checkpoint has that.
    pub fn set_consumed(&self, offset: u64) {
        self.consumed.store(offset, Relaxed);
    }
}
