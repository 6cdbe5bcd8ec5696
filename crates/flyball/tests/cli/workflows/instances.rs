//! `flyball instances` and `flyball signal`.

use serde_json::json;

use super::{STATE, fault, fork, listen, named, parsed, trace, workflow};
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

const RUN_CHILD: &str = "run: {workflow: {namespace: test, name: child, version: 1.0.0}}";

/// Writes `child.yaml`, which runs `inner.yaml`. That charges, and then fails unless there is a file `mended`.
fn put_children(dir: &TestDir) {
    let charge = "run: {shell: {command: 'echo $FLYBALL_CALL_ID >> charges'}}";
    let inner = format!("do: [charge: {{{charge}}}, ship: {{run: {{shell: {{command: cat mended}}}}}}]");
    dir.put("inner.yaml", named("inner", &inner));
    dir.put("child.yaml", named("child", &format!("do: [sub: {{{}}}]", RUN_CHILD.replace("child", "inner"))));
}

#[test]
fn resuming_a_parent_resumes_the_workflows_inside_it() {
    let dir = TestDir::new();
    put_children(&dir);
    let text = workflow(&[RUN_CHILD]);
    fault(dir.run(&text, &STATE));
    dir.on_state(&["instances", "resume", "default"]).ok();
    fault(dir.run(&text, &STATE));
    dir.put("mended", "done").on_state(&["instances", "resume", "default"]).ok();
    assert_eq!(parsed(dir.run(&text, &STATE)), "done");
    assert_eq!(dir.lines("charges").len(), 1);
}

#[test]
fn a_child_that_was_terminated_starts_anew_with_the_same_call_ids() {
    let dir = TestDir::new();
    put_children(&dir);
    let text = workflow(&[RUN_CHILD]);
    fault(dir.run(&text, &STATE));
    dir.on_state(&["instances", "terminate", "default~1"]).ok();
    assert_eq!(dir.shown("default~1~1")["status"], "cancelled");
    dir.put("mended", "").on_state(&["instances", "resume", "default"]).ok();
    dir.run(&text, &STATE).ok();
    let charges = dir.lines("charges");
    assert_eq!(charges, [charges[0].as_str(); 2]);
}

#[test]
fn the_history_has_the_error_of_each_attempt_and_a_terminated_instance_keeps_its_own() {
    let dir = TestDir::new();
    let attempt =
        "try: [ship: {run: {shell: {command: 'echo >> log; echo attempt $(wc -l < log) >&2; exit 7'}}}]";
    let catch = "catch: {retry: {delay: PT0S, limit: {attempt: {count: 1}}}, do: [undo: {set: {}}]}";
    let raise = "raise: {error: {type: lost, status: 410, detail: no parcel}}";
    let error = fault(dir.run(&workflow(&[&format!("{attempt}, {catch}"), raise]), &STATE));
    dir.on_state(&["instances", "terminate", "default"]).ok();

    let shown = dir.shown("default");
    assert_eq!((&shown["status"], &shown["error"]), (&json!("cancelled"), &error));
    let errors: Vec<_> =
        shown["history"].as_array().unwrap().iter().filter(|entry| entry["error"].is_object()).collect();
    let expected = [
        ("faulted", "attempt 1"),
        ("retried", "attempt 1"),
        ("faulted", "attempt 2"),
        ("faulted", "no parcel"),
        ("cancelled", "was terminated"),
    ];
    assert_eq!(errors.len(), expected.len(), "{errors:?}");
    for (entry, (event, words)) in errors.into_iter().zip(expected) {
        assert!(
            entry["event"] == event && entry["error"]["detail"].as_str().unwrap().contains(words),
            "{entry}"
        );
    }
    assert!(
        dir.on_state(&["instances", "show", "default"]).ok().contains("faulted    /do/1/t1  no parcel\n")
    );
}

#[test]
fn a_wait_names_all_that_an_event_needs() {
    let paid = "{with: {type: paid, source: /till, data: {currency: EUR, amount: '${ . > 5 }'}}, \
                correlate: {order: {from: .data.id, expect: 7}}}";
    let conditions = r#"where `.source` is "/till" and `.data.currency` is "EUR" and `.data.amount` fits `${ . > 5 }` and `.data.id` is "7""#;
    for (strategy, words) in [("all", "(all of the task's events"), ("any", "(any of the task's events")] {
        let listen = format!("listen: {{to: {{{strategy}: [{paid}, {{with: {{type: packed}}}}]}}}}");
        TestDir::new().run(&workflow(&[&listen]), &[]).fails(1, &[conditions, words]);
    }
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
