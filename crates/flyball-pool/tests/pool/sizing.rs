//! The sizing model against the paper and against plain arithmetic.

use std::path::Path;
use std::{env, fs};

use flyball_pool::sizing::{Costs, Demand, SizingError};

const PAPER: [Demand; 4] = [Demand::UNIFORM, Demand::EXPONENTIAL, Demand::PARETO, Demand::GAMMA];

fn best(demand: &Demand, zeta: f64) -> u64 {
    demand.advise(Costs::from_zeta(zeta).unwrap()).unwrap().threads
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-7, "found {found}, expected {expected}");
}

/// Simpson's rule.
fn integrate(function: impl Fn(f64) -> f64, from: f64, to: f64) -> f64 {
    const PANELS: u32 = 2000;
    let width = (to - from) / f64::from(PANELS);
    let panel = |left: f64| function(left) + 4.0 * function(left + width / 2.0) + function(left + width);
    (0..PANELS).map(|at| panel(from + f64::from(at) * width)).sum::<f64>() * width / 6.0
}

#[test]
#[ignore = "needs FLYBALL_SHARED"]
fn all_40_cells_of_the_papers_table_are_computed() {
    let shared =
        env::var_os("FLYBALL_SHARED").expect("FLYBALL_SHARED must name the folder that holds cases/");
    let table = fs::read_to_string(Path::new(&shared).join("cases/pool-size-table.csv")).unwrap();
    let rows = Vec::from_iter(table.lines());
    assert_eq!((rows[0], rows.len()), ("zeta,uniform,exponential,pareto,gamma", 11));
    for row in &rows[1..] {
        let (zeta, cells) = row.split_once(',').unwrap();
        let computed = PAPER.map(|demand| best(&demand, zeta.parse().unwrap()).to_string());
        assert_eq!(computed.join(","), cells, "zeta = {zeta}");
    }
}

#[test]
fn the_papers_densities_give_its_formulas_for_the_gain() {
    let c1 = 69.0;
    let c2 = 4.7;
    for n in (1..=10).map(f64::from) {
        let formulas = [
            (c1 - c2) * n - 0.05 * c1 * n * n,
            c1 * (1.0 - (-n).exp()) - c2 * n,
            c1 * (1.0 + n.ln()) - c2 * n,
            c1 * (2.0 - (n + 2.0) * (-n).exp()) - c2 * n,
        ];
        for (demand, formula) in PAPER.iter().zip(formulas) {
            assert_close(demand.gain(n, Costs::new(c1, c2).unwrap()), formula);
        }
    }
}

#[test]
fn the_gain_peaks_where_demand_exceeds_the_size_zeta_of_the_time() {
    let zeta = 0.01_f64;
    assert_close(Demand::UNIFORM.share_above(10.0 * (1.0 - zeta)), zeta);
    assert_close(Demand::EXPONENTIAL.share_above(-zeta.ln()), zeta);
    assert_close(Demand::PARETO.share_above(1.0 / zeta), zeta);
    assert!(Demand::GAMMA.share_above(6.635) > zeta && Demand::GAMMA.share_above(6.645) < zeta);
    assert_eq!(PAPER.map(|demand| best(&demand, zeta)), [10, 5, 100, 7]);
}

