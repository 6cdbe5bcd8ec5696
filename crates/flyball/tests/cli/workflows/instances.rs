//! `flyball instances` and `flyball signal`.

use serde_json::json;

use super::{KEPT, fault, fork, listen, parsed, trace, workflow};
use crate::desk::{Desk, Run, eventually, json_lines};
use crate::pipes::terminate;

#[test]
fn a_run_in_progress_is_listed_shown_and_signalled() {
    let (desk, text) = (Desk::new(), workflow(&["set: {}", &listen("paid")]));
    let child = desk.start(&text, &["--state", "state", "--id", "17"]);
    desk.await_status("17", "waiting");
    let shown = desk.operate(&["instances", "show", "17"]).ok();
    assert!(
        shown.contains("for the event `paid`, in /do/1/t1") && shown.contains("completed  /do/0/t0"),
        "{shown}"
    );
    assert_eq!(json_lines(&desk.operate(&["instances", "list", "--json"]).ok())[0]["workflow"], "test/main");
    desk.operate(&["run", "flow.yaml", "--id", "17"])
        .fails(2, &["another run already has the instance `17`"]);
    assert_eq!(desk.operate(&["instances", "show", "17"]).ok(), shown);

    desk.operate(&["signal", "paid", "--data", r#"{"amount": 5}"#]).ok();
    assert_eq!(parsed(Run::of(child)), json!([{"amount": 5}]));
    assert_eq!(desk.shown("17")["output"], json!([{"amount": 5}]));
}

#[test]
fn a_faulted_instance_goes_on_at_the_task_that_failed() {
    let (desk, flags) = (Desk::new(), [&KEPT[..], &["--emitted", "out.jsonl"]].concat());
    let both = fork(
        false,
        &[
            &[&trace("a"), &listen("go"), &trace("d")],
            &[&trace("b"), "run: {shell: {command: cat mended}}", &trace("c")],
        ],
    );
    let text = workflow(&[&both]);
    let error = fault(desk.run(&text, &flags));
    assert_eq!((fault(desk.run(&text, &flags)), &desk.shown("default")["error"]), (error.clone(), &error));

    desk.put("mended", "").operate(&["instances", "resume", "default"]).ok();
    let child = desk.start(&text, &flags);
    eventually(|| desk.traces() == "a b c");
    desk.operate(&["signal", "go"]).ok();
    Run::of(child).ok();
    assert_eq!(desk.traces(), "a b c d");
    desk.operate(&["instances", "resume", "default"]).fails(1, &["is completed"]);
}

#[test]
fn terminating_ends_the_run_and_its_program() {
    let desk = Desk::new();
    let child = desk.start(
        &workflow(&["run: {shell: {command: 'exec 9> held; flock 9; touch started; sleep 600'}}"]),
        &KEPT,
    );
    eventually(|| desk.path("started").exists());
    desk.operate(&["instances", "terminate", "default"]).ok();
    Run::of(child).fails(1, &["terminated"]);
    assert_eq!(desk.shown("default")["status"], "cancelled");
    eventually(|| std::fs::File::open(desk.path("held")).unwrap().try_lock().is_ok());
}

#[test]
fn a_stopped_run_lets_its_call_finish_and_does_not_repeat_it() {
    let desk = Desk::new();
    let text = workflow(&[
        "run: {shell: {command: 'echo ran >> log; until [ -e go ]; do sleep 0.01; done'}}",
        &listen("paid"),
    ]);
    let child = desk.start(&text, &KEPT);
    eventually(|| desk.path("log").exists());
    terminate(&child);
    desk.put("go", "");
    Run::of(child).fails(1, &["stopped"]);
    desk.operate(&["signal", "paid"]).ok();
    desk.run(&text, &KEPT).ok();
    assert_eq!(desk.lines("log"), ["ran"]);
}

#[test]
fn wrong_calls_say_what_to_do() {
    let desk = Desk::new();
    desk.operate(&["instances", "list"]).fails(2, &["state: has no state"]);
    desk.operate(&["signal", "paid", "--data", "{"]).fails(2, &["not JSON"]);
    desk.run(&workflow(&["set: {}"]), &KEPT).ok();
    desk.run(&workflow(&["set: {}"]).replace("name: main", "name: second"), &KEPT).ok();
    desk.operate(&["instances", "show", "7"]).fails(1, &["no instance `7`"]);
    desk.operate(&["instances", "show", "default"]).fails(1, &["test/main, test/second", "--workflow"]);
    desk.operate(&["instances", "show", "default", "--workflow", "second"]).ok();
}
