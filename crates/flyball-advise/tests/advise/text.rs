//! What an operator reads.

use flyball_advise::{Pricing, Report};

use crate::support::{at_zetas, paper, pool};

#[test]
fn each_zeta_gets_a_line_and_its_own_settings() {
    let expected = "\
For the gamma distribution (shape 2, scale 1):
  zeta = 0.01: keep 7 threads, for a gain of 1.92 × c1. Demand is higher 0.73% of the time.
  zeta = 0.5: keep 2 threads, for a gain of 0.459 × c1. Demand is higher 40.6% of the time.

The gain is over one thread per task. The size is how many threads are worth keeping,
not how many the CPUs can run at once.

# Settings for zeta = 0.01
pools:
  general: {threads: 7}

# Settings for zeta = 0.5
pools:
  general: {core: 2, max: 7, keep_alive: 1s, queue: {capacity: 0}}
  # or, to make bursts wait instead: general: {threads: 2}
";
    assert_eq!(at_zetas([paper("gamma")], &[0.01, 0.5]).to_string(), expected);
}

#[test]
fn costs_are_stated_with_their_source() {
    let text = |pricing| Report::new([pool("io", &[(20, 1)])], pricing).unwrap().to_string();
    let given = text(Pricing::Seconds { c1: 69e-6, c2: 4.7e-6 });
    for expected in ["as given", "c1 = 69 µs", "c2 = 4.7 µs", "zeta = 0.0681:", "a gain of 1.29 ms"] {
        assert!(given.contains(expected), "{given}");
    }
    assert!(text(Pricing::default()).starts_with("Costs, measured on this machine:\n  c1 = "));
}

#[test]
fn a_pool_that_gains_nothing_is_told_so() {
    let text = at_zetas([pool("idle", &[(0, 1)])], &[0.5]).to_string();
    assert!(text.contains("keep 1 thread, for a gain of -0.5 × c1. Demand is higher 0% of"), "{text}");
    assert!(text.contains("No size gains anything"), "{text}");
}

#[test]
fn pools_share_one_block_and_awkward_names_are_quoted() {
    let pools = ["slow-io", "on", "7", "a: \"b\""].map(|name| pool(name, &[(3, 1)]));
    let expected = r#"
pools:
  slow-io: {threads: 3}
  "on": {threads: 3}
  "7": {threads: 3}
  "a: \"b\"": {threads: 3}
"#;
    let text = at_zetas(pools, &[0.5]).to_string();
    assert!(text.ends_with(expected), "{text}");
}

#[test]
fn several_workloads_do_not_all_claim_the_default_pool() {
    let text = at_zetas(["uniform", "gamma"].map(paper), &[0.01]).to_string();
    assert!(text.ends_with("pools:\n  uniform: {threads: 10}\n  gamma: {threads: 7}\n"), "{text}");
}
