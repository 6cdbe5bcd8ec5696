//! Compensation, and retries that obey `Retry-After`.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{STATE, fault, fork, list, listen, named, parsed, workflow};
use crate::service::{Service, answer};
use crate::test_dir::{Run, TestDir, eventually, json_lines, kill};

const FAIL: &str = "raise: {error: {type: broken, status: 400}}";
const NEEDS_MENDING: &str = "run: {shell: {command: test -e mended}}";

/// Adds `word` and the call's id to the file `calls`, and gives `word`.
fn call(word: &str) -> String {
    format!(
        "run: {{shell: {{command: 'echo $1 $FLYBALL_CALL_ID >> calls; printf %s $1', arguments: ['{word}']}}}}"
    )
}

fn undone_by(word: &str, first: &[&str]) -> String {
    let undo = call(r#"${ "un-" + . }"#);
    format!("{}, metadata: {{compensate: {}}}", call(word), list(&[first, &[&undo]].concat()))
}

fn undoable(word: &str) -> String {
    undone_by(word, &[])
}

/// Its undo fails unless there is a file `mended`.
fn fragile(word: &str) -> String {
    undone_by(word, &[&format!("{NEEDS_MENDING}, output: {{as: $input}}")])
}

fn caught(tasks: &[&str]) -> String {
    format!("try: {}, catch: {{do: {}}}", list(tasks), list(&[&call("catch")]))
}

fn retried(tasks: &[&str]) -> String {
    format!(
        "try: {}, catch: {{retry: {{delay: PT0S, limit: {{attempt: {{count: 1}}}}}}, then: exit}}",
        list(tasks)
    )
}

impl TestDir {
    /// Writes a workflow, and gives the task that runs it.
    fn child(&self, name: &str, tasks: &[&str]) -> String {
        self.put(&format!("{name}.yaml"), named(name, &format!("do: {}", list(tasks))));
        format!("run: {{workflow: {{namespace: test, name: {name}, version: 1.0.0}}}}")
    }

    /// The words of the calls, as a service sees them that ignores a repeated id.
    fn effects(&self) -> String {
        let mut lines = self.lines("calls");
        let mut seen = std::collections::HashSet::new();
        lines.retain(|line| seen.insert(line.split_once(' ').unwrap().1.to_string()));
        lines.iter().map(|line| line.split_once(' ').unwrap().0).collect::<Vec<_>>().join(" ")
    }

    fn statuses(&self) -> Vec<String> {
        let listed = json_lines(&self.on_state(&["instances", "list", "--json"]).ok());
        listed.iter().map(|instance| instance["status"].as_str().unwrap().to_string()).collect()
    }

    /// Runs `flow.yaml` to its end after a run that crashes at `point`. Also says whether that one has crashed.
    fn run_after_crash(&self, point: usize) -> (Run, bool) {
        let mut command = self.command(&["run", "flow.yaml"]);
        let first = Run::of(command.args(STATE).env("FLYBALL_CRASH_AT", point.to_string()).spawn().unwrap());
        (self.on_state(&["run", "flow.yaml"]), first.code.is_none())
    }
}

#[test]
fn loops_forks_and_nested_workflows_are_undone_wherever_the_process_dies() {
    for point in 1.. {
        let dir = TestDir::new();
        let inner = dir.child("inner", &[&undoable("c")]);
        let done = dir.child("done", &[&inner, &undoable("d")]);
        let failing = dir.child("failing", &[&undoable("e"), FAIL]);
        let each = format!(r#"for: {{in: '["a", "b"]'}}, do: {}"#, list(&[&undoable("${ $item }")]));
        let both = fork(false, &[&[&listen("never")], &[&done, &failing]]);
        dir.put("flow.yaml", workflow(&[&caught(&[&each, &both])]));
        let (run, has_crashed) = dir.run_after_crash(point);
        assert_eq!(parsed(run), "catch");
        assert_eq!(dir.effects(), "a b c d e un-e un-d un-c un-b un-a catch", "at point {point}");
        if !has_crashed {
            assert_eq!(dir.lines("calls").len(), 11);
            return assert!(point > 20, "only {point} points");
        }
    }
}

#[test]
fn a_faulted_instance_is_undone_on_request_wherever_the_process_dies() {
    for point in 1.. {
        let dir = TestDir::new();
        let child = dir.child("child", &[&undoable("b"), FAIL]);
        let error = fault(dir.run(&workflow(&[&undoable("a"), &child]), &STATE));
        assert_eq!(dir.effects(), "a b");
        assert!(
            dir.on_state(&["instances", "terminate", "default", "--compensate"]).ok().contains("next one")
        );
        let (run, has_crashed) = dir.run_after_crash(point);
        assert_eq!(fault(run), error);
        assert_eq!(dir.effects(), "a b un-b un-a", "at point {point}");
        assert_eq!(dir.statuses(), ["cancelled", "cancelled", "completed"]);
        if !has_crashed {
            return assert!(point > 4, "only {point} points");
        }
    }
}

#[test]
fn a_running_instance_is_undone_with_its_running_child_only_on_request() {
    for (flags, effects) in [(&["--compensate"][..], "a b un-b un-a"), (&[], "a b")] {
        let dir = TestDir::new();
        let child =
            dir.child("child", &[&undoable("b"), &call("mark").replace("calls", "mark"), "wait: PT1H"]);
        let run = dir.start(&workflow(&[&caught(&[&undoable("a"), &child])]), &STATE);
        eventually(|| dir.path("mark").exists());
        dir.on_state(&[&["instances", "terminate", "default"], flags].concat()).ok();
        assert_eq!(fault(Run::of(run))["status"], 499);
        assert_eq!(dir.effects(), effects);
        dir.on_state(&["instances", "terminate", "default", "--compensate"]).fails(1, &["already cancelled"]);
    }
}

#[test]
fn a_child_that_a_fault_beside_it_cancels_is_undone() {
    let dir = TestDir::new();
    let child = dir.child("child", &[&undoable("a"), "emit: {event: {with: {type: ready}}}", "wait: PT1H"]);
    assert_eq!(dir.output(&[&caught(&[&fork(false, &[&[&child], &[&listen("ready"), FAIL]])])]), "catch");
    assert_eq!(dir.effects(), "a un-a catch");
}

#[test]
fn a_failing_undo_in_a_child_faults_the_parent_and_goes_on_when_that_is_resumed() {
    let dir = TestDir::new();
    let child = dir.child("child", &[&fragile("b"), &undoable("c")]);
    let text = workflow(&[&caught(&[&undoable("a"), &child, FAIL])]);
    assert_eq!(fault(dir.run(&text, &STATE))["instance"], "/do/0/t0/metadata/compensate/0/t0");
    assert_eq!(dir.effects(), "a b c un-c");
    dir.put("mended", "").on_state(&["instances", "resume", "default"]).ok();
    assert_eq!(parsed(dir.run(&text, &STATE)), "catch");
    assert_eq!(dir.effects(), "a b c un-c un-b un-a catch");
    assert_eq!(dir.lines("calls").len(), 7);
    let history = dir.on_state(&["instances", "show", "default"]).ok();
    assert!(
        history.contains("undoing    /do/0/t0/try/1/t1") && history.contains("undone     /do/0/t0/try/0/t0")
    );
}

#[test]
fn terminating_after_a_failed_undo_repeats_no_completed_undo_of_a_child() {
    let dir = TestDir::new();
    let inner = dir.child("inner", &[&fragile("a"), &undoable("b")]);
    let child = dir.child("child", &[&inner, &undoable("c")]);
    let text = workflow(&[&caught(&[&child, FAIL])]);
    assert_eq!(fault(dir.run(&text, &STATE))["undo"], true);
    dir.put("mended", "").on_state(&["instances", "terminate", "default", "--compensate"]).ok();
    assert_eq!(fault(dir.run(&text, &STATE))["status"], 499);
    assert_eq!(dir.effects(), "a b c un-c un-b un-a");
    assert_eq!(dir.lines("calls").len(), 6);
}

#[test]
fn a_parent_neither_catches_nor_retries_the_failing_undo_of_its_child() {
    let dir = TestDir::new();
    let child = dir.child("child", &[&caught(&[&fragile("a"), FAIL])]);
    let text = workflow(&[&retried(&[&child])]);
    assert_eq!(fault(dir.run(&text, &STATE))["undo"], true);
    dir.put("mended", "").on_state(&["instances", "resume", "default"]).ok();
    assert_eq!(parsed(dir.run(&text, &STATE)), "catch");
    assert_eq!(dir.effects(), "a un-a catch");
}

#[test]
fn large_outputs_of_many_children_are_undone_and_then_nothing_is_kept() {
    let large = format!(r#"set: '"x" * 20000', metadata: {{compensate: {}}}"#, list(&[&call("${ length }")]));
    for (last, undos) in [(FAIL, 50), ("set: {}", 0)] {
        let dir = TestDir::new();
        let inner = dir.child("inner", &[&large]);
        let child = dir.child("child", &[&inner, "set: {}"]);
        let each = format!("for: {{in: '[range(50)]'}}, do: {}", list(&[&child]));
        dir.run(&workflow(&[&call("start"), &caught(&[&each, last])]), &STATE).ok();
        assert_eq!(dir.effects().matches("20000").count(), undos);

        let store = flyball_store::Store::open(&dir.state_location()).unwrap();
        let mut workflows = store.workflow_store().unwrap();
        let transaction = workflows.begin().unwrap();
        let instances = transaction.instances_after(0, "", "", 1000).unwrap();
        assert_eq!(instances.len(), 101 + 2 * undos);
        assert!(instances.iter().all(|instance| instance.state.is_none()));
    }
}

#[test]
fn a_child_that_is_retried_is_undone_once() {
    let dir = TestDir::new();
    let inner = dir.child("inner", &[&undoable("a")]);
    let child = dir.child("child", &[&inner, &undoable("b"), FAIL]);
    dir.output(&[&retried(&[&child])]);
    assert_eq!(dir.effects(), "a b un-b un-a");
    assert_eq!(dir.lines("calls").len(), 6);
}

#[test]
fn a_child_that_has_undone_itself_has_new_call_ids_when_it_is_retried() {
    let dir = TestDir::new();
    let child = dir.child(
        "child",
        &[&format!("try: {}, catch: {{do: {}}}", list(&[&undoable("a"), FAIL]), list(&[FAIL]))],
    );
    dir.output(&[&retried(&[&child])]);
    assert_eq!(dir.effects(), "a un-a a un-a");
}

#[test]
fn a_kill_in_an_undo_that_waits_loses_nothing() {
    let dir = TestDir::new();
    let slow = undone_by("b", &[&format!("{}, output: {{as: $input}}", listen("go"))]);
    let text = workflow(&[&caught(&[&undoable("a"), &slow, FAIL])]);
    let run = dir.start(&text, &STATE);
    dir.await_status("default", "waiting");
    kill(run);
    dir.on_state(&["signal", "go"]).ok();
    assert_eq!(parsed(dir.run(&text, &STATE)), "catch");
    assert_eq!(dir.effects(), "a b un-b un-a catch");
}

#[test]
fn a_retry_waits_for_the_seconds_or_the_date_of_retry_after() {
    let service = Service::start(|request| match request.repeats {
        0 => answer(500, &["retry-after: 1"], ""),
        1 => {
            let time = jiff::Timestamp::try_from(SystemTime::now() + Duration::from_secs(2)).unwrap();
            answer(500, &[&time.strftime("retry-after: %a, %d %b %Y %H:%M:%S GMT").to_string()], "")
        }
        _ => crate::service::json(json!("done")),
    });
    let get = format!("call: http, with: {{method: get, endpoint: '{}'}}", service.url);
    let task = format!("try: {}, catch: {{retry: {{delay: PT0.001S}}}}", list(&[&get]));
    assert_eq!(TestDir::new().output(&[&task]), "done");
    let waits: Vec<_> = service.requests().windows(2).map(|pair| pair[1].time - pair[0].time).collect();
    assert!(waits.len() == 2 && waits.iter().all(|wait| *wait >= Duration::from_secs(1)), "{waits:?}");
}
