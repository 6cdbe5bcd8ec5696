//! A tuned limit on one task's calls in flight, from all instances together.
//!
//! Tuning finds a service's limit by passing it. A call that is refused because of that is made again, so the workflow
//! does not see it.

use std::time::Instant;

use flyball_component::Logger;
use flyball_component::retry::extra_backoff;
use flyball_engine::{Attempt, ExtraAttempts, Memory, MessageError, Tuner};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(super) struct ConcurrencyLimiter {
    log: Logger,
    free_permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    tuner: Tuner,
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
        let tuner = Tuner::new(max, Memory::now(), Instant::now());
        let state = Mutex::new(State { tuner, permits: 0, calls: 0 });
        Self { log, free_permits: Semaphore::new(0), state }
    }

    /// Makes a call once it has a permit, unless it is no longer wanted by then.
    pub async fn run<T, F: Future<Output = Result<T, MessageError>>>(
        &self,
        has_effects: bool,
        is_wanted: impl Fn() -> bool,
        call: impl Fn() -> F,
    ) -> Option<Result<T, MessageError>> {
        self.update(|state| state.calls += 1);
        let mut guard = CallGuard { limiter: self, has_permit: false, attempt: None };
        self.free_permits.acquire().await.ok()?.forget();
        guard.has_permit = true;

        let mut extra = ExtraAttempts::new(has_effects, false);
        loop {
            if let Some(wait) = self.update(|state| state.tuner.reserve_turn(Instant::now())) {
                tokio::time::sleep(wait).await;
            }
            if !is_wanted() {
                return None;
            }
            let started = Instant::now();
            guard.attempt = Some(self.update(|state| state.tuner.start(started)));
            let result = call().await;
            guard.finish(result.as_ref().err());
            let Err(error) = &result else { return Some(result) };
            let judge = || self.update(|state| state.tuner.judge(&mut extra, error, started, Instant::now()));
            match Box::pin(extra_backoff(error, judge, tokio::time::sleep)).await {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Some(result),
            }
        }
    }

    pub fn tick(&self) {
        self.update(|state| state.tuner.tick(Memory::now(), Instant::now()));
    }

    /// Applies `change`, then brings the permits as close to the tuner's level as the taken ones allow.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let limit = state.tuner.level();
        if limit > state.permits {
            self.free_permits.add_permits(limit - state.permits);
            state.permits = limit;
        } else {
            state.permits -= self.free_permits.forget_permits(state.permits - limit);
        }
        let has_backlog = state.calls > limit;
        state.tuner.set_backlog(has_backlog, Instant::now());
        state.tuner.take_changes("").for_each(|change| self.log.debug(change));
        result
    }
}

impl CallGuard<'_> {
    fn finish(&mut self, error: Option<&MessageError>) {
        if let Some(attempt) = self.attempt.take() {
            self.limiter.update(|state| state.tuner.finish(attempt, error, Instant::now()));
        }
    }
}

impl Drop for CallGuard<'_> {
    /// Its permit ceases to exist, and is made anew if the limit still has room for it.
    fn drop(&mut self) {
        self.limiter.update(|state| {
            if let Some(attempt) = self.attempt {
                state.tuner.cancel(attempt, Instant::now());
            }
            state.calls -= 1;
            state.permits -= usize::from(self.has_permit);
        });
    }
}
