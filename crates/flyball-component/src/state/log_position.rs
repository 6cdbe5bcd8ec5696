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
    /// No earlier run has been given this offset or a later one.
    pub first_new_offset: u64,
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
