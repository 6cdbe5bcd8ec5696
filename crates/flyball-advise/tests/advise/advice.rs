//! The numbers.

use flyball_advise::{Pricing, Report, Workload};
use flyball_pool::monitor::DemandHistogram;

use crate::support::{at_zetas, paper, pool, pool_of};

fn sizes(report: &Report) -> Vec<u64> {
    report.advice().map(|advice| advice.threads).collect()
}

#[test]
fn distributions_default_to_the_papers_parameters() {
    let report = at_zetas(["uniform", "exponential", "Pareto", "gamma"].map(paper), &[0.01, 0.1]);
    assert_eq!(sizes(&report), [10, 9, 5, 2, 100, 10, 7, 4]);
}

#[test]
fn each_parameter_reaches_its_place() {
    let workloads = [
        Workload::distribution("uniform", &[("high", 200.0), ("low", 100.0)]),
        Workload::distribution("exponential", &[("mean", 20.0)]),
        Workload::distribution("pareto", &[("shape", 2.0), ("minimum", 3.0)]),
        Workload::distribution("gamma", &[("scale", 10.0)]),
    ];
    assert_eq!(sizes(&at_zetas(workloads.map(Result::unwrap), &[0.01])), [199, 92, 30, 66]);
}

#[test]
fn a_pools_demand_is_weighted_by_time() {
    let report = at_zetas([pool("io", &[(2, 7), (9, 1)])], &[0.25]);
    let advice = report.advice().next().unwrap();
    assert_eq!((advice.threads, advice.gain, advice.share_above), (2, 1.5, 0.125));
}

#[test]
fn neither_idle_time_nor_backlog_is_demand() {
    let nightly = pool_of(32, "nightly", &[(0, 86_000), (8, 400)]);
    let flooded = pool_of(4, "flooded", &[(3, 1), (900, 9)]);
    let report = at_zetas([nightly, flooded], &[0.25]);
    assert_eq!(sizes(&report), [8, 4]);
    assert_eq!(report.to_string().matches("full pool for 90% of its busy time").count(), 1, "{report}");
}

#[test]
fn by_default_the_size_serves_nearly_all_tasks_and_no_freak() {
    let mut random = fastrand::Rng::with_seed(1);
    for mean in [2.0, 5.0, 40.0, 300.0] {
        let mut samples = Vec::from_iter((0..5000).map(|_| (-mean * (1.0 - random.f64()).ln()).ceil()));
        let tasks: f64 = samples.iter().sum();
        samples.push(30.0 * mean);
        let report = Report::new([Workload::samples("busy", samples.clone()).unwrap()], Pricing::default());
        let threads = sizes(&report.unwrap())[0] as f64;
        let served: f64 = samples.iter().map(|sample| sample.min(threads)).sum();
        assert!(served > 0.97 * tasks && threads < 6.0 * mean, "{threads} for a mean of {mean}");
    }
}

#[test]
fn given_costs_put_the_gain_in_seconds() {
    let report = Report::new([pool("io", &[(4, 1)])], Pricing::Seconds { c1: 0.5, c2: 0.125 }).unwrap();
    let advice = report.advice().next().unwrap();
    assert_eq!((advice.threads, advice.zeta, advice.gain), (4, 0.25, 1.5));
}

#[test]
fn json_names_the_pool_only_if_there_is_one() {
    let report = at_zetas([pool("io", &[(4, 1)]), Workload::samples("busy", [2.0]).unwrap()], &[0.5]);
    assert_eq!(
        Vec::from_iter(report.advice().map(|advice| serde_json::to_string(advice).unwrap())),
        [r#"{"pool":"io","threads":4,"zeta":0.5,"gain":2.0}"#, r#"{"threads":2,"zeta":0.5,"gain":1.0}"#]
    );
}

#[test]
fn bad_input_names_the_cause() {
    let priced = |pricing| Report::new([paper("gamma")], pricing).err();
    let complaints = [
        (
            Workload::distribution("normal", &[]).err(),
            "there is no distribution `normal`; choose from: uniform, exponential, pareto, gamma",
        ),
        (
            Workload::distribution("gamma", &[("mean", 1.0)]).err(),
            "the gamma distribution has no parameter `mean`; choose from: shape, scale",
        ),
        (
            Workload::distribution("exponential", &[("mean", -1.0)]).err(),
            "exponential distribution (mean -1): the mean must be",
        ),
        (Workload::samples("busy", []).err(), "samples of `busy`: there are no samples"),
        (Workload::samples("busy", [1.0, f64::NAN]).err(), "samples of `busy`: the value of sample 2"),
        (Workload::pool("io", &DemandHistogram::new(), 1).err(), "pool `io`: there are no samples"),
        (priced(Pricing::Seconds { c1: 1.0, c2: -1.0 }), "the cost c2 must be"),
        (priced(Pricing::Seconds { c1: 1e-300, c2: 1e300 }), "the ratio c2/c1 must be"),
        (priced(Pricing::Zetas(vec![0.1, -0.1])), "zeta must be"),
        (priced(Pricing::Zetas(vec![])), "give at least one value of zeta"),
        (priced(Pricing::Zetas(vec![0.0])), "gamma distribution (shape 2, scale 1): there is no best size"),
        (Report::new([], Pricing::Zetas(vec![0.1])).err(), "there is no record of demand"),
    ];
    for (error, expected) in complaints {
        let message = error.expect(expected).to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
