//! The numbers.

use flyball_advise::{Pricing, Report, Workload};
use flyball_pool::monitor::DemandHistogram;

use crate::support::{at_zetas, paper, pool};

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
        (Workload::pool("io", &DemandHistogram::new()).err(), "pool `io`: there are no samples"),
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
