//! Holds one task's calls, from all instances together, to the level that the controller finds.

use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{MessageError, Retryability};
use flyball_pool::control::{Attempt, Controller, Outcome};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::calls::Retry;
use crate::{Level, Log};

/// As for a step.
const FIRST_GUESS: usize = 2;

pub(super) struct Gate {
    name: String,
    log: Arc<dyn Log>,
    places: Semaphore,
    state: Mutex<State>,
}

struct State {
    controller: Controller,
    /// The places that exist, free or taken.
    places: usize,
    /// The calls that have a place or wait for one.
    callers: usize,
}

struct Caller<'a> {
    gate: &'a Gate,
    has_place: bool,
    attempt: Option<Attempt>,
}

impl Gate {
    pub fn new(name: String, most: usize, log: Arc<dyn Log>) -> Self {
        let state = State {
            controller: Controller::new(FIRST_GUESS.min(most), most, Instant::now()),
            places: 0,
            callers: 0,
        };
        Self { name, log, places: Semaphore::new(0), state: Mutex::new(state) }
    }

    /// Makes a call once it has a place, unless it is no longer wanted by then.
    pub async fn pass<T, F: Future<Output = Result<T, MessageError>>>(
        &self,
        is_wanted: impl Fn() -> bool,
        call: impl Fn() -> F,
    ) -> Option<Result<T, MessageError>> {
        self.change(|state| state.callers += 1);
        let mut caller = Caller { gate: self, has_place: false, attempt: None };
        self.places.acquire().await.ok()?.forget();
        caller.has_place = true;
        let (mut made, mut was_probe) = (0, false);
        while is_wanted() {
            made += 1;
            was_probe |= self.change(|state| state.callers.min(state.places) > FIRST_GUESS);
            caller.attempt = Some(self.change(|state| state.controller.started(Instant::now())));
            let result = call().await;
            caller.finish(match result.as_ref().map_err(MessageError::retryability) {
                Ok(_) => Outcome::Success,
                Err(Retryability::Overloaded) => Outcome::Overloaded,
                Err(_) => Outcome::Failed,
            });
            let refusal = result.as_ref().err().filter(|failure| was_probe && Retry::is_refusal(failure));
            let pause = refusal.and_then(|failure| {
                Some(Retry::UNASKED.pause_after(made)?.max(failure.retry_after().unwrap_or_default()))
            });
            let Some(pause) = pause else { return Some(result) };
            tokio::time::sleep(pause).await;
        }
        None
    }

    pub fn tick(&self) {
        self.change(|state| state.controller.tick(Instant::now()));
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let (result, level) = (change(&mut state), state.controller.level());
        self.places.add_permits(level.saturating_sub(state.places));
        state.places =
            state.places.max(level) - self.places.forget_permits(state.places.saturating_sub(level));
        let has_backlog = state.callers > level;
        state.controller.set_backlog(has_backlog, Instant::now());
        if let Some(change) = state.controller.take_change() {
            self.log.write(
                Level::Debug,
                &self.name,
                &format!("concurrency {} to {}: {}", change.from, change.to, change.reason),
            );
        }
        result
    }
}

impl Caller<'_> {
    fn finish(&mut self, outcome: Outcome) {
        if let Some(attempt) = self.attempt.take() {
            self.gate.change(|state| state.controller.finished(attempt, outcome, Instant::now()));
        }
    }
}

impl Drop for Caller<'_> {
    /// Its place ceases to exist, and is made anew if the level still has room for it.
    fn drop(&mut self) {
        self.finish(Outcome::Failed);
        self.gate.change(|state| {
            state.callers -= 1;
            state.places -= usize::from(self.has_place);
        });
    }
}
