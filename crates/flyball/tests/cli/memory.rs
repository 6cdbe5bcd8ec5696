//! `aggregate`, `dedupe`, `resequence` and `expire`.

use std::io::{BufRead, BufReader, Write};

use crate::test_dir::{MODELS, PRINT, Run, TestDir, json_lines, send_signal, steps};

/// What `step` makes of the items of `list`, which must be the same under every model.
fn through(step: &str, list: &str) -> String {
    let flow = steps(&["generate: 1", &format!("map: '{list}[]'"), step, PRINT]);
    let outputs = MODELS
        .map(|model| TestDir::new().run(&flow, &["--threading-model", model]).ok().trim().replace('\n', " "));
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:?}");
    outputs[0].clone()
}

#[test]
fn groups_close_by_size_by_condition_and_at_the_end() {
    assert_eq!(through("aggregate: {key: . % 2, size: 2}", "[1,2,3,5,4,6,7,9]"), "[1,3] [2,4] [5,7] [6] [9]");
    assert_eq!(through("aggregate: {until: . == 0}", "[1,2,0,0,3]"), "[1,2,0] [0] [3]");
    assert_eq!(through("aggregate: {size: 5}", "[]"), "");
}

#[test]
fn keys_are_the_same_if_jq_finds_them_equal() {
    assert_eq!(
        through("dedupe: {}", r#"[1, 1.0, "1", {a: 1, b: 2}, {b: 2, a: 1}, 10]"#),
        r#"1 "1" {"a":1,"b":2} 10"#
    );
    TestDir::new()
        .run(&steps(&["generate: 1", "map: '{}'", "dedupe: .id"]), &[])
        .fails(1, &["`key` gave null"]);
}

#[test]
fn sequences_are_put_in_order_each_by_itself() {
    assert_eq!(
        through("resequence: {by: . % 10, key: . / 10 | floor, from: 1}", "[12, 21, 11, 23, 14, 11, 22]"),
        "21 11 12 11 22 23 14"
    );
    assert_eq!(through("resequence: .", r#"["10", "9", "b", "a"]"#), r#""9" "10" "a" "b""#);
}

/// Sends each line once the answers before it have come, with the input still open.
fn converse(step: &str, exchanges: &[(&str, &[&str])]) {
    let dir = TestDir::new();
    let mut child = dir.start(&steps(&["read_file: '-'", step, PRINT]), &[]);
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (sent, answers) in exchanges {
        input.write_all(sent.as_bytes()).unwrap();
        answers.iter().for_each(|answer| assert_eq!(output.next().unwrap().unwrap(), *answer));
    }
    drop(input);
    assert!(output.next().is_none() && child.wait().unwrap().success());
}

#[test]
fn within_sends_a_group_and_gives_up_on_a_gap() {
    converse("aggregate: {size: 100, within: 50ms}", &[("1\n2\n", &["[1,2]"]), ("3\n", &["[3]"])]);
    converse("resequence: {by: ., within: 50ms}", &[("3\n0\n2\n", &["0", "2", "3"]), ("1\n", &["1"])]);
}

#[test]
fn a_key_is_forgotten_after_within() {
    let flow = |within| {
        steps(&[
            "generate: 3",
            "delay: 20ms\nconcurrency: 1",
            &format!("dedupe: {{key: '1', within: {within}}}"),
            PRINT,
        ])
    };
    assert_eq!(TestDir::new().run(&flow("1h"), &[]).ok(), "0\n");
    assert!(TestDir::new().run(&flow("1ms"), &["--threading-model", "manual"]).ok().lines().count() > 1);
}

#[test]
fn a_group_that_is_open_at_sigterm_is_written() {
    let dir = TestDir::new();
    let mut child = dir.start(
        &steps(&["read_file: '-'", PRINT, "aggregate: {size: 100, within: 1h}", "write_file: out.jsonl"]),
        &[],
    );
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"1\n2\n3\n").unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().take(3).count(), 3);
    send_signal(&child, "TERM");
    Run::of(child).ok();
    assert_eq!(dir.read("out.jsonl"), "[1,2,3]\n");
}

#[test]
fn what_a_step_holds_has_a_limit_and_a_scope_cannot_gather() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "limits: {held: 1MiB}");
    for step in ["aggregate: {}", "dedupe: .", "resequence: . + 1"] {
        dir.run(&steps(&["generate: {}", step]), &["--config", "settings.yaml"])
            .fails(1, &["limit of 1.0 MiB", "`within`", "limits.held"]);
    }
    dir.run(&steps(&["generate: 1", "scope: {steps: [aggregate: {}]}"]), &[])
        .fails(2, &["flow.yaml:3:", "move it out"]);
    assert_eq!(through("scope: {steps: [dedupe: .]}", "[1, 1, 2]"), "1 2");
}

#[test]
fn an_expired_message_is_dead_lettered_or_else_dropped() {
    let list = r#"[1, "2001-01-01T00:00:00+01:00", null, "2999-01-01T00:00:00Z"]"#;
    assert_eq!(through("expire: .", list), r#"null "2999-01-01T00:00:00Z""#);
    let dir = TestDir::new();
    dir.run(
        &("dead_letter: late.jsonl\n".to_string()
            + &steps(&["generate: 1", "map: 1, \"soon\"", "expire: ."])),
        &[],
    );
    let kinds: Vec<_> =
        json_lines(&dir.read("late.jsonl")).iter().map(|letter| letter["error"]["type"].clone()).collect();
    assert_eq!(kinds, ["expired", "expression"]);
}

#[test]
fn the_log_names_the_step_that_holds_the_flow_up() {
    let dir = TestDir::new();
    let dead = "name: dead\ninput: numbers\nrun: ['false']\nretry: {attempts: 1000, delay: 1s}";
    let _run = dir.serve(&steps(&["name: numbers\ngenerate: {}", "write_file: healthy.jsonl", dead]), &[]);
    assert!(dir.await_log("holds the flow up").contains("warning dead:"));
    assert!(dir.lines("healthy.jsonl").len() < 200_000);
}
