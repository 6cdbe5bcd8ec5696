//! Holds the controller to its targets, beside a sweep of fixed levels.

use super::load::{Layout, Load};
use super::service::Service;
use super::simulation::{Counts, Simulation};

/// The fixed levels that are tried, as multiples of the capacity.
const SWEEP: [f64; 8] = [0.5, 0.8, 1.0, 1.15, 1.3, 1.7, 2.3, 3.5];

/// The best level is the lowest that comes this close to the highest throughput.
const AS_GOOD: f64 = 0.98;

/// This binds the fixed levels too.
const MAX_REFUSED: f64 = 0.05;

/// Enough calls to know a fixed level's throughput to about 1.5% at worst.
const SWEEP_CALLS: f64 = 5000.0;

/// Means over the seeds, for one phase of a load.
#[derive(Debug)]
pub struct Score {
    pub title: String,
    /// As a share of the best fixed level's.
    pub throughput: f64,
    pub worst_throughput: f64,
    /// As multiples of the best level.
    pub in_flight: f64,
    pub peak_in_flight: f64,
    pub refused: f64,
}

struct Best {
    throughput: f64,
    levels: [f64; 2],
}

fn sweep(load: &Load, service: Service) -> Best {
    let grace = 10.0 * service.latency + 1.0;
    let seconds = grace
        + (SWEEP_CALLS * service.latency / service.capacity as f64).max(0.4 * (load.seconds - load.grace));
    let layout = Layout::Alone;
    let steady = Load { phases: vec![service], grace, seconds, layout, ..load.clone() };
    let mut levels =
        SWEEP.map(|times| ((times * service.capacity as f64).round() as usize).clamp(1, load.max)).to_vec();
    levels.dedup();
    let rate = |&level: &usize| {
        let counts = Simulation::run(&steady, Some([level; 2]), 0)[0];
        if counts.refused / counts.attempts - service.flakiness < MAX_REFUSED {
            counts.throughput
        } else {
            0.0
        }
    };
    let rates = Vec::from_iter(levels.iter().map(rate));
    let throughput = rates.iter().copied().fold(0.0, f64::max);
    let best = rates.iter().position(|&rate| rate >= AS_GOOD * throughput).unwrap();
    Best { throughput, levels: [levels[best] as f64; 2] }
}

fn best_for(load: &Load, phase: usize) -> Best {
    let first = sweep(load, load.phases[phase]);
    let Layout::Before(next) = load.layout else { return first };
    let second = sweep(load, next);
    Best { throughput: first.throughput.min(second.throughput), levels: [first.levels[0], second.levels[0]] }
}

/// `SEEDS=100..120` in the environment replaces the usual seeds.
fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("SEEDS").unwrap_or("1..4".into());
    let (first, end) = range.split_once("..").expect("SEEDS should be a range such as 1..4");
    first.parse().unwrap()..end.parse().unwrap()
}

fn score(load: &Load) -> Vec<Score> {
    let runs = Vec::from_iter(seeds().map(|seed| Simulation::run(load, None, seed)));
    let score_phase = |phase: usize| {
        let best = best_for(load, phase);
        let tallies = || runs.iter().map(|run| run[phase]);
        let mean = |of: &dyn Fn(Counts) -> f64| tallies().map(of).sum::<f64>() / runs.len() as f64;
        Score {
            title: load.title(phase),
            throughput: mean(&|counts| counts.throughput / best.throughput),
            worst_throughput: tallies()
                .map(|counts| counts.throughput / best.throughput)
                .fold(f64::MAX, f64::min),
            in_flight: mean(&|counts| {
                (counts.in_flight[0] / best.levels[0]).max(counts.in_flight[1] / best.levels[1])
            }),
            peak_in_flight: mean(&|counts| counts.peak_in_flight as f64 / best.levels[0]),
            refused: mean(&|counts| counts.refused / counts.attempts - load.phases[phase].flakiness),
        }
    };
    (0..load.phases.len()).map(score_phase).collect()
}

impl Score {
    fn is_on_target(&self) -> bool {
        self.throughput >= 0.9 && self.in_flight <= 2.0 && self.refused < MAX_REFUSED
    }
}

/// Scores each phase of each load, and prints a row for it.
pub fn score_all(loads: impl IntoIterator<Item = Load>) -> Vec<Score> {
    let scores = Vec::from_iter(loads.into_iter().flat_map(|load| score(&load)));
    for score in &scores {
        println!(
            "{:5.1}% (worst seed {:5.1}%), {:.2}x in flight, {:4.1}% refused: {}{}",
            100.0 * score.throughput,
            100.0 * score.worst_throughput,
            score.in_flight,
            100.0 * score.refused,
            score.title,
            if score.is_on_target() { "" } else { "  MISSED" },
        );
    }
    scores
}

#[track_caller]
pub fn meets_targets(loads: impl IntoIterator<Item = Load>) -> Vec<Score> {
    let scores = score_all(loads);
    assert!(scores.iter().all(Score::is_on_target));
    scores
}
