//! The intake: how many messages sources may bring in.
//!
//! For a checkpoint, the intake closes after an allowance of messages, and the job drains. Nothing is then under
//! way, so the sources' positions, the operators' state and the writers' output agree.

use std::time::{Duration, Instant};

use super::Scheduler;
use super::load::Stopwatch;
use crate::stage::{Stage, StageId};

/// A shared source may always bring this many more than the steps' concurrency limits.
const SHARED_SOURCE_PREFETCH: usize = 4;

/// The time from one checkpoint to the next.
pub struct Epoch {
    /// The messages that sources have brought.
    pub admitted: usize,
    /// How long the job was short of work because it had to drain.
    pub slack: Duration,
}

pub(crate) struct Intake {
    /// `usize::MAX` stands for no limit.
    allowance: usize,
    remaining: usize,
    /// Nothing starts while a checkpoint is taken.
    pub is_frozen: bool,
    admitted: usize,
    /// How long it has been closed while the job could have used more.
    slack: Stopwatch,
}

impl Intake {
    /// The intake of a new epoch.
    pub fn open(allowance: usize) -> Self {
        Self { allowance, remaining: allowance, is_frozen: false, admitted: 0, slack: Stopwatch::default() }
    }

    /// Goes on with the same epoch.
    pub fn reopen(&mut self, allowance: usize) {
        *self = Self { admitted: self.admitted, ..Self::open(allowance) };
    }

    pub fn epoch(&self) -> Epoch {
        Epoch { admitted: self.admitted, slack: self.slack.total }
    }

    pub fn close(&mut self) {
        self.remaining = 0;
    }

    pub fn is_closed(&self) -> bool {
        self.remaining == 0
    }

    fn count(&mut self, messages: usize) {
        self.admitted = self.admitted.saturating_add(messages);
        if self.allowance != usize::MAX {
            self.remaining = self.remaining.saturating_sub(messages);
        }
    }
}

impl Scheduler {
    pub fn begin_epoch(&mut self, allowance: usize) {
        self.intake = Intake::open(allowance);
    }

    /// How many messages a source's next pull should bring at most.
    pub fn max_pull(&self, source: StageId, stages: &[Stage]) -> usize {
        let mut max = if self.intake.is_closed() { self.intake.allowance } else { self.intake.remaining };
        if stages[source].is_shared_source {
            for stage in stages.iter().filter(|stage| stage.action.is_async()) {
                max = max.min(stage.limit.get().saturating_add(SHARED_SOURCE_PREFETCH));
            }
        }
        max
    }

    pub fn has_ended(&mut self, source: StageId) -> bool {
        self.chain(source).has_ended()
    }

    /// Counts what a pull has brought. False if the source has been ended meanwhile.
    pub fn admit_pulled(&mut self, source: StageId, messages: usize) -> bool {
        self.chain(source).is_pulling = false;
        self.intake.count(messages);
        !self.has_ended(source)
    }

    /// Measures the [slack](Epoch::slack), while the intake is closed.
    pub fn measure_slack(&mut self, now: Instant) {
        let is_short_of_work = self.supplied_chains == 0 && !self.is_quiescent();
        self.intake.slack.set_running(is_short_of_work, now);
    }
}
