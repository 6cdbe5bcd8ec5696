//! What survives being killed.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{STATE, events, fork, listen, parsed, trace, workflow};
use crate::test_dir::{Run, TestDir, eventually, json_lines, kill, repository};

/// Runs the order example, crashing at one point and then not, for each point in turn.
fn crash_everywhere(patience: &str, payments: &[(&str, Value)], outcome: &str) {
    let flags = [
        "run",
        "order.yaml",
        "--input",
        "order.json",
        "--events",
        "in.jsonl",
        "--emitted",
        "out.jsonl",
        "--state",
        "state",
    ];
    for point in 1.. {
        let dir = TestDir::new();
        dir.put("order.yaml", std::fs::read(repository().join("examples/order.yaml")).unwrap());
        dir.put("order.json", json!({"id": 17, "patience": patience}).to_string())
            .put("in.jsonl", events(payments));
        let first = Run::of(dir.command(&flags).env("FLYBALL_CRASH_AT", point.to_string()).spawn().unwrap());
        assert_eq!(
            parsed(Run::of(dir.command(&flags).spawn().unwrap())),
            json!({"order": 17, "outcome": outcome})
        );
        let emitted: Vec<_> =
            json_lines(&dir.read("out.jsonl")).iter().map(|event| event["type"].clone()).collect();
        assert_eq!(emitted, [format!("shop.{outcome}")], "at point {point}");
        assert_eq!(HashSet::<_>::from_iter(dir.lines("out/reservations.txt")).len(), 1, "at point {point}");
        if first.code.is_some() {
            return assert!(point > 6, "only {point} points");
        }
    }
}

#[test]
fn an_order_is_shipped_once_wherever_the_process_dies() {
    let paid = |order| ("shop.paid", json!({"order": order}));
    crash_everywhere("PT30M", &[paid(16), paid(17), paid(17)], "shipped");
}

#[test]
fn an_unpaid_order_is_released_once_wherever_the_process_dies() {
    crash_everywhere("PT0.05S", &[("shop.paid", json!({"order": 16}))], "released");
}

#[test]
fn an_early_event_survives_a_restart_and_is_taken_once() {
    let (dir, text) = (TestDir::new(), workflow(&[&listen("go"), &listen("paid"), &listen("paid")]));
    let child = dir.start(&text, &STATE);
    dir.on_state(&["signal", "paid", "--data", "1", "--id", "first"]).ok();
    dir.await_status("default", "waiting");
    kill(child);
    for (kind, id, data) in [("paid", "first", "1"), ("go", "go", "0"), ("paid", "second", "2")] {
        dir.on_state(&["signal", kind, "--data", data, "--id", id]).ok();
    }
    assert_eq!(parsed(dir.run(&text, &STATE)), json!([2]));
}

#[test]
fn a_timeout_keeps_its_time_across_a_restart() {
    let (dir, text) =
        (TestDir::new(), workflow(&[&format!("{}, timeout: {{after: PT1H}}", listen("never"))]));
    let child = dir.start(&text, &STATE);
    dir.await_status("default", "waiting");
    let before = dir.shown("default")["waits"][1]["timeout"].clone();
    kill(child);
    let child = dir.start(&text, &STATE);
    dir.on_state(&["signal", "other"]).ok();
    assert!(before.is_string() && dir.shown("default")["waits"][1]["timeout"] == before);
    kill(child);
}

#[test]
fn the_time_of_arrival_decides_a_race_that_ends_while_nothing_runs() {
    let race = fork(true, &[&["wait: PT0.3S", "set: '\"late\"'"], &[&listen("paid"), "set: '\"paid\"'"]]);
    for is_early in [true, false] {
        let (dir, text) = (TestDir::new(), workflow(&[&race]));
        dir.put("flow.yaml", &text);
        Run::of(dir.command(&["run", "flow.yaml"]).args(STATE).env("FLYBALL_CRASH_AT", "2").spawn().unwrap());
        let deadline: Timestamp =
            dir.shown("default")["waits"][0]["until"].as_str().unwrap().parse().unwrap();
        let pass = || eventually(|| Timestamp::now() > deadline + std::time::Duration::from_millis(2));
        if !is_early {
            pass();
        }
        dir.on_state(&["signal", "paid"]).ok();
        let was_in_time = Timestamp::now() < deadline;
        pass();
        // A slow machine may make the early event a late one, and only then is either answer right.
        let winner = parsed(dir.run(&text, &STATE));
        assert!(winner == if is_early { "paid" } else { "late" } || (is_early && !was_in_time), "{winner}");
    }
}

#[test]
fn an_instance_finishes_on_the_definition_that_it_started_with() {
    let (dir, flags) = (TestDir::new(), [&STATE[..], &["--emitted", "out.jsonl"]].concat());
    let child = dir.start(&workflow(&[&trace("old"), &listen("go"), &trace("end")]), &flags);
    dir.await_status("default", "waiting");
    kill(child);
    dir.on_state(&["signal", "go"]).ok();
    dir.run(
        &workflow(&[&trace("new"), &trace("old"), &listen("go"), &trace("added"), &trace("end")]),
        &flags,
    )
    .ok();
    assert_eq!(dir.traces(), "old end");
}

#[test]
fn an_emitted_line_that_was_cut_short_is_written_again_whole() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&[&trace("a"), &trace("b")]));
    let command = || dir.command(&["run", "w.yaml", "--emitted", "out.jsonl", "--state", "state"]);
    // The third point is just before the commit that says how far the file has come.
    Run::of(command().env("FLYBALL_CRASH_AT", "3").spawn().unwrap());
    let whole = dir.read("out.jsonl");
    dir.put("out.jsonl", &whole[..whole.len() - 9]);
    Run::of(command().spawn().unwrap()).ok();
    assert_eq!((dir.read("out.jsonl"), dir.traces().as_str()), (whole, "a b"));
}
