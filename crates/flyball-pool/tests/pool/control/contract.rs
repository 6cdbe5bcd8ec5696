//! What the controller promises whatever the load.

use std::time::{Duration, Instant};

use flyball_pool::control::{Change, Controller, Outcome, Reason};

const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Fills the level and ends every attempt the same way, `rounds` times.
fn run(controller: &mut Controller, now: &mut Instant, rounds: usize, outcome: Outcome) {
    for _ in 0..rounds {
        let attempts = Vec::from_iter((0..controller.level()).map(|_| controller.started(*now)));
        *now += ROUND_TRIP;
        attempts.into_iter().for_each(|attempt| controller.finished(attempt, outcome, *now));
    }
}

fn with_backlog(start: usize, max: usize) -> (Controller, Instant) {
    let now = Instant::now();
    let mut controller = Controller::new(start, max, now);
    controller.set_backlog(true, now);
    (controller, now)
}

#[test]
fn the_start_is_brought_within_the_limits() {
    let levels = [(0, 8), (20, 8), (3, 0)].map(|(start, max)| with_backlog(start, max).0.level());
    assert_eq!(levels, [1, 8, 1]);
}

#[test]
fn the_level_stays_put_while_no_work_waits() {
    let (mut controller, mut now) = with_backlog(4, 100);
    controller.set_backlog(false, now);
    run(&mut controller, &mut now, 200, Outcome::Success);
    assert_eq!((controller.level(), controller.take_change()), (4, None));
}

#[test]
fn failures_say_nothing_of_load() {
    let (mut controller, mut now) = with_backlog(4, 100);
    run(&mut controller, &mut now, 200, Outcome::Failed);
    assert_eq!(controller.level(), 4);
}

#[test]
fn a_service_that_refuses_everything_gets_one_call_at_a_time_until_it_is_back() {
    let (mut controller, mut now) = with_backlog(50, 50);
    run(&mut controller, &mut now, 200, Outcome::Overloaded);
    assert_eq!(controller.take_change(), Some(Change { from: 50, to: 1, reason: Reason::Overloaded }));
    assert_eq!(controller.take_change(), None);
    run(&mut controller, &mut now, 120, Outcome::Success);
    assert!(controller.level() > 35, "{}", controller.level());
}

#[test]
fn ticks_lower_the_level_when_nothing_finishes() {
    let (mut controller, mut now) = with_backlog(64, 64);
    run(&mut controller, &mut now, 20, Outcome::Success);
    let mut hung = Vec::new();
    for _ in 0..20 {
        hung.resize_with(hung.len().max(controller.level()), || controller.started(now));
        now += ROUND_TRIP;
        controller.tick(now);
    }
    assert_eq!(controller.take_change().map(|change| change.reason), Some(Reason::LatencyRose));
    assert!(controller.level() <= 16);
}

/// Fills the level, waits for a second, and gives all answers with this `gap` between them.
fn answer_late(controller: &mut Controller, now: &mut Instant, gap: Duration) {
    let hung = Vec::from_iter((0..controller.level()).map(|_| controller.started(*now)));
    for _ in 0..20 {
        *now += ROUND_TRIP;
        controller.tick(*now);
    }
    assert!(controller.take_change().is_some_and(|change| change.to <= 16));
    for attempt in hung {
        *now += gap;
        controller.finished(attempt, Outcome::Success, *now);
    }
}

#[test]
fn the_level_is_restored_at_once_after_each_pause() {
    let (mut controller, mut now) = with_backlog(64, 64);
    for _ in 0..3 {
        run(&mut controller, &mut now, 20, Outcome::Success);
        answer_late(&mut controller, &mut now, Duration::from_micros(100));
        assert_eq!(controller.take_change().map(|it| (it.to, it.reason)), Some((64, Reason::PauseEnded)));
    }
}

#[test]
fn late_answers_are_overload_if_they_come_one_by_one_or_twice_in_a_row() {
    for gaps in [&[Duration::from_millis(5)][..], &[Duration::ZERO; 2]] {
        let (mut controller, mut now) = with_backlog(64, 64);
        run(&mut controller, &mut now, 20, Outcome::Success);
        for &gap in gaps {
            controller.take_change();
            answer_late(&mut controller, &mut now, gap);
        }
        assert!(controller.level() <= 16, "{gaps:?}: {}", controller.level());
    }
}

#[test]
fn any_order_of_calls_keeps_the_level_in_range_and_reports_each_change() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut controller, mut now) = with_backlog(2, 40);
        let mut attempts = Vec::new();
        let mut reported = 2;
        for _ in 0..5000 {
            now += Duration::from_micros(random.u64(0..3) * random.u64(0..40).pow(3));
            let stale = now - Duration::from_millis(random.u64(0..2));
            match random.u8(0..10) {
                0..4 => attempts.push(controller.started(stale)),
                4..8 if !attempts.is_empty() => {
                    let outcome = [Outcome::Overloaded, Outcome::Failed].get(random.usize(0..30)).copied();
                    let attempt = attempts.swap_remove(random.usize(..attempts.len()));
                    controller.finished(attempt, outcome.unwrap_or(Outcome::Success), stale);
                }
                8 => controller.set_backlog(random.u8(0..4) > 0, stale),
                _ => controller.tick(stale),
            }
            if let Some(change) = controller.take_change() {
                assert_eq!(std::mem::replace(&mut reported, change.to), change.from);
            }
            assert!(controller.level() == reported && (1..=40).contains(&reported));
        }
    }
}
