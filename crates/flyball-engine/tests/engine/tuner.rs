//! The tuner by itself, on a simulated clock: its extra attempts, and what fits in memory.

use std::time::{Duration, Instant};

use flyball_engine::Verdict::{Denied, Granted, Undecided};
use flyball_engine::{ExtraAttempts, Memory, MessageError, Retryability, Tuner, Verdict};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const MIB: usize = 1 << 20;

struct Calls {
    tuner: Tuner,
    now: Instant,
}

fn overloaded(status: u16) -> MessageError {
    MessageError::new("http", status, "busy").with_retryability(Retryability::Overloaded, None)
}

impl Calls {
    fn new(memory: Option<Memory>) -> Self {
        let now = Instant::now();
        let mut tuner = Tuner::new(10_000, memory, now);
        tuner.set_backlog(true, now);
        Self { tuner, now }
    }

    /// Makes `others` calls that succeed, and beside them one that fails.
    fn fail(&mut self, others: usize, error: &MessageError, extra: &mut ExtraAttempts) -> Verdict {
        let started = self.now;
        let others = Vec::from_iter((0..others).map(|_| self.tuner.start(started)));
        let own = self.tuner.start(started);
        self.now += ROUND_TRIP;
        others.into_iter().for_each(|other| self.tuner.finish(other, None, self.now));
        self.tuner.finish(own, Some(error), self.now);
        let verdict = self.tuner.judge(extra, error, started, self.now);
        self.now += ROUND_TRIP;
        verdict
    }

    fn extra_attempts(&mut self, others: usize, error: &MessageError, mut extra: ExtraAttempts) -> usize {
        (0..10_000).take_while(|_| self.fail(others, error, &mut extra) != Denied).count()
    }

    /// Runs for so many round trips, in which each call takes `bytes` of `idle`. Gives the least that was left.
    fn fill(&mut self, rounds: usize, idle: Memory, bytes: usize) -> usize {
        let mut least = usize::MAX;
        for _ in 0..rounds {
            let attempts = Vec::from_iter((0..self.tuner.level()).map(|_| self.tuner.start(self.now)));
            let available = idle.available.saturating_sub(attempts.len() * bytes);
            least = least.min(available);
            self.now += ROUND_TRIP;
            self.tuner.tick(Some(Memory { available, ..idle }), self.now);
            attempts.into_iter().for_each(|attempt| self.tuner.finish(attempt, None, self.now));
        }
        least
    }
}

#[test]
fn a_failure_gets_extra_attempts_only_if_other_calls_may_have_caused_it() {
    let lost = MessageError::new("connection", 503, "reset").with_retryability(Retryability::Transient, None);
    let broken = MessageError::new("http", 500, "bug").with_retryability(Retryability::Transient, None);
    // The calls beside it, its error, whether it has effects, and its extra attempts.
    let cases = [
        (0, overloaded(429), false, 0),
        (0, overloaded(503), false, 0),
        (1, overloaded(429), true, 9),
        (1, overloaded(503), true, 9),
        (1, overloaded(408), false, 0),
        (5, overloaded(408), false, 3),
        (5, overloaded(504), true, 0),
        (5, lost.clone(), false, 3),
        (5, lost, true, 0),
        (5, broken, false, 0),
    ];
    for (others, error, has_effects, expected) in cases {
        let extra = ExtraAttempts::new(has_effects, false);
        assert_eq!(
            Calls::new(None).extra_attempts(others, &error, extra),
            expected,
            "{others} and {error:?}"
        );
    }
}

#[test]
fn a_call_that_is_lost_to_load_outlasts_the_refusals_that_follow() {
    let lost = MessageError::new("connection", 503, "reset").with_retryability(Retryability::Transient, None);
    let (mut calls, extra) = (Calls::new(None), &mut ExtraAttempts::default());
    assert_eq!(calls.fail(5, &lost, extra), Granted(1));
    for number in 2..=6 {
        assert_eq!(calls.fail(0, &overloaded(503), extra), Granted(number));
    }
    assert_eq!(calls.fail(5, &lost, extra), Granted(7));
}

#[test]
fn a_steps_own_retry_is_exact_until_tuning_is_under_way() {
    let extra = ExtraAttempts::new(false, true);
    assert_eq!(Calls::new(None).extra_attempts(1, &overloaded(429), extra), 0);
    assert_eq!(Calls::new(None).extra_attempts(2, &overloaded(429), extra), 9);
}

#[test]
fn the_first_refusal_waits_to_see_whether_the_service_takes_any_call() {
    for (other_error, expected) in [(None, Granted(1)), (Some(overloaded(503)), Denied)] {
        let Calls { mut tuner, now } = Calls::new(None);
        let [other, own] = [tuner.start(now), tuner.start(now)];
        let error = overloaded(503);
        let extra = &mut ExtraAttempts::default();
        tuner.finish(own, Some(&error), now);
        assert_eq!(tuner.judge(extra, &error, now, now), Undecided);
        tuner.finish(other, other_error.as_ref(), now);
        assert_eq!(tuner.judge(extra, &error, now, now), expected);
    }
}

#[test]
fn an_allowance_for_a_whole_minute_is_waited_for_and_no_longer() {
    let mut calls = Calls::new(None);
    calls.fill(3, Memory { total: 512 * MIB, available: 480 * MIB }, 0);
    calls.now += ROUND_TRIP;
    let blocked_at = calls.now;
    calls.extra_attempts(0, &overloaded(429), ExtraAttempts::default());
    assert!((61..90).contains(&(calls.now - blocked_at).as_secs()), "{:?}", calls.now - blocked_at);
}

#[test]
fn the_level_stops_short_of_what_memory_holds_and_follows_it() {
    let container = Memory { total: 512 * MIB, available: 480 * MIB };
    let mut calls = Calls::new(Some(container));
    assert!(calls.fill(200, container, 4 * MIB) >= 100 * MIB);
    assert!((60..=95).contains(&calls.tuner.level()), "{}", calls.tuner.level());
    calls.tuner.take_changes("call").for_each(drop);

    assert!(calls.fill(1, container, 5 * MIB) > 0);
    let reasons = Vec::from_iter(calls.tuner.take_changes("call").map(|change| change.reason));
    assert_eq!(reasons, ["memory is running short"]);
    calls.fill(1000, container, MIB / 4);
    assert!(calls.tuner.level() > 1000, "{}", calls.tuner.level());
}

#[test]
fn memory_that_something_else_has_taken_does_not_hold_the_level_down_for_good() {
    let mut calls = Calls::new(Some(Memory { total: 8000 * MIB, available: 7000 * MIB }));
    calls.fill(1500, Memory { total: 8000 * MIB, available: 400 * MIB }, MIB / 100);
    assert!(calls.tuner.level() > 1000, "{}", calls.tuner.level());
}
