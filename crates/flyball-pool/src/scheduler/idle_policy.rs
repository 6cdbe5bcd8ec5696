//! The idle policy: how many idle threads an `auto` pool keeps, by the sizing model. It is pure: the time
//! is passed in.

use std::time::{Duration, Instant};

use crate::sizing::{Costs, Demand};

/// Past demand loses half its weight each time this passes.
const HALF_LIFE: Duration = Duration::from_secs(5);

/// The factor by which one observation moves a [`MedianLatency`].
const STEP: f64 = 1.1;

/// Why the number of threads awake changed.
#[derive(Clone, Copy)]
pub(super) enum Transition {
    Started,
    Woke,
    SleptOrLeft,
}

/// Demand is taken as the number of threads awake. That is true demand cut off at the pool's limit, which
/// leaves the best size up to that limit unchanged, and it moves only when a thread sleeps or wakes, so a
/// busy pool reads no clock.
pub(super) struct IdlePolicy {
    /// Indexed by the number of threads awake.
    seconds_at: Vec<f64>,
    awake: usize,
    since: Instant,
    halved_at: Instant,
    /// c1: from asking the system for a thread until it runs.
    pub start: MedianLatency,
    /// c2: from notifying a sleeping thread until it runs.
    pub wake: MedianLatency,
}

impl IdlePolicy {
    pub fn new(now: Instant) -> Self {
        Self {
            seconds_at: vec![0.0],
            awake: 0,
            since: now,
            halved_at: now,
            start: MedianLatency::default(),
            wake: MedianLatency::default(),
        }
    }

    pub fn record(&mut self, transition: Transition, awake: usize, now: Instant) {
        self.observe(awake, now);
        match transition {
            Transition::Started => self.start.end(now),
            Transition::Woke => self.wake.end(now),
            Transition::SleptOrLeft => {}
        }
    }

    fn observe(&mut self, awake: usize, now: Instant) {
        let halvings = (now - self.halved_at).div_duration_f64(HALF_LIFE);
        if halvings >= 1.0 {
            let decay = (-halvings).exp2();
            for seconds in &mut self.seconds_at {
                *seconds *= decay;
            }
            self.halved_at = now;
        }
        // However long the last level lasted, most of that time has decayed too.
        self.seconds_at[self.awake] += (now - self.since).min(2 * HALF_LIFE).as_secs_f64();
        self.seconds_at.resize(self.seconds_at.len().max(awake + 1), 0.0);
        self.awake = awake;
        self.since = now;
    }

    /// The model's best size, or 1 until both costs have been seen.
    pub fn threads_to_keep(&self) -> usize {
        self.advised_threads().unwrap_or(1)
    }

    fn advised_threads(&self) -> Option<usize> {
        let costs = Costs::new(self.start.seconds?, self.wake.seconds?).ok()?;
        let levels = (0_u32..).map(f64::from).zip(self.seconds_at.iter().copied());
        let advice = Demand::from_weighted(levels).ok()?.advise(costs).ok()?;
        advice.threads.try_into().ok()
    }
}

/// A running estimate of a median. A mean would follow the rare waits for a CPU, which are far longer.
#[derive(Default)]
pub(super) struct MedianLatency {
    begun: Option<Instant>,
    seconds: Option<f64>,
}

impl MedianLatency {
    pub fn begin(&mut self, now: Instant) {
        self.begun.get_or_insert(now);
    }

    fn end(&mut self, now: Instant) {
        let Some(begun) = self.begun.take().filter(|&begun| begun < now) else { return };
        let seen = (now - begun).as_secs_f64();
        self.seconds =
            Some(self.seconds.map_or(seen, |estimate| seen.clamp(estimate / STEP, estimate * STEP)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Simulation {
        idle_policy: IdlePolicy,
        now: Instant,
    }

    impl Simulation {
        fn with_costs(start_micros: u64, wake_micros: u64) -> Self {
            let now = Instant::now();
            let mut idle_policy = IdlePolicy::new(now);
            for (latency, micros) in
                [(&mut idle_policy.start, start_micros), (&mut idle_policy.wake, wake_micros)]
            {
                latency.begin(now);
                latency.end(now + Duration::from_micros(micros));
            }
            Self { idle_policy, now }
        }

        /// Repeats a second made of (threads awake, milliseconds), and returns how many threads to keep.
        fn run(&mut self, seconds: u32, pattern: &[(usize, u64)]) -> usize {
            for &(awake, millis) in (0..seconds).flat_map(|_| pattern) {
                self.idle_policy.observe(awake, self.now);
                self.now += Duration::from_millis(millis);
            }
            self.idle_policy.observe(0, self.now);
            self.idle_policy.threads_to_keep()
        }
    }

    const BURSTS: &[(usize, u64)] = &[(8, 150), (4, 250), (0, 600)];

    #[test]
    fn cheaper_wake_ups_keep_more_threads() {
        let kept = [10, 30, 50, 120].map(|wake| Simulation::with_costs(100, wake).run(30, BURSTS));
        assert_eq!(kept, [8, 4, 1, 1]);
    }

    #[test]
    fn threads_outlast_a_pause_but_not_a_long_silence() {
        let mut simulation = Simulation::with_costs(100, 10);
        simulation.run(3600, BURSTS);
        assert_eq!(simulation.run(1, &[(0, 1000)]), 8);
        assert_eq!(simulation.run(20, &[(0, 1000)]), 1);
    }

    #[test]
    fn a_day_of_silence_does_not_hide_new_demand() {
        let mut simulation = Simulation::with_costs(100, 30);
        simulation.run(1, &[(0, 86_400_000)]);
        assert_eq!(simulation.run(30, BURSTS), 4);
    }

    #[test]
    fn one_slow_wake_up_does_not_change_the_answer() {
        let mut simulation = Simulation::with_costs(100, 30);
        simulation.idle_policy.wake.begin(simulation.now);
        simulation.idle_policy.wake.end(simulation.now + Duration::from_secs(1));
        assert_eq!(simulation.run(30, BURSTS), 4);
    }
}
