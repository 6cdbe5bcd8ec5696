//! Concurrency limits and rates over the last minutes, for charts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub(crate) const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 600;

/// One step or pool during one interval.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    /// A step's concurrency limit, or a pool's threads.
    pub level: f32,
    pub rate: f32,
}

/// Samples of several steps or of one pool, latest first. Intervals in which nothing happened may be missing.
#[derive(Clone, Default)]
pub(crate) struct History(VecDeque<(Instant, Box<[Sample]>)>);

impl History {
    pub fn add(&mut self, time: Instant, samples: Box<[Sample]>) {
        self.0.truncate(MAX_SAMPLES - 1);
        self.0.push_front((time, samples));
    }

    pub fn latest(&self, position: usize) -> Sample {
        self.0.front().and_then(|(_, samples)| samples.get(position).copied()).unwrap_or_default()
    }

    /// Whether all the latest rates are zero.
    pub fn is_idle(&self) -> bool {
        self.0.front().is_none_or(|(_, samples)| samples.iter().all(|sample| sample.rate == 0.0))
    }

    /// The samples at `position`, oldest first, each with its time in seconds relative to `end`.
    pub fn series(&self, position: usize, end: Instant) -> Vec<(f32, Sample)> {
        let interval = SAMPLE_INTERVAL.as_secs_f32();
        // What stands for the missing intervals, if there are some between `series` and `time`.
        let idle_before = |series: &[(f32, Sample)], time: f32| {
            let &(last_time, last) = series.last()?;
            (time - last_time > 2.0 * interval).then_some(Sample { rate: 0.0, ..last })
        };
        let mut series = Vec::new();
        for (time, samples) in self.0.iter().rev() {
            let time = -end.saturating_duration_since(*time).as_secs_f32();
            if let Some(idle) = idle_before(&series, time) {
                series.push((time - interval, idle));
            }
            series.push((time, samples.get(position).copied().unwrap_or_default()));
        }
        if let Some(idle) = idle_before(&series, 0.0) {
            series.push((0.0, idle));
        }

        let start = -interval * MAX_SAMPLES as f32;
        let first = series.iter().rposition(|&(time, _)| time < start).unwrap_or(0);
        series[first..].iter().map(|&(time, sample)| (time.max(start), sample)).collect()
    }
}
