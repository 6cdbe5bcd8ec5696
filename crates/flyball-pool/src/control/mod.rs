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

mod belief;
mod best_level;
mod cap;
mod change;
mod contention;
mod curve;
mod hypothesis;
mod jitter;
mod pacer;
mod probes;
mod refusals;
mod sample;
mod search;
mod shape;
mod stall;
mod window;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use self::change::{Change, Reason};
use self::jitter::Jitter;
use self::pacer::{Pacer, Verdict};
use self::sample::Latency;
use self::search::Search;
use self::stall::Stall;
use self::window::Window;

/// A time or a duration. Times count from the controller's creation.
type Seconds = f64;

/// From this many on, work that waits to be retried keeps its slot, so that an outage does not use up new work.
const MAX_REFUSALS_IN_A_ROW: u32 = 3;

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
    /// None until the owner has shown that it waits for its turns.
    pacer: Option<Pacer>,
    /// That of the last complete window.
    last_latency: Option<Latency>,
    /// Whether the last window had one.
    had_pause: bool,
    /// Present from a silence that has lowered the level until its cause is known.
    stall: Option<Box<Stall>>,
    /// Whether the last window was as usual. A service that goes silent again at once is overloaded, however it answers.
    may_pause: bool,
    refusals_in_a_row: u32,
    /// The work that has been set aside.
    aside: usize,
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
            window: Window::first(search.level(), search.plan(0)),
            search,
            pacer: None,
            last_latency: None,
            had_pause: false,
            stall: None,
            may_pause: false,
            refusals_in_a_row: 0,
            aside: 0,
            change: None,
        }
    }

    /// How much work may be in progress now, counting any that waits to be retried. Only
    /// [`finished`](Self::finished), [`tick`](Self::tick) and [`set_memory_bound`](Self::set_memory_bound) move it.
    pub fn level(&self) -> usize {
        self.search.level()
    }

    /// The level, and one more for each piece of work that has been [set aside](Self::set_aside).
    pub fn slots(&self) -> usize {
        (self.level() + self.aside).min(self.search.max())
    }

    /// Lets other work have the slot of a piece that waits to be retried. False if everything is being refused.
    /// After the wait, the owner calls [`take_back`](Self::take_back), and retries once fewer than the level are
    /// [in flight](Self::in_flight).
    pub fn set_aside(&mut self) -> bool {
        let is_answering = self.refusals_in_a_row < MAX_REFUSALS_IN_A_ROW;
        self.aside += usize::from(is_answering);
        is_answering
    }

    /// Ends what [`set_aside`](Self::set_aside) has begun.
    pub fn take_back(&mut self) {
        self.aside = self.aside.saturating_sub(1);
    }

    /// The attempts that have started and not finished.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Takes the next turn to start an attempt, and gives how long to wait for it. That is zero unless the service limits
    /// the rate. An owner that never calls this gets only a level.
    pub fn reserve(&mut self, now: Instant) -> Duration {
        self.advance(now);
        Duration::from_secs_f64(self.pacer.get_or_insert_default().reserve(self.now))
    }

    /// The attempts a second that [`reserve`](Self::reserve) keeps to, if it does.
    pub fn rate(&self) -> Option<f64> {
        self.pacer.as_ref()?.rate()
    }

    /// Reports that an attempt begins. Each try of a retried piece of work is an attempt of its own.
    pub fn started(&mut self, now: Instant) -> Attempt {
        self.advance(now);
        let ahead = u32::try_from(self.in_flight).unwrap_or(u32::MAX);
        self.in_flight += 1;
        self.search.started();
        Attempt {
            started: self.now,
            window: self.window.register(),
            pair: self.jitter.register(self.now),
            ahead,
        }
    }

    /// Reports how an attempt ended.
    pub fn finished(&mut self, attempt: Attempt, outcome: Outcome, now: Instant) {
        self.advance(now);
        self.in_flight = self.in_flight.saturating_sub(1);
        self.window.record(attempt, outcome, self.now, self.in_flight);
        if let Some(pair) = attempt.pair {
            self.jitter.record(pair, attempt.started, (outcome == Outcome::Success).then_some(self.now));
        }
        match outcome {
            Outcome::Success => {
                self.refusals_in_a_row = 0;
                self.search.succeeded(attempt.ahead as usize);
                if let Some(pacer) = &mut self.pacer {
                    pacer.succeeded(attempt.ahead as usize);
                }
                self.resolve_stall();
            }
            Outcome::Overloaded => self.refused(attempt.ahead as usize),
            Outcome::Failed => {}
        }
        self.decide();
    }

    /// Reports whether work is waiting that only the level holds back. The level rises only while there is.
    pub fn set_backlog(&mut self, waiting: bool, now: Instant) {
        self.advance(now);
        self.backlog = waiting;
    }

    /// Reports how many attempts fit in memory at once. A level above that falls to it, and none rises past it.
    pub fn set_memory_bound(&mut self, attempts: usize) {
        let from = self.level();
        if let Some(reason) = self.search.set_memory_bound(attempts) {
            self.begin_window(from, Some(reason));
        }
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
        self.stall = None;
        self.begin_window(from, Some(reason));
    }

    /// After a pause, goes on as if it had not been.
    fn resolve_stall(&mut self) {
        let Some(was_pause) = self.stall.as_mut().and_then(|stall| stall.succeeded(self.now)) else { return };
        if let Some(stall) = self.stall.take().filter(|_| was_pause) {
            let from = self.level();
            self.search.go_back_to(stall.search);
            self.had_pause = true;
            self.begin_window(from, Some(Reason::PauseEnded));
        }
    }

    fn refused(&mut self, ahead: usize) {
        self.stall = None;
        self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
        let is_paced = self.rate().is_some();
        if !is_paced && self.search.tolerates_refusal(ahead, self.now) {
            return;
        }
        let verdict = match &mut self.pacer {
            Some(pacer) if is_paced || self.search.may_be_rate_limited(ahead, self.now) => {
                pacer.refused(ahead, self.now)
            }
            _ => Verdict::Undecided,
        };
        let from = self.level();
        let reason = match verdict {
            Verdict::Paced => {
                self.search.remove_cap();
                None
            }
            Verdict::Chance(share) => Some(self.search.tolerate(share, self.now)),
            Verdict::Undecided => self.search.refused(ahead, self.now),
        };
        if reason.is_some() {
            self.begin_window(from, reason);
        }
    }

    /// Threads may read the clock in one order and report in another, so time is kept from going back.
    fn advance(&mut self, now: Instant) {
        let now = now.saturating_duration_since(self.origin).as_secs_f64().max(self.now);
        let mut is_limited = self.backlog;
        if let Some(pacer) = &mut self.pacer {
            let is_holding_back = pacer.is_holding_back(self.now);
            if self.backlog || is_holding_back || self.in_flight > 0 {
                pacer.advance(now - self.now);
            }
            is_limited &= !is_holding_back;
        }
        self.window.advance(now - self.now, self.in_flight, is_limited);
        self.now = now;
    }

    fn decide(&mut self) {
        let Some(measurement) = self.window.measurement(self.jitter.spread(self.now)) else { return };
        if let Some(usual) = self.last_latency.filter(|_| measurement.ended_early && self.may_pause)
            && self.window.silence() > usual.mean.value
        {
            self.stall = Stall::new(&self.search, self.in_flight, usual.mean.value, self.now).map(Box::new);
        }
        let before =
            if measurement.ended_early { None } else { self.last_latency.replace(measurement.latency) };
        // A pause says nothing of the level, and neither does the wave of attempts that start together after it.
        let had_pause = before.is_some_and(|before| self.window.had_pause(before));
        let is_disturbed = had_pause || self.had_pause;
        self.had_pause = had_pause;
        self.may_pause = !measurement.ended_early && !is_disturbed;
        let from = self.level();
        let is_informative = measurement.ended_early || (self.window.was_limited() && !is_disturbed);
        let reason = is_informative.then(|| self.search.consider(&measurement, self.now));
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
        self.window = self.window.next(to, self.search.plan(self.in_flight), self.in_flight);
    }
}
