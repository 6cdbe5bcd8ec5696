//! From 5 s after the start or a change: 90% of the best fixed level's throughput, at most twice the best
//! level in flight, and under 5% refused.

use super::generated::{best_rates, generate, score};
use super::load::{Layout, Load, load, service};
use super::score::{meets_targets, score_all};
use super::service::Jitter::{Exponential, LogNormal, Mixed, Stragglers};
use super::service::Kind::{self, Bends, Collapses, Computes, Locks, Meters, Queues, Refuses, Softens};

/// Best levels from 2 to 1000 and latencies from 1 ms to 500 ms.
fn all_sizes(kind: Kind) -> [Load; 9] {
    [
        load(kind, 2, 1),
        load(kind, 2, 100),
        load(kind, 4, 20).jitter(Exponential),
        load(kind, 16, 5).jitter(LogNormal(1.0)),
        load(kind, 16, 500),
        load(kind, 48, 20),
        load(kind, 200, 100).jitter(Exponential),
        load(kind, 1000, 500),
        load(kind, 1000, 500).jitter(LogNormal(0.8)),
    ]
}

fn tenfold_moves(kind: Kind) -> [Load; 3] {
    [
        load(kind, 4, 10).then(40, 10).then(4, 10),
        load(kind, 80, 20).then(8, 20).then(80, 20),
        load(kind, 50, 200).then(500, 200),
    ]
}

#[test]
fn a_service_that_queues() {
    meets_targets(all_sizes(Queues));
}

#[test]
fn a_service_that_collapses() {
    meets_targets(all_sizes(Collapses));
}

#[test]
fn a_service_that_refuses() {
    meets_targets(all_sizes(Refuses));
}

#[test]
fn a_service_that_refuses_a_client_that_backs_off() {
    meets_targets(all_sizes(Refuses).map(Load::backing_off));
}

#[test]
fn capacity_that_moves_tenfold() {
    meets_targets([Queues, Collapses, Refuses].into_iter().flat_map(tenfold_moves));
}

#[test]
fn capacity_that_moves_under_a_client_that_backs_off() {
    meets_targets(tenfold_moves(Refuses).map(Load::backing_off));
}

#[test]
fn latency_that_moves_tenfold() {
    meets_targets([Queues, Collapses].map(|kind| load(kind, 32, 10).then(32, 100).then(32, 10)));
}

#[test]
fn work_that_computes_or_locks() {
    meets_targets([
        load(Computes, 2, 1),
        load(Computes, 8, 50).jitter(Exponential),
        load(Computes, 32, 200),
        load(Locks, 5, 5),
        load(Locks, 20, 50).jitter(Exponential),
    ]);
}

#[test]
fn work_that_sleeps_until_the_ceiling_or_the_client_limits_it() {
    meets_targets([
        load(Queues, 256, 100).at_most(256),
        load(Queues, 1000, 500).at_most(1000).jitter(Exponential),
        load(Meters, 100, 10).jitter(Exponential),
    ]);
}

#[test]
fn a_soft_knee() {
    meets_targets(
        [Softens, Bends].into_iter().flat_map(|kind| {
            [load(kind, 4, 10), load(kind, 48, 20).jitter(Exponential), load(kind, 300, 200)]
        }),
    );
}

#[test]
fn a_limit_on_the_rate() {
    meets_targets([load(Meters, 10, 20), load(Meters, 100, 100).jitter(Exponential)].map(Load::backing_off));
}

#[test]
fn refusals_that_have_nothing_to_do_with_load() {
    meets_targets(
        [0.002, 0.02, 0.1]
            .into_iter()
            .flat_map(|share| {
                [
                    load(Queues, 48, 20).flaky(share),
                    load(Collapses, 8, 50).flaky(share),
                    load(Queues, 400, 200).flaky(share),
                ]
            })
            .map(|load| load.lasting(15.0, 30.0)),
    );
}

#[test]
fn two_steps_in_series() {
    meets_targets([
        load(Queues, 8, 10).layout(Layout::Before(service(Queues, 100, 100))),
        load(Queues, 200, 100).layout(Layout::Before(service(Collapses, 16, 10))),
        load(Collapses, 64, 20).layout(Layout::Before(service(Refuses, 50, 50))),
        load(Refuses, 20, 20).backing_off().layout(Layout::Before(service(Collapses, 100, 50))),
    ]);
}

#[test]
fn two_clients_of_one_service() {
    let together = |kind| load(kind, 48, 20).layout(Layout::Shared(0.0)).lasting(5.0, 30.0);
    meets_targets([Queues, Collapses, Refuses].map(together));
}

/// It cannot know the unloaded latency, so the two may keep more in flight than the target allows.
#[test]
fn a_client_that_joins_a_busy_service_starts_no_arms_race() {
    let loads = [Queues, Collapses, Refuses]
        .map(|kind| [load(kind, 16, 20).jitter(Exponential), load(kind, 200, 200)]);
    let joined = loads.into_iter().flatten().map(|load| load.layout(Layout::Shared(3.0)).lasting(8.0, 50.0));
    for score in score_all(joined) {
        assert!(score.throughput > 0.8 && score.in_flight < 4.0 && score.refused < 0.05, "{score:?}");
    }
}

