//! How a call takes part in its step's tuning: it waits for its turn, reports its attempts, and gives way while it backs off.
//!
//! What is begun with the controller is ended, if only by being dropped, so its counts stay true.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flyball_pool::control::{Attempt, Controller, Outcome};

use super::{CallContext, attempt_outcome};
use crate::change::Change;
use crate::error::MessageError;

/// How often a refused call looks at the others that are in flight.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// It goes on after this long in any case, since they may be waiting for a lock that it holds.
const MAX_POLLING: Duration = Duration::from_secs(10);

/// An attempt in flight. Dropping it unfinished counts as a failure that says nothing about load.
pub(super) struct TunedAttempt<'a> {
    context: &'a CallContext,
    attempt: Option<Attempt>,
    outcome: Outcome,
}

/// A call whose slot others have meanwhile.
struct Aside<'a>(&'a CallContext);

impl CallContext {
    fn tune<T>(&self, event: impl FnOnce(&mut Controller) -> T) -> Option<T> {
        self.step.tune(&*self.runtime, event)
    }

    pub(super) fn start_attempt(&self) -> TunedAttempt<'_> {
        let attempt = self.tune(|controller| {
            if controller.in_flight() > 0 {
                self.step.limit().history.has_overlapped.store(true, Relaxed);
            }
            controller.started(self.now())
        });
        TunedAttempt { context: self, attempt, outcome: Outcome::Failed }
    }

    /// Takes the next turn to make an attempt, and gives the wait for it. There is none unless tuning has found a limit
    /// on the rate.
    pub fn reserve_turn(&self) -> Option<Duration> {
        let (wait, rate) = self.tune(|controller| (controller.reserve(self.now()), controller.rate()))?;
        let reported = &self.step.limit().history.reported_rate;
        let before = reported.load(Relaxed);
        let rate = rate.map_or(0, |rate| rate.ceil() as usize);
        // The rate drifts all the time.
        let is_news = rate.abs_diff(before) > before / 4 + usize::from(before > 0 && rate > 0);
        if is_news && reported.compare_exchange(before, rate, Relaxed, Relaxed).is_ok() {
            self.runtime.record(Change::of_rate(&self.step.name, before, rate));
        }
        (!wait.is_zero()).then_some(wait)
    }

    /// Waits before a refused call is made again. In a tuned step another message has its slot meanwhile, and it
    /// comes back when there is room.
    pub async fn back_off(&self, pause: Duration) {
        // Each run of a scope keeps to the limit by itself, so together they may never leave room.
        if self.step.is_limit_per_run {
            return self.sleep(pause).await;
        }
        let aside = self.tune(Controller::set_aside).is_some_and(|is_aside| is_aside).then(|| Aside(self));
        self.sleep(pause).await;
        drop(aside);
        self.wait_while(|controller| controller.in_flight() >= controller.level()).await;
    }

    async fn wait_while(&self, condition: impl Fn(&Controller) -> bool) {
        let deadline = self.now() + MAX_POLLING;
        while self.tune(|controller| condition(controller)) == Some(true) && self.now() < deadline {
            self.sleep(POLL_INTERVAL).await;
        }
    }

    /// Whether tuning may have used up a service's allowance: calls have overlapped, and the service has taken some.
    /// If it has taken none yet, this waits for those in flight.
    pub async fn may_have_passed_a_limit(&self) -> bool {
        let history = &self.step.limit().history;
        self.wait_while(|controller| controller.in_flight() > 0 && !history.has_succeeded.load(Relaxed))
            .await;
        history.has_succeeded.load(Relaxed) && history.has_overlapped.load(Relaxed)
    }
}

impl TunedAttempt<'_> {
    pub fn finish(mut self, error: Option<&MessageError>) {
        self.outcome = attempt_outcome(error);
    }
}

impl Drop for TunedAttempt<'_> {
    fn drop(&mut self) {
        let Some(attempt) = self.attempt else { return };
        if self.outcome == Outcome::Success {
            self.context.step.limit().history.has_succeeded.store(true, Relaxed);
        }
        self.context.tune(|controller| controller.finished(attempt, self.outcome, self.context.now()));
    }
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        self.0.tune(Controller::take_back);
    }
}
