//! When to start a barrier, and when to give one up. It reads no clock.
//!
//! Most barriers cost a flow nothing, so they come twice a second, and several can be in flight. One that has made a step
//! run short of work is followed by a longer pause.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use flyball_engine::BarrierStatus;

const INTERVAL: Duration = Duration::from_millis(500);
/// The first come sooner, so that a run that is killed again and again gets on.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const MAX_IN_FLIGHT: usize = 8;
/// Barriers that take long are spaced so that about this many are in flight.
const USUAL_IN_FLIGHT: u32 = 4;
/// Running short of work is to be at most one part in this many of the time.
const PARTS: u32 = 10;
/// How long barriers may keep messages waiting with none of them completing. It doubles each time that they are given up.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const MAX_PATIENCE: Duration = Duration::from_secs(300);
/// After that, the flow runs this many times as long without one.
const PAUSE_FACTOR: u32 = 3;

/// What to do now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Start,
    Cancel,
    /// Nothing for this long, unless something happens.
    Wait(Duration),
    /// Nothing, and the last checkpoint has all that has happened.
    Idle,
}

/// What a run wants of its checkpoints.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// Whether a step has changed something that no barrier has passed.
    pub has_changes: bool,
    /// A shorter interval than usual.
    pub interval: Option<Duration>,
}

pub(super) struct Schedule {
    interval: Duration,
    last_start: Instant,
    /// No barrier starts before this, unless it is wanted at once.
    paused_until: Instant,
    /// The number and the start of each barrier in flight.
    in_flight: VecDeque<(u64, Instant)>,
    /// How long the last took to pass all steps.
    transit: Duration,
    /// The [`BarrierStatus::changes`] at the last start.
    changes: u64,
    observed_at: Instant,
    /// For how long since the last completion barriers have kept messages waiting.
    delayed: Duration,
    patience: Duration,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self {
            interval: FIRST_INTERVAL,
            last_start: now,
            paused_until: now,
            in_flight: VecDeque::new(),
            transit: Duration::ZERO,
            changes: 0,
            observed_at: now,
            delayed: Duration::ZERO,
            patience: FIRST_PATIENCE,
        }
    }

    /// Whether anything has happened in the job that no barrier is behind.
    pub fn is_behind(&self, status: &BarrierStatus) -> bool {
        status.changes != self.changes
    }

    /// The caller does as it says.
    pub fn decide(&mut self, status: &BarrierStatus, demand: Demand, now: Instant) -> Decision {
        self.observe(status, now);
        if self.delayed > self.patience {
            self.paused_until = self.paused_until.max(now + self.patience * PAUSE_FACTOR);
            self.patience = (2 * self.patience).min(MAX_PATIENCE);
            self.delayed = Duration::ZERO;
            self.in_flight.clear();
            return Decision::Cancel;
        }
        if !demand.has_changes && !self.is_behind(status) {
            return if status.in_flight == 0 { Decision::Idle } else { Decision::Wait(INTERVAL) };
        }
        let usual =
            (self.last_start + self.interval.max(self.transit / USUAL_IN_FLIGHT)).max(self.paused_until);
        let due = match demand.interval.filter(|_| status.in_flight == 0) {
            Some(Duration::ZERO) => now,
            Some(interval) => usual.min((self.last_start + interval).max(self.paused_until)),
            None => usual,
        };
        if status.in_flight >= MAX_IN_FLIGHT || status.is_stalling {
            return Decision::Wait(INTERVAL);
        }
        if due > now {
            return Decision::Wait(due - now);
        }
        self.interval = (2 * self.interval).min(INTERVAL);
        self.last_start = now;
        self.changes = status.changes;
        self.in_flight.push_back((status.started + 1, now));
        Decision::Start
    }

    fn observe(&mut self, status: &BarrierStatus, now: Instant) {
        let passed = now - std::mem::replace(&mut self.observed_at, now);
        while let Some((_, start)) = self.in_flight.pop_front_if(|(barrier, _)| *barrier <= status.completed)
        {
            self.transit = now - start;
            self.delayed = Duration::ZERO;
            self.patience = self.patience.min(FIRST_PATIENCE.max(2 * self.transit));
        }
        if status.is_delaying {
            self.delayed += passed;
        }
        if status.is_stalling {
            self.paused_until = self.paused_until.max(now) + passed * PARTS;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(10);

    /// The times at which barriers start and are cancelled in a minute, in a busy job in which each takes `transit`.
    fn simulate(
        transit: Duration,
        is_delaying: bool,
        is_stalling: bool,
        demand: Demand,
    ) -> [Vec<Duration>; 2] {
        let began = Instant::now();
        let mut schedule = Schedule::new(began);
        let mut status = BarrierStatus::default();
        let mut in_flight = VecDeque::<(u64, Duration)>::new();
        let (mut starts, mut cancels) = (Vec::new(), Vec::new());
        for time in (0..6000).map(|step| STEP * step) {
            while let Some((barrier, _)) = in_flight.pop_front_if(|(_, start)| time - *start >= transit) {
                status.completed = barrier;
            }
            status.changes += 1;
            status.in_flight = in_flight.len();
            status.is_delaying = is_delaying && !in_flight.is_empty();
            status.is_stalling = is_stalling && !in_flight.is_empty();
            match schedule.decide(&status, demand, began + time) {
                Decision::Start => {
                    status.started += 1;
                    in_flight.push_back((status.started, time));
                    starts.push(time);
                }
                Decision::Cancel => {
                    in_flight.clear();
                    cancels.push(time);
                }
                Decision::Wait(_) | Decision::Idle => {}
            }
        }
        [starts, cancels]
    }

    #[test]
    fn barriers_that_cost_nothing_come_twice_a_second_although_each_takes_longer() {
        let [starts, cancels] = simulate(Duration::from_secs(2), false, false, Demand::default());
        assert!(starts.windows(2).all(|pair| pair[1] - pair[0] <= INTERVAL) && starts.len() < 125);
        assert_eq!(cancels, []);
    }

    #[test]
    fn barriers_that_stall_a_step_take_about_a_tenth_of_the_time() {
        let [starts, _] = simulate(Duration::from_secs(1), true, true, Demand::default());
        assert!((5..=7).contains(&starts.len()), "{starts:?}");
    }

    #[test]
    fn a_stuck_barrier_is_given_up_only_if_it_keeps_messages_waiting() {
        let [starts, cancels] = simulate(Duration::MAX, false, false, Demand::default());
        assert_eq!((starts.len(), cancels.len()), (MAX_IN_FLIGHT, 0));
        let [_, cancels] = simulate(Duration::MAX, true, false, Demand::default());
        assert!(cancels[0] < Duration::from_secs(4) && cancels.len() == 3, "{cancels:?}");
    }

    #[test]
    fn one_that_is_wanted_at_once_follows_the_last_with_no_pause() {
        let demand = Demand { has_changes: true, interval: Some(Duration::ZERO) };
        assert_eq!(simulate(2 * STEP, false, false, demand)[0].len(), 3000);
    }
}