/// The calls that were under way take a hundred times as long, and the slowest outlast the usual 5 s.
#[test]
fn a_tenfold_collapse_with_heavy_jitter_is_left_behind_with_its_calls() {
    let drop = |jitter| load(Collapses, 80, 20).jitter(jitter).then(8, 20).lasting(20.0, 35.0);
    meets_targets([LogNormal(0.5), Exponential].map(drop));
}

/// Each slow call stops the input, which makes every reading noisy.
#[test]
fn ordered_output_with_heavy_jitter_comes_close() {
    let loads = [Queues, Collapses]
        .map(|kind| [load(kind, 48, 20).jitter(LogNormal(1.0)), load(kind, 100, 100).jitter(Exponential)]);
    for score in score_all(loads.into_iter().flatten().map(|load| load.ordered(512).lasting(5.0, 40.0))) {
        assert!(score.throughput > 0.8 && score.in_flight <= 2.0, "{score:?}");
    }
}

/// The controller's constants were chosen without these.
#[test]
fn held_out_loads() {
    let scores = score_all([
        load(Queues, 3, 2).jitter(Stragglers),
        load(Queues, 120, 40).jitter(Stragglers),
        load(Queues, 700, 300).jitter(LogNormal(0.5)).then(70, 300),
        load(Collapses, 7, 30).jitter(LogNormal(0.5)),
        load(Collapses, 30, 15).jitter(Stragglers),
        load(Collapses, 600, 150).jitter(LogNormal(0.4)),
        load(Refuses, 25, 250).jitter(Stragglers).backing_off(),
        load(Refuses, 300, 80).then(30, 80).then(300, 80).backing_off(),
        load(Softens, 10, 60).then(100, 60),
        load(Computes, 4, 10).jitter(LogNormal(0.7)).then(16, 10),
        load(Locks, 100, 80),
    ]);
    let mean = scores.iter().map(|score| score.throughput).sum::<f64>() / scores.len() as f64;
    assert!(mean >= 0.95, "{mean}");
}

#[test]
fn commands_that_take_seconds_converge_without_flooding() {
    let commands = [
        load(Computes, 2, 3000),
        load(Computes, 8, 2000).jitter(LogNormal(0.5)),
        load(Collapses, 16, 2000),
        load(Queues, 64, 5000),
    ];
    for score in meets_targets(commands.map(|load| load.lasting(60.0, 300.0))) {
        assert!(score.peak_in_flight <= 4.0, "{score:?}");
    }
}

#[test]
fn a_few_slow_calls_among_many_quick_ones() {
    let loads =
        [load(Queues, 64, 307).jitter(Mixed(0.3, 100.0)), load(Queues, 8, 50).jitter(Mixed(0.1, 40.0))];
    for load in loads.map(|load| load.lasting(10.0, 60.0)) {
        let best = best_rates(&load, 0);
        assert!((1..4).all(|seed| score(&load, &best, seed).throughput > 0.9), "{}", load.title(0));
    }
}

/// At first, every call in flight may be a slow one, and a burst of quick ones waits for the client.
#[test]
fn a_few_slow_calls_do_not_stop_the_first_rise() {
    let load = load(Queues, 300, 109).jitter(Mixed(0.1, 100.0)).lasting(0.01, 12.0);
    let best = best_rates(&load, 0);
    let scores = Vec::from_iter((1..5).map(|seed| score(&load, &best, seed).throughput));
    assert!(scores.iter().all(|&score| score > 0.6), "{scores:?}");
}

/// One call at a time is already too many for the first, and two are for the second.
#[test]
fn a_token_bucket_is_paced_to() {
    let loads = [load(Queues, 100, 5).metered(40.0, 20.0), load(Queues, 100, 50).metered(30.0, 5.0)];
    for load in loads.map(|load| load.backing_off().lasting(20.0, 80.0)) {
        let allowed = [load.phases[0].bucket.unwrap().per_second];
        for score in (1..4).map(|seed| score(&load, &allowed, seed)) {
            assert!(score.throughput > 0.9 && score.refused < 0.05, "{}", load.title(0));
        }
    }
}

/// Its bucket is first taken for a limit on the number in flight.
#[test]
fn pacing_is_taken_up_again_when_far_fewer_in_flight_are_refused() {
    let load = generate(1206);
    assert!(score(&load, &best_rates(&load, 1206), 1206).throughput > 0.9);
}

/// A sample of what the benchmark `loads` runs.
#[test]
fn generated_loads() {
    let loads = (0..12).map(generate);
    let scores = Vec::from_iter(loads.map(|load| score(&load, &best_rates(&load, 1), 1).throughput));
    assert!(scores.iter().sum::<f64>() > 0.93 * scores.len() as f64, "{scores:?}");
}
