//! A tuned limit on one task's calls in flight, from all instances together.
//!
//! Tuning finds a service's limit by passing it. A call that is refused because of that is made again, so the workflow
//! does not see it.

use std::time::Instant;

use flyball_component::Logger;
use flyball_component::retry::Retry;
use flyball_engine::{MessageError, Retryability};
use flyball_pool::control::{Attempt, Controller, Outcome};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// As for a step.
const INITIAL_LIMIT: usize = 2;

pub(super) struct ConcurrencyLimiter {
    log: Logger,
    free_permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    controller: Controller,
    /// The permits that exist, free or taken.
    permits: usize,
    /// The calls that have a permit or wait for one.
    calls: usize,
}

/// Keeps the counts right when a call ends or is cancelled.
struct CallGuard<'a> {
    limiter: &'a ConcurrencyLimiter,
    has_permit: bool,
    attempt: Option<Attempt>,
}

impl ConcurrencyLimiter {
    pub fn new(max: usize, log: Logger) -> Self {
        let controller = Controller::new(INITIAL_LIMIT.min(max), max, Instant::now());
        let state = Mutex::new(State { controller, permits: 0, calls: 0 });
        Self { log, free_permits: Semaphore::new(0), state }
    }

    /// Makes a call once it has a permit, unless it is no longer wanted by then.
    pub async fn run<T, F: Future<Output = Result<T, MessageError>>>(
        &self,
        is_wanted: impl Fn() -> bool,
        call: impl Fn() -> F,
    ) -> Option<Result<T, MessageError>> {
        self.update(|state| state.calls += 1);
        let mut guard = CallGuard { limiter: self, has_permit: false, attempt: None };
        self.free_permits.acquire().await.ok()?.forget();
        guard.has_permit = true;

        let mut attempts = 0;
        let mut was_above_initial_limit = false;
        while is_wanted() {
            attempts += 1;
            was_above_initial_limit |= self.update(|state| state.calls.min(state.permits) > INITIAL_LIMIT);
            guard.attempt = Some(self.update(|state| state.controller.started(Instant::now())));
            let result = call().await;
            guard.finish(outcome_of(&result));
            if let Err(error) = &result
                && was_above_initial_limit
                && Retry::is_refusal(error)
                && let Some(pause) = Retry::AUTOMATIC.pause_after(attempts)
            {
                tokio::time::sleep(pause.max(error.retry_after().unwrap_or_default())).await;
            } else {
                return Some(result);
            }
        }
        None
    }

    pub fn tick(&self) {
        self.update(|state| state.controller.tick(Instant::now()));
    }

    /// Applies `change`, then brings the permits as close to the controller's limit as the taken ones allow.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let limit = state.controller.level();
        if limit > state.permits {
            self.free_permits.add_permits(limit - state.permits);
            state.permits = limit;
        } else {
            state.permits -= self.free_permits.forget_permits(state.permits - limit);
        }
        let has_backlog = state.calls > limit;
        state.controller.set_backlog(has_backlog, Instant::now());
        if let Some(change) = state.controller.take_change() {
            self.log.debug(format_args!("concurrency {} to {}: {}", change.from, change.to, change.reason));
        }
        result
    }
}

fn outcome_of<T>(result: &Result<T, MessageError>) -> Outcome {
    match result {
        Ok(_) => Outcome::Success,
        Err(error) if error.retryability() == Retryability::Overloaded => Outcome::Overloaded,
        Err(_) => Outcome::Failed,
    }
}

impl CallGuard<'_> {
    fn finish(&mut self, outcome: Outcome) {
        if let Some(attempt) = self.attempt.take() {
            self.limiter.update(|state| state.controller.finished(attempt, outcome, Instant::now()));
        }
    }
}

impl Drop for CallGuard<'_> {
    /// Its permit ceases to exist, and is made anew if the limit still has room for it.
    fn drop(&mut self) {
        self.finish(Outcome::Failed);
        self.limiter.update(|state| {
            state.calls -= 1;
            state.permits -= usize::from(self.has_permit);
        });
    }
}
