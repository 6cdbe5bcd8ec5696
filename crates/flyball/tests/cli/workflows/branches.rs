//! The order of a fork's branches, as BizTalk has it.

use std::io::Write;

use serde_json::json;

use super::{events, fault, fork, list, listen, trace, workflow};
use crate::test_dir::{Run, TestDir, eventually};

const FLAGS: [&str; 4] = ["--events", "in.jsonl", "--emitted", "out.jsonl"];

/// Four branches of five traces each, with more tasks after some traces.
fn four_branches(extra: &[(&str, &str)]) -> String {
    let tasks = |branch| {
        let with_extra = |name: String| {
            let more = extra.iter().find(|(after, _)| *after == name).map(|(_, task)| task.to_string());
            [trace(&name)].into_iter().chain(more)
        };
        (1..=5).flat_map(|step| with_extra(format!("{branch}.{step}"))).collect::<Vec<_>>()
    };
    let branches: Vec<_> = (1..=4).map(tasks).collect();
    let borrowed: Vec<Vec<&str>> =
        branches.iter().map(|tasks| tasks.iter().map(String::as_str).collect()).collect();
    workflow(&[&fork(false, &Vec::from_iter(borrowed.iter().map(Vec::as_slice)))])
}

/// Each run is a branch, its first trace and its last.
fn order(runs: &[(u8, u8, u8)]) -> String {
    let traces = runs
        .iter()
        .flat_map(|&(branch, first, last)| (first..=last).map(move |step| format!("{branch}.{step}")));
    traces.collect::<Vec<_>>().join(" ")
}

#[test]
fn all_five_orders_hold_every_time() {
    let straight = order(&[(1, 1, 5), (2, 1, 5), (3, 1, 5), (4, 1, 5)]);
    let second_last = order(&[(1, 1, 5), (2, 1, 2), (3, 1, 5), (4, 1, 5), (2, 3, 5)]);
    let both = order(&[(1, 1, 5), (2, 1, 2), (3, 1, 2), (4, 1, 5), (3, 3, 5), (2, 3, 5)]);
    let receive = listen("message");
    let cases: [(&[(&str, &str)], _); 6] = [
        (&[], &straight),
        (&[("2.2", &receive)], &second_last),
        (&[("2.2", "wait: {milliseconds: 100}")], &second_last),
        (&[("2.2", "wait: {milliseconds: 1}")], &second_last),
        (&[("2.2", &receive), ("3.2", "wait: {milliseconds: 1}")], &both),
        (&[("1.3", "run: {shell: {command: sleep 0.2}}, metadata: {yield: false}")], &straight),
    ];
    std::thread::scope(|scope| {
        for (extra, expected) in cases.iter().cycle().take(60) {
            scope.spawn(move || {
                let dir = TestDir::new();
                dir.put("in.jsonl", events(&[("message", json!(1))])).run(&four_branches(extra), &FLAGS).ok();
                assert_eq!(&dir.traces(), *expected);
            });
        }
    });
}

#[test]
fn traces_appear_while_a_branch_waits_for_a_piped_event() {
    let dir = TestDir::new();
    let mut child = dir
        .start(&four_branches(&[("2.2", &listen("message"))]), &["--events", "-", "--emitted", "out.jsonl"]);
    eventually(|| dir.traces().ends_with("4.5"));
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(events(&[("message", json!(1))]).as_bytes()).unwrap();
    Run::of(child).ok();
    assert!(dir.traces().ends_with("4.5 2.3 2.4 2.5"));
}

#[test]
fn calls_in_several_branches_overlap_and_outputs_keep_their_order() {
    let meet = |own| {
        format!(
            "run: {{shell: {{command: 'touch {own}; until [ -e a -a -e b ]; do sleep 0.01; done; printf {own}'}}}}"
        )
    };
    assert_eq!(
        TestDir::new().output(&[&fork(false, &[&[&meet("a")], &[&meet("b")], &["set: {n: 3}"]])]),
        json!(["a", "b", {"n": 3}])
    );
}

#[test]
fn branches_share_the_context_and_a_nested_fork_keeps_the_turn() {
    let add = |n: u8| format!("set: {{}}, export: {{as: '{{seen: ($context.seen + [{n}])}}'}}");
    let inner = fork(false, &[&[&add(1)], &[&add(2)]]);
    let tasks = [&fork(false, &[&[&inner, &add(3)], &[&add(4)]]), "set: '${ $context.seen }'"];
    assert_eq!(TestDir::new().output(&tasks), json!([1, 2, 3, 4]));
}

#[test]
fn the_first_winner_or_fault_cancels_the_others_and_kills_their_programs() {
    let dir = TestDir::new();
    let slow = "run: {shell: {command: 'exec 9> held; flock 9; touch started; sleep 600'}}";
    let started =
        "run: {shell: {command: 'until [ -e started ]; do sleep 0.01; done; rm started; printf won'}}";
    let is_gone = "run: {shell: {command: 'flock held true'}}, output: {as: $input}, timeout: {after: PT60S}";
    assert_eq!(dir.output(&[&fork(true, &[&[slow], &["wait: PT1H"], &[started]]), is_gone]), "won");

    let failing = fork(false, &[&[slow], &[started, "raise: {error: {type: x, status: 418}}"]]);
    let caught =
        format!("try: {}, catch: {{do: {}}}", list(&[&failing]), list(&["set: '${ $error.status }'"]));
    assert_eq!(dir.output(&[&caught, is_gone]), 418);
    assert_eq!(
        fault(dir.run(&workflow(&[&failing]), &[]))["instance"],
        "/do/0/t0/fork/branches/1/t1/do/1/t1"
    );
    dir.output(&[is_gone]);
}
