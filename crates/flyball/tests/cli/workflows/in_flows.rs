//! The verbs `workflow`, `signal` and `read_events`.

use serde_json::json;

use super::{STATE, list, named, trace, workflow};
use crate::pipes::terminate;
use crate::service::{Service, answer};
use crate::test_dir::{MODELS, PRINT, Run, TestDir, eventually, json_lines, steps};

const PAID: &str = "listen: {to: {one: {with: {type: paid}, correlate: {n: {from: .data, expect: '${ . }'}}}}}, output: {as: '.[0]'}";
const START: &str = "name: orders\nworkflow: {file: w.yaml, id: '${ . }'}";

fn sorted_numbers(text: &str) -> Vec<i64> {
    let mut numbers: Vec<_> = json_lines(text).iter().map(|number| number.as_i64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
fn each_instance_gets_its_own_event_whichever_comes_first() {
    for model in MODELS {
        let dir = TestDir::new();
        dir.put("w.yaml", workflow(&[PAID]));
        let started = "input: orders.started\nwrite_file: started.jsonl";
        let flow = steps(&[
            "generate: 600",
            "map: . % 500",
            START,
            PRINT,
            started,
            "generate: 500",
            "map: 499 - .",
            "signal: paid",
        ]);
        assert_eq!(
            sorted_numbers(&dir.run(&flow, &["--threading-model", model]).ok()),
            Vec::from_iter(0..500)
        );
        assert_eq!(
            (dir.lines("started.jsonl").len(), &*dir.lines("started.jsonl")[1]),
            (600, r#"{"id":"1"}"#)
        );
    }
}

#[test]
fn one_event_goes_to_every_instance_that_matches() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&[&super::listen("close"), "set: $workflow.input"]));
    let flow = steps(&["generate: 3", START, PRINT, "generate: 2", "signal: {type: close, id: same}"]);
    assert_eq!(sorted_numbers(&dir.run(&flow, &[]).ok()), [0, 1, 2]);
}

#[test]
fn waiting_instances_are_kept_for_the_next_run_or_reported_lost() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&[PAID]));
    let flow = steps(&["generate: 3", START, PRINT]);
    dir.run(&flow, &[]).fails(1, &["3 of the instances of test/main", "--state"]);
    dir.run(&flow, &STATE).fails(0, &["3 of the instances of test/main still wait"]);
    dir.run(&steps(&["generate: 2", "signal: paid"]), &STATE).ok();
    assert_eq!(sorted_numbers(&dir.run(&flow, &STATE).ok()), [0, 1]);
    assert_eq!(dir.run(&flow, &STATE).ok(), "");
}

#[test]
fn outputs_are_sent_again_if_the_run_that_had_them_failed() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&["set: ."]));
    let flow = |map| steps(&["generate: 3", START, map, "write_file: out.jsonl"]);
    dir.run(&flow("map: if . == 2 then error else . end"), &STATE).fails(1, &["instance `2`"]);
    dir.run(&flow("map: ."), &STATE).ok();
    assert_eq!(dir.read("out.jsonl"), "0\n1\n2\n");
}

#[test]
fn a_fault_leaves_by_the_error_port_and_a_resumed_instance_sends_its_output() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&["run: {shell: {command: cat mended}}"]));
    let errors = "input: orders.error\nwrite_file: errors.jsonl";
    let child = dir.start(&steps(&["generate: {every: 1h}", START, PRINT, errors]), &STATE);
    eventually(|| !dir.lines("errors.jsonl").is_empty());
    dir.put("mended", "fine").on_state(&["instances", "resume", "0"]).ok();
    dir.await_status("0", "completed");
    // A folder refuses it for the workflow, and PostgreSQL, which shares those, for the id.
    dir.on_state(&["run", "flow.yaml"]).fails(2, &["another run"]);
    terminate(&child);
    let printed = Run::of(child).ok() + &dir.run(&steps(&["generate: 0", START, PRINT]), &STATE).ok();
    let letter = dir.json("errors.jsonl");
    assert_eq!(
        (&*printed, &letter["message"], &letter["error"]["type"]),
        ("\"fine\"\n", &json!({"id": "0"}), &json!("workflow"))
    );
}

#[test]
fn an_event_that_nobody_takes_in_time_is_unclaimed() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&[PAID]));
    let pay = "input: orders.started\nmap: 0, 9";
    let flow = steps(&[
        "generate: 1",
        START,
        pay,
        "name: pay\nsignal: {type: paid, within: 100ms}",
        "input: pay.unclaimed\nmap: .data",
        PRINT,
    ]);
    assert_eq!(dir.run(&flow, &STATE).ok(), "9\n");
    dir.run(&steps(&["generate: 1", "map: 9", START]), &STATE).fails(0, &["1 of the instances"]);
}

#[test]
fn a_flow_can_feed_on_what_its_workflows_emit_and_still_end() {
    let dir = TestDir::new();
    dir.put(
        "w.yaml",
        workflow(&[
            &trace("noise"),
            "if: $workflow.input < 20, emit: {event: {with: {type: next, data: '${ $workflow.input + 1 }'}}}",
            "set: $workflow.input",
        ]),
    );
    let flow = steps(&[
        "name: first\ngenerate: 1",
        "read_events: next",
        "name: next\nmap: .data",
        &format!("input: [first, next]\n{START}"),
        PRINT,
    ]);
    assert_eq!(sorted_numbers(&dir.run(&flow, &STATE).ok()), Vec::from_iter(0..=20));
    assert_eq!(dir.run(&flow, &STATE).ok(), "");
}

#[test]
fn a_loop_that_never_waits_starves_no_other_instance() {
    let dir = TestDir::new();
    dir.put("w.yaml", workflow(&["if: . < 3, set: ., then: t0", "wait: PT0.01S"]));
    let mut child = dir.start(&steps(&["generate: 6", START, PRINT]), &STATE);
    for id in ["3", "4", "5"] {
        dir.await_status(id, "completed");
    }
    assert!(child.try_wait().unwrap().is_none());
    for id in ["0", "1", "2"] {
        dir.on_state(&["instances", "terminate", id]).ok();
    }
    assert_eq!(sorted_numbers(&Run::of(child).ok()), [3, 4, 5]);
}

#[test]
fn the_calls_of_all_instances_find_a_level_and_lose_nothing_to_refusals() {
    let service = Service::start(|request| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        answer(if request.in_flight > 8 { 429 } else { 200 }, &[], "1")
    });
    let dir = TestDir::new();
    let call = format!("call: http, with: {{method: post, endpoint: '{}/'}}", service.url);
    dir.put("w.yaml", named("main", &format!("do: {}", list(&[&call]))));
    assert_eq!(dir.run(&steps(&["generate: 1000", START, PRINT]), &[]).ok(), "1\n".repeat(1000));
    let peak = service.requests().iter().map(|request| request.in_flight).max().unwrap();
    assert!((3..100).contains(&peak), "{peak}");
}
