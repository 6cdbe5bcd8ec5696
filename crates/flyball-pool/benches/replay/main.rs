//! The sizing model put to the test: bursty demand replayed on real threads, with one thread per task and
//! at each pool size.
//!
//! `cargo bench -p flyball-pool --features bench --bench replay [-- PICTURE.svg]`

mod picture;
mod player;

use std::error::Error;

use flyball_pool::sizing::{Costs, Demand};
use player::Player;

const BURSTS: usize = 150;
const LARGEST_BURST: usize = 16;
const LARGEST_POOL: usize = 20;
const ROUNDS: usize = 21;

/// Microseconds saved in each burst, against one thread per task.
struct Gain {
    threads: usize,
    predicted: f64,
    /// The prediction if only the pooled threads that a burst uses cost c2.
    predicted_if_idle_is_free: f64,
    /// One for each round, lowest first.
    rounds: Vec<f64>,
}

impl Gain {
    fn measured(&self) -> f64 {
        self.rounds[ROUNDS / 2]
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let bursts = bursts();
    let demand = Demand::from_samples(bursts.iter().map(|&tasks| tasks as f64))?;
    let saving_only = Costs::new(1.0, 0.0)?;

    let players = Vec::from_iter((0..=LARGEST_POOL).map(Player::with_pool_of));
    let mut rounds = Vec::new();
    let mut costs_seen = Vec::new();
    for _ in 0..ROUNDS {
        // The costs drift, so they are measured all through the replay.
        costs_seen.push(Costs::measure()?);
        rounds.push(mean_micros(&players, &bursts));
    }
    let costs = Costs::new(median_micros(&costs_seen, Costs::c1), median_micros(&costs_seen, Costs::c2))?;
    let gains = Vec::from_iter((1..=LARGEST_POOL).map(|threads| {
        let mut rounds = Vec::from_iter(rounds.iter().map(|micros| micros[0] - micros[threads]));
        rounds.sort_by(f64::total_cmp);
        let reused = demand.gain(threads as f64, saving_only);
        let predicted_if_idle_is_free = (costs.c1() - costs.c2()) * reused;
        Gain { threads, predicted: demand.gain(threads as f64, costs), predicted_if_idle_is_free, rounds }
    }));

    // As `flyball advise` does by default.
    let default_costs = Costs::from_zeta(demand.zeta_if_idle_is_free())?;
    let advised = &gains[demand.advise(default_costs)?.threads as usize - 1];
    let best = gains.iter().max_by(|a, b| a.measured().total_cmp(&b.measured())).unwrap_or(advised);
    report(costs, &gains, advised, best);
    if let Some(path) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        picture::draw(&path, &bursts, &gains, advised, best)?;
    }
    Ok(())
}

/// The paper's gamma density stretched to a mean of 5 and rounded up. The same on every run.
fn bursts() -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(2019);
    let mut exponential = || -(1.0 - random.f64()).ln();
    let sizes = std::iter::repeat_with(|| (2.5 * (exponential() + exponential())).ceil() as usize);
    sizes.filter(|tasks| (1..=LARGEST_BURST).contains(tasks)).take(BURSTS).collect()
}

/// Each player's mean time for a burst. They take turns, so that all meet the same noise.
fn mean_micros(players: &[Player], bursts: &[usize]) -> Vec<f64> {
    let mut means = vec![0.0; players.len()];
    let mut turns = Vec::from_iter(0..players.len());
    for &tasks in bursts {
        fastrand::shuffle(&mut turns);
        for &turn in &turns {
            means[turn] += players[turn].play(tasks).as_secs_f64() * 1e6 / bursts.len() as f64;
        }
    }
    means
}

fn median_micros(costs: &[Costs], seconds: fn(Costs) -> f64) -> f64 {
    let mut seen = Vec::from_iter(costs.iter().copied().map(seconds));
    seen.sort_by(f64::total_cmp);
    seen[seen.len() / 2] * 1e6
}

fn report(costs: Costs, gains: &[Gain], advised: &Gain, best: &Gain) {
    println!("c1 = {:.1} µs, c2 = {:.1} µs, zeta = {:.2}\n", costs.c1(), costs.c2(), costs.zeta());
    println!(
        "| Threads | Predicted gain (µs a burst) | If idle threads are free | Measured |\n|---|---|---|---|"
    );
    for gain in gains {
        let Gain { threads, predicted, predicted_if_idle_is_free, .. } = gain;
        println!("| {threads} | {predicted:.0} | {predicted_if_idle_is_free:.0} | {:.0} |", gain.measured());
    }
    let share = 100.0 * advised.measured() / best.measured();
    println!("\nAdvised: {}, with {share:.0}% of the gain of the best, {}", advised.threads, best.threads);
}