#[test]
fn closed_forms_agree_with_numerical_integration_of_the_densities() {
    type Case = (Result<Demand, SizingError>, fn(f64) -> f64, f64, f64);
    let endless = f64::INFINITY;
    let cases: [Case; 9] = [
        (Ok(Demand::UNIFORM), |_| 0.1, 0.0, 10.0),
        (Ok(Demand::EXPONENTIAL), |x| (-x).exp(), 0.0, endless),
        (Ok(Demand::PARETO), |x| x.powi(-2), 1.0, endless),
        (Ok(Demand::GAMMA), |x| x * (-x).exp(), 0.0, endless),
        (Demand::uniform(2.0, 6.0), |_| 0.25, 2.0, 6.0),
        (Demand::exponential(4.0), |x| (-x / 4.0).exp() / 4.0, 0.0, endless),
        (Demand::pareto(3.0, 2.0), |x| 24.0 * x.powi(-4), 2.0, endless),
        (Demand::pareto(0.5, 4.0), |x| x.powf(-1.5), 4.0, endless),
        (Demand::gamma(4.0, 2.0), |x| x.powi(3) * (-x / 2.0).exp() / 96.0, 0.0, endless),
    ];
    for (demand, density, lowest, highest) in cases {
        let demand = demand.unwrap();
        for n in [0.0_f64, 0.5, 1.0, 3.0, 7.5, 25.0] {
            let end = n.clamp(lowest, highest);
            let above = 1.0 - integrate(density, lowest, end);
            let served = integrate(|x| x * density(x), lowest, end) + n * above;
            assert_close(demand.share_above(n), above);
            assert_close(demand.gain(n, Costs::new(2.0, 0.3).unwrap()), 2.0 * served - 0.3 * n);
        }
    }
}

#[test]
fn advice_on_samples_is_what_trying_every_size_finds() {
    // Sixteen samples and costs in sixteenths keep the sums exact, so ties are real ones.
    let samples = [0.0, 0.0, 1.0, 2.0, 2.0, 2.5, 3.0, 3.0, 3.0, 5.0, 8.0, 8.0, 13.0, 21.0, 34.0, 55.0];
    let demand = Demand::from_samples(samples).unwrap();
    for zeta in (0..=20).map(|sixteenths| f64::from(sixteenths) / 16.0) {
        let gain = |n: u64| samples.iter().map(|x| x.min(n as f64)).sum::<f64>() / 16.0 - zeta * n as f64;
        let by_trying = (1..100).reduce(|best, n| if gain(n) > gain(best) { n } else { best }).unwrap();
        let advice = demand.advise(Costs::from_zeta(zeta).unwrap()).unwrap();
        assert_eq!((advice.threads, advice.gain), (by_trying, gain(by_trying)), "zeta = {zeta}");
    }
}

#[test]
fn a_tie_goes_to_the_smaller_size() {
    assert_eq!([0.05, 0.15, 0.35].map(|zeta| best(&Demand::UNIFORM, zeta)), [9, 8, 6]);
}

#[test]
fn one_thread_is_advised_when_pooling_does_not_pay() {
    assert_eq!(PAPER.map(|demand| best(&demand, 1.5)), [1; 4]);
}

#[test]
fn bad_input_names_the_cause() {
    let complaints = [
        (Costs::new(-1.0, 1.0).err(), "the cost c1 must be a finite number above 0, but is -1"),
        (Costs::new(1.0, -2.0).err(), "the cost c2 must be a finite number, 0 or more, but is -2"),
        (Costs::from_zeta(f64::NAN).err(), "zeta must be a finite number, 0 or more, but is NaN"),
        (Demand::from_samples([]).err(), "there are no samples of demand"),
        (Demand::from_samples([1.0, -3.0]).err(), "the value of sample 2 must be"),
        (Demand::from_weighted([(1.0, f64::INFINITY)]).err(), "the weight of sample 1 must be"),
        (Demand::uniform(5.0, 5.0).err(), "the high end must be a finite number above the low end"),
        (Demand::gamma(0.0, 1.0).err(), "the shape must be above 0"),
        (Demand::GAMMA.advise(Costs::from_zeta(0.0).unwrap()).err(), "there is no best size"),
        (Demand::PARETO.advise(Costs::from_zeta(1e-300).unwrap()).err(), "there is no best size"),
    ];
    for (error, expected) in complaints {
        let message = error.expect(expected).to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn costs_measured_on_this_machine_feed_the_model() {
    let costs = Costs::measure().unwrap();
    assert!(costs.c1() > 0.0 && costs.c2() > 0.0);
    assert!((1..=10).contains(&Demand::UNIFORM.advise(costs).unwrap().threads));
}
