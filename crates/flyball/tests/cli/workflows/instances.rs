//! `flyball instances` and `flyball signal`.

use serde_json::json;

use super::{STATE, fault, fork, listen, parsed, trace, workflow};
use crate::pipes::terminate;
use crate::test_dir::{Run, TestDir, eventually, json_lines};

#[test]
fn a_run_in_progress_is_listed_shown_and_signalled() {
    let (dir, text) = (TestDir::new(), workflow(&["set: {}", &listen("paid")]));
    let child = dir.start(&text, &["--state", "state", "--id", "17"]);
    dir.await_status("17", "waiting");
    let shown = dir.on_state(&["instances", "show", "17"]).ok();
    assert!(
        shown.contains("for the event `paid`, in /do/1/t1") && shown.contains("completed  /do/0/t0"),
        "{shown}"
    );
    assert_eq!(json_lines(&dir.on_state(&["instances", "list", "--json"]).ok())[0]["workflow"], "test/main");
    dir.on_state(&["run", "flow.yaml", "--id", "17"])
        .fails(2, &["another run already has the instance `17`"]);
    assert_eq!(dir.on_state(&["instances", "show", "17"]).ok(), shown);

    dir.on_state(&["signal", "paid", "--data", r#"{"amount": 5}"#]).ok();
    assert_eq!(parsed(Run::of(child)), json!([{"amount": 5}]));
    assert_eq!(dir.shown("17")["output"], json!([{"amount": 5}]));
}

#[test]
fn a_faulted_instance_goes_on_at_the_task_that_failed() {
    let (dir, flags) = (TestDir::new(), [&STATE[..], &["--emitted", "out.jsonl"]].concat());
    let both = fork(
        false,
        &[
            &[&trace("a"), &listen("go"), &trace("d")],
            &[&trace("b"), "run: {shell: {command: cat mended}}", &trace("c")],
        ],
    );
    let text = workflow(&[&both]);
    let error = fault(dir.run(&text, &flags));
    assert_eq!((fault(dir.run(&text, &flags)), &dir.shown("default")["error"]), (error.clone(), &error));

    dir.put("mended", "").on_state(&["instances", "resume", "default"]).ok();
    let child = dir.start(&text, &flags);
    eventually(|| dir.traces() == "a b c");
    dir.on_state(&["signal", "go"]).ok();
    Run::of(child).ok();
    assert_eq!(dir.traces(), "a b c d");
    dir.on_state(&["instances", "resume", "default"]).fails(1, &["is completed"]);
}

#[test]
fn terminating_ends_the_run_and_its_program() {
    let dir = TestDir::new();
    let child = dir.start(
        &workflow(&["run: {shell: {command: 'exec 9> held; flock 9; touch started; sleep 600'}}"]),
        &STATE,
    );
    eventually(|| dir.path("started").exists());
    dir.on_state(&["instances", "terminate", "default"]).ok();
    Run::of(child).fails(1, &["terminated"]);
    assert_eq!(dir.shown("default")["status"], "cancelled");
    eventually(|| std::fs::File::open(dir.path("held")).unwrap().try_lock().is_ok());
}

#[test]
fn a_stopped_run_lets_its_call_finish_and_does_not_repeat_it() {
    let dir = TestDir::new();
    let text = workflow(&[
        "run: {shell: {command: 'echo ran >> log; until [ -e go ]; do sleep 0.01; done'}}",
        &listen("paid"),
    ]);
    let child = dir.start(&text, &STATE);
    eventually(|| dir.path("log").exists());
    terminate(&child);
    dir.put("go", "");
    Run::of(child).fails(1, &["stopped"]);
    dir.on_state(&["signal", "paid"]).ok();
    dir.run(&text, &STATE).ok();
    assert_eq!(dir.lines("log"), ["ran"]);
}

#[test]
fn wrong_calls_say_what_to_do() {
    let dir = TestDir::new();
    dir.on_state(&["instances", "list"]).fails(2, &["state: has no state"]);
    dir.on_state(&["signal", "paid", "--data", "{"]).fails(2, &["not JSON"]);
    dir.run(&workflow(&["set: {}"]), &STATE).ok();
    dir.run(&workflow(&["set: {}"]).replace("name: main", "name: second"), &STATE).ok();
    dir.on_state(&["instances", "show", "7"]).fails(1, &["no instance `7`"]);
    dir.on_state(&["instances", "show", "default"]).fails(1, &["test/main, test/second", "--workflow"]);
    dir.on_state(&["instances", "show", "default", "--workflow", "second"]).ok();
}
