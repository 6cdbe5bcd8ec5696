//! Seeded loads of all kinds, and how near the controller comes to the best fixed level on each.

use fastrand::Rng;

use super::load::{Layout, Load, load};
use super::service::{Jitter, Kind, Service};
use super::simulation::{Counts, Simulation};

/// Each phase lasts this long, and its first seconds are not scored.
const SECONDS: f64 = 70.0;
const GRACE: f64 = 10.0;

/// Below what the simulated client can send.
const MAX_RATE: f64 = 2000.0;

/// The fixed levels that are tried, as multiples of the one that is just enough in theory.
const SWEEP: [f64; 10] = [0.5, 0.7, 0.85, 0.95, 1.0, 1.15, 1.4, 2.0, 3.0, 4.5];

/// A fixed level with more refusals than this, beyond the random ones, does not count as the best.
const MAX_REFUSED: f64 = 0.05;

pub struct Score {
    /// As a share of the best fixed level's, and at most 1, so that a win on one load hides no loss on another.
    pub throughput: f64,
    /// The share of the attempts, less the random refusals.
    pub refused: f64,
}

/// Evenly spread in its logarithm.
fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn any_jitter(random: &mut Rng) -> Jitter {
    match random.u8(..8) {
        0..3 => Jitter::LogNormal(between(random, 0.05, 1.2)),
        3 => Jitter::Exponential,
        4 | 5 => Jitter::Mixed(between(random, 0.02, 0.5), between(random, 5.0, 100.0)),
        _ => Jitter::Pareto(between(random, 1.2, 3.0)),
    }
}

pub fn generate(seed: u64) -> Load {
    use Kind::{Bends, Collapses, Computes, Locks, Queues, Refuses, Softens};
    let random = &mut Rng::with_seed(seed);
    let kinds =
        [Queues, Queues, Queues, Softens, Bends, Computes, Locks, Collapses, Collapses, Refuses, Refuses];
    let millis = between(random, 3.0, 400.0) as u32;
    let latency = f64::from(millis) / 1e3;
    let any_capacity = |random: &mut Rng| between(random, 2.0, (MAX_RATE * latency).min(500.0)) as usize;
    let capacity = any_capacity(random);
    let mut load = load(random.choice(kinds).unwrap(), capacity, millis)
        .jitter(any_jitter(random))
        .lasting(GRACE, SECONDS)
        .backing_off();

    if random.f64() < 0.15 {
        let per_second = (capacity as f64 / latency / between(random, 2.0, 20.0)).max(2.0);
        load = load.metered(per_second, (per_second * between(random, 0.1, 3.0)).max(2.0));
    } else if random.f64() < 0.15 {
        load = load.flaky(between(random, 0.001, 0.05));
    }
    if random.f64() < 0.15 {
        load.phases[0].pauses = Some((between(random, 3.0, 20.0), between(random, 0.05, 1.0)));
    }
    match random.u8(..20) {
        0..3 => {
            let per_second =
                load.phases[0].bucket.map_or(capacity as f64 / latency, |bucket| bucket.per_second);
            load.bursts =
                Some(((per_second * between(random, 1.0, 10.0)) as usize, between(random, 0.5, 10.0)));
        }
        3..5 => load = load.layout(Layout::Shared(10.0 * random.f64())),
        5..8 => load = load.then(any_capacity(random), millis),
        8 => load = load.then(capacity, (f64::from(millis) * between(random, 1.5, 5.0)) as u32),
        _ => {}
    }
    load
}

/// With a bucket, calls are what is scarce. Otherwise work is.
fn rate(service: &Service, counts: Counts) -> f64 {
    if service.bucket.is_some() { counts.throughput } else { counts.work }
}

/// The rate at the best fixed level, for each phase. With the same seed, it meets the same calls as the controller.
pub fn best_rates(load: &Load, seed: u64) -> Vec<f64> {
    let best_of = |&service: &Service| {
        let alone = Load { phases: vec![service], layout: Layout::Alone, ..load.clone() };
        let enough =
            service.bucket.map_or(service.capacity as f64, |bucket| bucket.per_second * service.latency);
        let mut levels = SWEEP.map(|times| ((times * enough).round() as usize).max(1)).to_vec();
        levels.dedup();
        let runs = levels.iter().map(|&level| (level, Simulation::run(&alone, Some([level; 2]), seed)[0]));
        runs.filter(|(level, counts)| {
            *level == 1 || counts.refused / counts.attempts - service.flakiness < MAX_REFUSED
        })
        .map(|(_, counts)| rate(&service, counts))
        .fold(0.0, f64::max)
    };
    load.phases.iter().map(best_of).collect()
}

/// That of its worse phase.
pub fn score(load: &Load, best_rates: &[f64], seed: u64) -> Score {
    let mut score = Score { throughput: 1.0, refused: 0.0 };
    for (phase, counts) in Simulation::run(load, None, seed).into_iter().enumerate() {
        let service = &load.phases[phase];
        score.throughput = score.throughput.min(rate(service, counts) / best_rates[phase]);
        score.refused = score.refused.max(counts.refused / counts.attempts - service.flakiness);
    }
    score
}
