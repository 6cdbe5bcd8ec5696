//! The sources of a job that has replicas.
//!
//! Brokers and listeners spread their messages over the replicas. Any other source would give each replica the same ones,
//! so only the first reads it, and only while no other server can have taken its place.

use std::time::{Duration, Instant};

use flyball_engine::{JobError, Pull, Source, SourceProjection, Work};
use flyball_store::Fence;

const FENCE_POLL: Duration = Duration::from_millis(100);
const STANDBY_POLL: Duration = Duration::from_secs(60);

/// Stands for a source that the first replica reads.
struct Standby;

struct FencedSource {
    source: Box<dyn Source>,
    fence: Fence,
}

/// What `work` is in the replica `number`.
pub(super) fn adapt(work: &mut Work, number: usize, fence: &Fence) {
    let Work::Source(source) = work else { return };
    if source.is_shared() {
        return;
    }
    let original = std::mem::replace(source, Box::new(Standby));
    if number == 1 {
        *source = Box::new(FencedSource { source: original, fence: fence.clone() });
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

impl Source for FencedSource {
    fn pull(&mut self, projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        if self.fence.is_valid() {
            self.source.pull(projection, now)
        } else {
            Ok(Pull::Later(now + FENCE_POLL))
        }
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.source.expect_at_most(messages);
    }

    fn admitted(&mut self) {
        self.source.admitted();
    }

    fn has_saved_position(&self) -> bool {
        self.source.has_saved_position()
    }

    fn is_repeatable(&self) -> bool {
        self.source.is_repeatable()
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.source.commit()
    }
}
