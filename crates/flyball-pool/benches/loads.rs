//! The controller on generated loads, in simulation. Usage: `loads [FIRST_SEED]`.

// The tests use the rest of these modules.
#![expect(dead_code)]

#[path = "../tests/pool/control/generated.rs"]
mod generated;
#[path = "../tests/pool/control/load.rs"]
mod load;
#[path = "../tests/pool/control/service.rs"]
mod service;
#[path = "../tests/pool/control/simulation.rs"]
mod simulation;

use generated::{Score, best_rates, generate, score};
use load::{Layout, Load};
use service::{Jitter, Kind};

const LOADS: u64 = 1500;

/// The controller's constants were chosen on seeds below 1,500.
const DEFAULT_FIRST_SEED: u64 = 100_000;

type Group = (&'static str, fn(&Load) -> bool);

const GROUPS: [Group; 9] = [
    ("All", |_| true),
    ("Mixed or Pareto latencies", |load| {
        matches!(load.phases[0].jitter, Jitter::Mixed(..) | Jitter::Pareto(_))
    }),
    ("A token bucket", |load| load.phases[0].bucket.is_some()),
    ("Pauses", |load| load.phases[0].pauses.is_some()),
    ("Random refusals", |load| load.phases[0].flakiness > 0.0),
    ("Bursts", |load| load.bursts.is_some()),
    ("A shift", |load| load.phases.len() > 1),
    ("A rival client", |load| matches!(load.layout, Layout::Shared(_))),
    ("A service that collapses", |load| load.phases[0].kind == Kind::Collapses),
];

fn main() {
    let first = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(DEFAULT_FIRST_SEED);
    let mut results: Vec<(Load, Score)> = Vec::new();
    for seed in first..first + LOADS {
        let load = generate(seed);
        let score = score(&load, &best_rates(&load, seed), seed);
        if score.throughput < 0.9 {
            eprintln!("{seed}: {:.0}%, {}", 100.0 * score.throughput, load.title(load.phases.len() - 1));
        }
        results.push((load, score));
    }
    println!(
        "| Loads | Count | Mean ÷ the best fixed level | Under 90% | Over 5% refused |\n|---|---|---|---|---|"
    );
    for (name, is_member) in GROUPS {
        let scores =
            Vec::from_iter(results.iter().filter(|(load, _)| is_member(load)).map(|(_, score)| score));
        let mean = scores.iter().map(|score| score.throughput).sum::<f64>() / scores.len() as f64;
        let slow = scores.iter().filter(|score| score.throughput < 0.9).count();
        let refused = scores.iter().filter(|score| score.refused > 0.05).count();
        println!("| {name} | {} | {:.1}% | {slow} | {refused} |", scores.len(), 100.0 * mean);
    }
}
