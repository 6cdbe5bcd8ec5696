//! Which failures are tuning's own doing, and the attempts that a message gets for them beyond its `retry`.
//!
//! Tuning finds a service's limit by passing it, and that must not cost a message that is safe to send again.

use std::time::{Duration, Instant};

use super::INITIAL_LEVEL;
use crate::error::{MessageError, Retryability};

/// A message that is refused this often is refused for what it is.
const MAX_AFTER_REFUSALS: u32 = 9;

/// Each of these may take a whole timeout.
const MAX_AFTER_OTHER_FAILURES: u32 = 3;

/// A service that counts calls by the minute refuses all of them for up to this long, once its allowance is used up.
const MAX_BLOCK: Duration = Duration::from_secs(75);

/// How long a refusal waits to see whether the service takes the other calls.
const MAX_UNDECIDED: Duration = Duration::from_secs(10);

/// A step's own `retry` is exact until tuning is under way: above its first level, or past this many successes.
const SUCCESSES_UNDER_WAY: u64 = 10;

/// The extra attempts of one message.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExtraAttempts {
    has_effects: bool,
    has_retry: bool,
    granted: u32,
    /// Its failures of each kind that count against the most that it can have.
    refusals: u32,
    other_failures: u32,
    was_refused_for_tuning: bool,
}

/// Whether a message that has failed gets another attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It does, and this is its extra attempt of that number, from 1.
    Granted(u32),
    /// It does not.
    Denied,
    /// That depends on the calls in flight. Ask again soon.
    Undecided,
}

/// What the calls of a step have shown so far.
#[derive(Default)]
pub(super) struct CallHistory {
    successes: u64,
    last_success: Option<Instant>,
    /// The latest start of an attempt that has succeeded, and of a message's first that has got 429.
    last_accepted: Option<Instant>,
    last_turned_away: Option<Instant>,
    /// When more than one were last in flight, and more than without tuning.
    last_overlap: Option<Instant>,
    last_probe: Option<Instant>,
}

impl ExtraAttempts {
    /// A call that `has_effects` is made again only if it was refused. `has_retry` is for a step with that key.
    pub fn new(has_effects: bool, has_retry: bool) -> Self {
        Self { has_effects, has_retry, ..Self::default() }
    }

    fn grant(&mut self) -> Verdict {
        if self.refusals > MAX_AFTER_REFUSALS || self.other_failures > MAX_AFTER_OTHER_FAILURES {
            return Verdict::Denied;
        }
        self.granted += 1;
        Verdict::Granted(self.granted)
    }
}

impl CallHistory {
    pub fn note_in_flight(&mut self, calls: usize, now: Instant) {
        if calls > 1 {
            self.last_overlap = Some(now);
        }
        if calls > INITIAL_LEVEL {
            self.last_probe = Some(now);
        }
    }

    pub fn note_success(&mut self, started: Instant, now: Instant) {
        self.successes += 1;
        self.last_success = Some(now);
        self.last_accepted = self.last_accepted.max(Some(started));
    }

    /// Whether an attempt has found the service too busy to answer, with more in flight than without tuning.
    pub fn is_lost_to_load(&self, error: &MessageError, started: Instant) -> bool {
        let is_unanswered = match error.retryability() {
            Retryability::Overloaded => !error.is_refusal(),
            Retryability::Transient => error.kind() == "connection",
            Retryability::Permanent => false,
        };
        is_unanswered && self.successes > 0 && self.last_probe >= Some(started)
    }

    /// For an attempt that has `started` then, and failed with `error`.
    pub fn judge(
        &mut self,
        extra: &mut ExtraAttempts,
        error: &MessageError,
        started: Instant,
        in_flight: usize,
        now: Instant,
    ) -> Verdict {
        if extra.has_retry && self.last_probe.is_none() && self.successes < SUCCESSES_UNDER_WAY {
            return Verdict::Denied;
        }
        if self.is_lost_to_load(error, started) && !extra.has_effects {
            extra.other_failures += 1;
            return extra.grant();
        }
        // Earlier calls may have used up an allowance, so a 429 need not overlap with any.
        let is_rate_limit = error.status() == 429;
        let was_crowded = self.last_overlap.is_some_and(|time| is_rate_limit || time >= started);
        // A service that load has brought down goes on refusing when the other calls have gone.
        if !error.is_refusal() || !(was_crowded || extra.granted > 0) {
            return Verdict::Denied;
        }
        if self.successes == 0 && in_flight == 0 {
            return Verdict::Denied;
        }
        if self.successes == 0 && now < started + MAX_UNDECIDED {
            return Verdict::Undecided;
        }
        if is_rate_limit && !extra.was_refused_for_tuning {
            self.last_turned_away = self.last_turned_away.max(Some(started));
        }
        extra.was_refused_for_tuning = true;
        let is_waiting_out = is_rate_limit && error.retry_after().is_none() && self.is_blocked(now);
        extra.refusals += u32::from(!is_waiting_out);
        extra.grant()
    }

    /// Whether the service has lately begun to refuse every new message.
    fn is_blocked(&self, now: Instant) -> bool {
        self.last_turned_away > self.last_accepted
            && self.last_success.is_some_and(|time| now < time + MAX_BLOCK)
    }
}
