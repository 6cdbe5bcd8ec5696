//! Finds the lowest concurrency that gives the most successes a second, and follows it when it moves.
//!
//! A [`Controller`] is pure: it owns no thread, clock or I/O, and every call takes constant time. Its owner
//! keeps at most [`level`](Controller::level) pieces of work in progress and reports what happens to them.
//!
//! ```
//! use std::time::{Duration, Instant};
//! use flyball_pool::control::{Controller, Outcome};
//!
//! // A service that answers in 20 ms however many ask.
//! let mut now = Instant::now();
//! let mut controller = Controller::new(2, 100, now);
//! controller.set_backlog(true, now);
//! for _ in 0..30 {
//!     let attempts = Vec::from_iter((0..controller.level()).map(|_| controller.started(now)));
//!     now += Duration::from_millis(20);
//!     for attempt in attempts {
//!         controller.finished(attempt, Outcome::Success, now);
//!     }
//! }
//! assert!(controller.level() > 75);
//! ```

mod change;
mod contention;
mod jitter;
mod measurement;
mod ramp_up;
mod refusals;
mod sample;
mod search;
mod slope;
mod steady;
mod window;

use std::ops::RangeInclusive;
use std::time::Instant;

pub use self::change::{Change, Reason};
use self::jitter::Jitter;
use self::search::Search;
use self::window::Window;

/// A time or a duration. Times count from the controller's creation.
type Seconds = f64;

/// One try at a piece of work, from [`Controller::started`] to [`Controller::finished`].
#[derive(Debug, Clone, Copy)]
#[must_use = "an attempt counts as in flight until it is passed to `finished`"]
pub struct Attempt {
    started: Seconds,
    /// The window that measures it, if one was open.
    window: Option<u32>,
    /// Where it is compared with its neighbour, if it is.
    pair: Option<u8>,
    /// How many were in flight already.
    ahead: u32,
}

/// How an attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The work was done.
    Success,
    /// The other side had too much to do: a 429, a 503 or a timeout.
    Overloaded,
    /// Any other error, or a cancellation. It says nothing of load.
    Failed,
}

/// Sets how much work may be in progress at once. See the [module](self).
#[derive(Debug, Clone)]
pub struct Controller {
    origin: Instant,
    now: Seconds,
    in_flight: usize,
    backlog: bool,
    jitter: Jitter,
    window: Window,
    search: Search,
    change: Option<Change>,
}

impl Controller {
    /// Begins at level `start`, with no backlog. The level stays from 1 to `max`.
    pub fn new(start: usize, max: usize, now: Instant) -> Self {
        Self::within(start, 1..=max.max(1), now)
    }

    pub(crate) fn within(start: usize, levels: RangeInclusive<usize>, now: Instant) -> Self {
        let search = Search::new(start, levels);
        Self {
            origin: now,
            now: 0.0,
            in_flight: 0,
            backlog: false,
            jitter: Jitter::default(),
            window: Window::first(search.level(), search.plan()),
            search,
            change: None,
        }
    }

    /// How much work may be in progress now, counting any that waits to be retried. Only
    /// [`finished`](Self::finished) and [`tick`](Self::tick) move it.
    pub fn level(&self) -> usize {
        self.search.level()
    }

    /// Reports that an attempt begins. Each try of a retried piece of work is an attempt of its own.
    pub fn started(&mut self, now: Instant) -> Attempt {
        self.advance(now);
        let ahead = u32::try_from(self.in_flight).unwrap_or(u32::MAX);
        self.in_flight += 1;
        self.search.started();
        Attempt { started: self.now, window: self.window.register(), pair: self.jitter.register(), ahead }
    }

    /// Reports how an attempt ended.
    pub fn finished(&mut self, attempt: Attempt, outcome: Outcome, now: Instant) {
        self.advance(now);
        self.in_flight = self.in_flight.saturating_sub(1);
        self.window.record(attempt, outcome, self.now, self.in_flight);
        if let Some(pair) = attempt.pair {
            self.jitter.record(pair, (outcome == Outcome::Success).then_some(self.now - attempt.started));
        }
        match outcome {
            Outcome::Success => self.search.succeeded(),
            Outcome::Overloaded => {
                let from = self.level();
                if let Some(reason) = self.search.refused(attempt.ahead as usize, self.now) {
                    self.begin_window(from, Some(reason));
                }
            }
            Outcome::Failed => {}
        }
        self.decide();
    }

    /// Reports whether work is waiting that only the level holds back. The level rises only while there is.
    pub fn set_backlog(&mut self, waiting: bool, now: Instant) {
        self.advance(now);
        self.backlog = waiting;
    }

    /// Lets the controller act when nothing finishes. Call it about every 50 ms.
    pub fn tick(&mut self, now: Instant) {
        self.advance(now);
        self.decide();
    }

    /// How the level has moved since the last call. Several moves come as one, with the latest reason.
    pub fn take_change(&mut self) -> Option<Change> {
        self.change.take().filter(|change| change.from != change.to)
    }

    /// Forgets the search so far, for an owner that knows what durations do not show.
    pub(crate) fn restart_at(&mut self, level: usize, reason: Reason) {
        let from = self.level();
        self.search = self.search.restarted_at(level);
        self.begin_window(from, Some(reason));
    }

    /// Threads may read the clock in one order and report in another, so time is kept from going back.
    fn advance(&mut self, now: Instant) {
        let now = now.saturating_duration_since(self.origin).as_secs_f64().max(self.now);
        self.window.advance(now - self.now, self.in_flight, self.backlog);
        self.now = now;
    }

    fn decide(&mut self) {
        let Some(measurement) = self.window.measurement(self.jitter.spread()) else { return };
        let from = self.level();
        let is_informative = measurement.ended_early || self.window.was_limited();
        let reason = if is_informative { self.search.consider(measurement, self.now) } else { None };
        self.begin_window(from, reason);
    }

    fn begin_window(&mut self, from: usize, reason: Option<Reason>) {
        let to = self.level();
        if let Some(reason) = reason
            && from != to
        {
            let from = self.change.map_or(from, |unread| unread.from);
            self.change = Some(Change { from, to, reason });
        }
        self.window = self.window.next(to, self.search.plan(), self.in_flight);
    }
}
