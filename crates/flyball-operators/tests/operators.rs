//! The operators in small flows, on a simulated clock.

use flyball_component::{Registry, Services};
use flyball_flow::Environment;
use flyball_flow::testing::Suite;

/// Runs one case of `flyball test` on a flow whose source is followed by `steps`.
#[track_caller]
fn check(steps: &str, case: &str) {
    let folder = tempfile::tempdir().unwrap();
    let tests = folder.path().join("flow.test.yaml");
    std::fs::write(folder.path().join("flow.yaml"), format!("steps: [generate: 1, {steps}]")).unwrap();
    std::fs::write(&tests, format!("cases: [{{name: only, {case}}}]")).unwrap();
    let mut registry = Registry::default();
    flyball_operators::register(&mut registry);
    let suite = Suite::run(&tests, &Environment::new(Services::default(), registry)).unwrap();
    assert_eq!(suite.results[0].failures, Vec::<String>::new());
}

#[test]
fn a_route_takes_the_first_port_that_fits() {
    check(
        "{name: size, route: {large: . > 9, odd: . % 2 == 1}}",
        "input: [11, 3, 4], expect: {size.large: [11], size.odd: [3], size.other: [4]}",
    );
}

#[test]
fn a_join_gathers_what_is_left_of_the_parts() {
    check(
        "split: ., filter: . > 1, {name: out, join: {}}",
        "input: [[1, 2, 3], [1], []], expect: {out: [[2, 3], [], []]}",
    );
}

#[test]
fn a_scope_sees_parameters_that_come_from_its_message() {
    check(
        "{name: out, scope: {params: {rate: '${ .rate }'}, steps: [map: .net * $params.rate]}}",
        "input: [{net: 2, rate: 3}, {net: 2, rate: 5}], expect: {out: [6, 10]}",
    );
}

#[test]
fn a_group_closes_by_size_by_time_and_at_the_end() {
    check(
        "{name: out, aggregate: {size: 2, within: 1m}}",
        "input: [1, 2, 3, {$wait: 2m}, 4], expect: {out: [[1, 2], [3], [4]]}",
    );
}

#[test]
fn a_key_is_a_duplicate_only_within_its_time() {
    check(
        "{name: out, dedupe: {key: .id, within: 1h}}",
        "input: [{id: 1}, {$wait: 59m}, {id: 1.0}, {$wait: 2m}, {id: 1}], expect: {out: [{id: 1}, {id: 1}]}",
    );
}

#[test]
fn a_sequence_waits_for_a_gap_only_so_long() {
    check(
        "{name: out, resequence: {by: ., within: 1m}}",
        "input: [1, 0, 3, {$wait: 2m}, 2], expect: {out: [0, 1, 3, 2]}",
    );
}

#[test]
fn a_throttle_spaces_messages_evenly() {
    check("throttle: 2/m", "input: [1, 2, 3], takes: {at_least: 60s, at_most: 61s}");
}

#[test]
fn text_is_decoded_and_encoded_as_files_are() {
    check(
        "decode: csv, map: '[.]', {name: out, encode: jsonl}",
        r#"input: ["a;b\n1;2\n"], expect: {out: ["{\"a\":\"1\",\"b\":\"2\"}\n"]}"#,
    );
}
