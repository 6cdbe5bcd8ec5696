//! The limit on the writes that a [`BatchWriter`](crate::BatchWriter) has in flight.
//!
//! Every write that is started is finished, if only by being dropped, so the controller's count stays true.

use std::sync::Arc;

use flyball_pool::control::{Attempt, Outcome};

use super::attempt_outcome;
use crate::error::MessageError;
use crate::metrics::StepMetrics;
use crate::runtime::Runtime;

/// Says how many writes may be in flight now, and learns from each.
///
/// It is 1 by default, `concurrency: N` fixes it, and `concurrency: auto` tunes it. It is never above
/// [`max_in_flight`](crate::BatchWriter::max_in_flight).
#[derive(Clone)]
pub struct InFlightLimit {
    step: Arc<StepMetrics>,
    runtime: Arc<dyn Runtime>,
    /// False for a writer that never overlaps its writes, whose step is counted like any other sink.
    counts_writes: bool,
}

/// One attempt at a write. Dropping it counts as a failure that says nothing about load.
#[must_use = "a write is in flight until this is finished or dropped"]
pub struct InFlightWrite {
    limit: InFlightLimit,
    attempt: Option<Attempt>,
    outcome: Outcome,
}

impl InFlightLimit {
    pub(crate) fn new(step: Arc<StepMetrics>, runtime: Arc<dyn Runtime>, counts_writes: bool) -> Self {
        Self { step, runtime, counts_writes }
    }

    /// How many writes may be in flight now, counting those that wait to be retried. It is at least 1, and
    /// may change during a batch.
    pub fn get(&self) -> usize {
        self.step.limit().get()
    }

    /// Whether more writes are in flight than without tuning, so that an overload is the runtime's own doing.
    pub fn is_probing(&self) -> bool {
        self.step.is_probing()
    }

    /// Says whether writes wait that only the limit holds back. A tuned limit rises only while they do.
    pub fn set_backlog(&self, is_waiting: bool) {
        self.step.tune(&*self.runtime, |controller| controller.set_backlog(is_waiting, self.runtime.now()));
    }

    /// Runs one attempt at a write, and learns from its time and outcome. Each retry is an attempt of its own.
    pub async fn attempt<T>(
        &self,
        write: impl Future<Output = Result<T, MessageError>>,
    ) -> Result<T, MessageError> {
        let in_flight = self.start();
        let result = write.await;
        in_flight.finish(result.as_ref().err());
        result
    }

    /// Like [`Self::attempt`], for a write that is not a future.
    pub fn start(&self) -> InFlightWrite {
        let mut attempt = None;
        if self.counts_writes {
            let now = self.runtime.now();
            self.step.enter(now);
            attempt = self.step.tune(&*self.runtime, |controller| controller.started(now));
        }
        InFlightWrite { limit: self.clone(), attempt, outcome: Outcome::Failed }
    }
}

impl InFlightWrite {
    /// Ends the attempt, with the error that it failed with, if any.
    pub fn finish(mut self, error: Option<&MessageError>) {
        self.limit.step.obstacles.record_attempt(error);
        self.outcome = attempt_outcome(error);
    }
}

impl Drop for InFlightWrite {
    fn drop(&mut self) {
        let InFlightLimit { step, runtime, counts_writes } = &self.limit;
        if !counts_writes {
            return;
        }
        let now = runtime.now();
        // Messages and time are counted once, for the whole batch.
        step.leave(0, now, now);
        if let Some(attempt) = self.attempt {
            step.tune(&**runtime, |controller| controller.finished(attempt, self.outcome, now));
        }
    }
}
