//! How a call or a write takes part in its step's tuning: it waits for its turn, reports its attempts, and asks for
//! another if tuning has made it fail.
//!
//! Every attempt that is started is finished, if only by being dropped, so the tuner's counts stay true.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::MessageError;
use crate::metrics::StepMetrics;
use crate::runtime::Runtime;
use crate::tuner::{Attempt, ExtraAttempts, Tuner, Verdict};

/// The tuning of one step. For a step that has none, it does nothing.
#[derive(Clone)]
pub struct StepTuning {
    pub(super) step: Arc<StepMetrics>,
    pub(super) runtime: Arc<dyn Runtime>,
    /// Whether the step's metrics count attempts as what is in progress, and not messages.
    counts_attempts: bool,
}

/// An attempt at a call or a write. Dropping it counts as a failure that says nothing about load.
#[must_use = "an attempt is in flight until this is finished or dropped"]
pub struct InFlight<'a> {
    tuning: &'a StepTuning,
    attempt: Option<Attempt>,
}

impl StepTuning {
    pub(crate) fn new(step: Arc<StepMetrics>, runtime: Arc<dyn Runtime>, counts_attempts: bool) -> Self {
        Self { step, runtime, counts_attempts }
    }

    /// The time.
    pub fn now(&self) -> Instant {
        self.runtime.now()
    }

    pub(super) fn tune<T>(&self, event: impl FnOnce(&mut Tuner) -> T) -> Option<T> {
        self.step.tune(&*self.runtime, event)
    }

    /// See [`Tuner::reserve_turn`].
    pub fn reserve_turn(&self) -> Option<Duration> {
        self.tune(|tuner| tuner.reserve_turn(self.now()))?
    }

    /// Begins an attempt. Each retry is one of its own.
    pub fn start(&self) -> InFlight<'_> {
        if self.counts_attempts {
            self.step.enter(self.now());
        }
        InFlight { tuning: self, attempt: self.tune(|tuner| tuner.start(self.now())) }
    }

    /// See [`Tuner::judge`].
    pub fn judge(&self, extra: &mut ExtraAttempts, error: &MessageError, started: Instant) -> Verdict {
        self.tune(|tuner| tuner.judge(extra, error, started, self.now())).unwrap_or(Verdict::Denied)
    }
}

impl InFlight<'_> {
    /// Ends the attempt, with the error that it failed with, if any.
    pub fn finish(mut self, error: Option<&MessageError>) {
        self.tuning.step.obstacles.record_attempt(error);
        if let Some(attempt) = self.attempt.take() {
            self.tuning.tune(|tuner| tuner.finish(attempt, error, self.tuning.now()));
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let tuning = self.tuning;
        if let Some(attempt) = self.attempt {
            tuning.tune(|tuner| tuner.cancel(attempt, tuning.now()));
        }
        if tuning.counts_attempts {
            let now = tuning.now();
            // Messages and time are counted once, for the whole batch.
            tuning.step.leave(0, now, now);
        }
    }
}
