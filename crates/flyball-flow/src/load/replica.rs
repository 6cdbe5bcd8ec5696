//! The sources of a job that has replicas.
//!
//! Brokers and listeners spread their messages over the replicas. Any other source would give each replica the same ones,
//! so only the first reads it.

use std::time::{Duration, Instant};

use flyball_engine::{JobError, Pull, Source, SourceProjection, Work};

use super::step::UnwiredStep;

const STANDBY_POLL: Duration = Duration::from_secs(60);

/// What matters about a flow when it runs on several servers.
#[derive(Clone, Copy)]
pub struct ReplicaFacts {
    /// Whether it has a source that all replicas read.
    pub has_shared_source: bool,
    /// Whether it has one that only the first reads.
    pub has_exclusive_source: bool,
    /// Whether it writes files or buffers.
    pub writes_to_disk: bool,
}

/// Stands for a source that the first replica reads.
struct Standby;

impl ReplicaFacts {
    pub(super) fn of(steps: &[UnwiredStep], writes_to_disk: bool) -> Self {
        let has_source = |is_shared: bool| {
            steps.iter().any(|unwired| matches!(&unwired.step.work, Work::Source(source) if source.is_shared() == is_shared))
        };
        Self { has_shared_source: has_source(true), has_exclusive_source: has_source(false), writes_to_disk }
    }
}

/// For any replica but the first.
pub(super) fn idle_exclusive_sources(steps: &mut [UnwiredStep]) {
    for unwired in steps {
        if let Work::Source(source) = &mut unwired.step.work
            && !source.is_shared()
        {
            *source = Box::new(Standby);
        }
    }
}

impl Source for Standby {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        Ok(Pull::Later(now + STANDBY_POLL))
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}
