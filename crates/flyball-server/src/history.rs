//! Levels and rates over the last minutes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The time from one reading to the next.
pub(crate) const BEAT: Duration = Duration::from_secs(1);
const MAX_BEATS: usize = 600;

/// One step or pool during one beat.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub level: f32,
    pub rate: f32,
}

/// Readings of several things. Beats in which nothing happened may be missing.
#[derive(Clone, Default)]
pub(crate) struct History(VecDeque<(Instant, Box<[Reading]>)>);

impl History {
    pub fn add(&mut self, time: Instant, readings: Box<[Reading]>) {
        self.0.truncate(MAX_BEATS - 1);
        self.0.push_front((time, readings));
    }

    pub fn latest(&self, position: usize) -> Reading {
        self.0.front().and_then(|(_, readings)| readings.get(position).copied()).unwrap_or_default()
    }

    pub fn is_still(&self) -> bool {
        self.0.front().is_none_or(|(_, readings)| readings.iter().all(|reading| reading.rate == 0.0))
    }

    /// The readings of one thing up to `end`, oldest first, each with its seconds before that.
    pub fn series(&self, position: usize, end: Instant) -> Vec<(f32, Reading)> {
        let (mut series, span) = (Vec::<(f32, Reading)>::new(), BEAT.as_secs_f32() * MAX_BEATS as f32);
        let still = |reading: Reading| Reading { rate: 0.0, ..reading };
        for (time, readings) in self.0.iter().rev() {
            let (time, beat) = (-end.saturating_duration_since(*time).as_secs_f32(), BEAT.as_secs_f32());
            let gap = series
                .last()
                .filter(|(last, _)| time - last > 2.0 * beat)
                .map(|&(_, last)| (time - beat, still(last)));
            series.extend(gap.into_iter().chain([(time, readings[position])]));
        }
        let rest = series
            .last()
            .filter(|(last, _)| -last > 2.0 * BEAT.as_secs_f32())
            .map(|&(_, last)| (0.0, still(last)));
        series.extend(rest);
        let first = series.iter().rposition(|&(time, _)| time < -span).unwrap_or(0);
        series.drain(first..).map(|(time, reading)| (time.max(-span), reading)).collect()
    }
}
