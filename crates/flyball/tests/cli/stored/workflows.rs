//! Workflow instances that were killed in the middle of each kind of task. Their input was `{"order": 7}`.

use serde_json::{Value, json};

use super::{on_both_stores, restore};
use crate::service::{self, Service};
use crate::test_dir::{Background, Run, STATE, Store, TestDir, eventually};

on_both_stores!(
    a_call_in_flight_is_made_again_with_its_id,
    a_program_in_flight_is_run_again_with_its_id,
    a_wait_whose_time_has_passed_ends,
    a_wait_that_is_not_due_keeps_its_time,
    listen_one_keeps_its_correlation,
    listen_any_takes_the_next_event,
    listen_all_keeps_its_first_event_and_that_ones_key,
    listen_until_keeps_the_events_so_far,
    foreach_goes_on_inside_its_second_event,
    for_goes_on_at_its_second_item,
    a_fork_keeps_the_result_of_its_finished_branch,
    a_retry_in_its_back_off_keeps_its_count,
    nested_lists_of_tasks_keep_their_inputs_and_the_context,
    a_parent_gets_the_output_of_its_waiting_child,
    a_timeout_that_has_passed_is_raised,
    a_faulted_instance_keeps_its_error_and_can_be_resumed,
    a_resumed_parent_resumes_the_child_that_has_faulted,
    a_completed_instance_keeps_its_output,
    an_instance_keeps_the_definition_that_it_started_with,
);

fn restored(store: Store) -> TestDir {
    restore("format-2/workflows", store)
}

fn command(dir: &TestDir, name: &str) -> std::process::Command {
    let mut command = dir.command(&["run", &format!("{name}.yaml"), "--id", name]);
    command.args(STATE);
    command
}

fn show(dir: &TestDir, id: &str) -> Value {
    serde_json::from_str(&dir.on_state(&["instances", "show", id, "--json"]).ok()).unwrap()
}

#[track_caller]
fn output(dir: &TestDir, run: Run) -> Value {
    assert!(!dir.path("began").exists(), "the instance has started afresh");
    serde_json::from_str(&run.ok()).unwrap()
}

/// Sends the events, and gives the instance's output.
#[track_caller]
fn finish(dir: &TestDir, name: &str, events: &[(&str, Value)]) -> Value {
    for (kind, data) in events {
        dir.on_state(&["signal", kind, "--data", &data.to_string()]).ok();
    }
    let run = Background::new(command(dir, name).spawn().unwrap());
    // An instance that waits for ever fails the test here, where waiting for the run would hang it.
    eventually(|| ["completed", "faulted"].map(Value::from).contains(&show(dir, name)["status"]));
    output(dir, run.wait())
}

fn a_call_in_flight_is_made_again_with_its_id(store: Store) {
    let dir = restored(store);
    let service = Service::start(|_| service::json(json!({"charged": true})));
    let run = Run::of(command(&dir, "call").env("FLYBALL_SECRET_SERVICE", &service.url).spawn().unwrap());
    assert_eq!(output(&dir, run), json!({"charged": true}));
    let [request] = &service.requests()[..] else { panic!("{:?}", service.requests()) };
    assert_eq!(request.body, r#"{"order":7}"#);
    assert_eq!(request.headers["idempotency-key"], dir.read("call-id"));
}

fn a_program_in_flight_is_run_again_with_its_id(store: Store) {
    let dir = restored(store);
    let id = dir.read("run-ids");
    assert_eq!(finish(&dir, "run", &[]), "packed 7");
    assert_eq!(dir.read("run-ids"), id.repeat(2));
}

fn a_wait_whose_time_has_passed_ends(store: Store) {
    assert_eq!(finish(&restored(store), "wait", &[]), json!({"waited": 7}));
}

fn a_wait_that_is_not_due_keeps_its_time(store: Store) {
    let dir = restored(store);
    let waits = show(&dir, "long-wait")["waits"].to_string();
    assert!(waits.contains(r#""until":"2119-12-08T00:0"#), "{waits}");
    assert_eq!(finish(&dir, "long-wait", &[("wake", json!(1))]), json!({"winner": "event"}));
}

fn listen_one_keeps_its_correlation(store: Store) {
    let events = [("paid", json!({"order": 8})), ("paid", json!({"order": 7}))];
    assert_eq!(finish(&restored(store), "listen-one", &events), json!([{"order": 7}]));
}

fn listen_any_takes_the_next_event(store: Store) {
    let events = [("rejected", json!("no")), ("approved", json!("yes"))];
    assert_eq!(finish(&restored(store), "listen-any", &events), json!(["no"]));
}

fn listen_all_keeps_its_first_event_and_that_ones_key(store: Store) {
    let events = [("heat", json!({"room": 2})), ("heat", json!({"room": 1}))];
    let expected = json!([{"room": 1, "percent": 80}, {"room": 1}]);
    assert_eq!(finish(&restored(store), "listen-all", &events), expected);
}

fn listen_until_keeps_the_events_so_far(store: Store) {
    let events = [("bid", json!(30)), ("closed", json!(0))];
    assert_eq!(finish(&restored(store), "listen-until", &events), json!([10, 20, 30]));
}

fn foreach_goes_on_inside_its_second_event(store: Store) {
    let events = [("weighed", json!(6)), ("parcel", json!("c")), ("weighed", json!(7))];
    let expected = json!([[0, "a", 5], [1, "b", 6], [2, "c", 7]]);
    assert_eq!(finish(&restored(store), "listen-foreach", &events), expected);
}

fn for_goes_on_at_its_second_item(store: Store) {
    let events = [("painted", json!("wall")), ("painted", json!("roof"))];
    let expected = json!([[0, "red", "door"], [1, "green", "wall"], [2, "blue", "roof"]]);
    assert_eq!(finish(&restored(store), "for", &events), expected);
}

fn a_fork_keeps_the_result_of_its_finished_branch(store: Store) {
    let events = [("left", json!("new")), ("right", json!("new"))];
    assert_eq!(finish(&restored(store), "fork", &events), json!([["old"], ["new"]]));
}

fn a_retry_in_its_back_off_keeps_its_count(store: Store) {
    let dir = restored(store);
    assert_eq!(dir.lines("attempts").len(), 1);
    assert_eq!(finish(&dir, "retry", &[]), json!({"gave_up": "/do/1/guarded/try/0/fail", "order": 7}));
    assert_eq!(dir.lines("attempts").len(), 2);
}

fn nested_lists_of_tasks_keep_their_inputs_and_the_context(store: Store) {
    let expected = json!({"heard": 1, "input": {"note": "kept"}, "order": 7, "context": {"note": "kept"}});
    assert_eq!(finish(&restored(store), "do", &[("nested", json!(1))]), expected);
}

fn a_parent_gets_the_output_of_its_waiting_child(store: Store) {
    let expected = json!({"child": {"part": 7, "built": "frame"}});
    assert_eq!(finish(&restored(store), "parent", &[("built", json!("frame"))]), expected);
}

fn a_timeout_that_has_passed_is_raised(store: Store) {
    let expected = json!({"status": 408, "instance": "/do/1/guarded/try/0/hear"});
    assert_eq!(finish(&restored(store), "timeout", &[]), expected);
}

fn a_faulted_instance_keeps_its_error_and_can_be_resumed(store: Store) {
    let dir = restored(store);
    let shown = show(&dir, "faulted");
    assert_eq!(shown["status"], "faulted");
    assert_eq!(shown["error"]["instance"], "/do/1/read");

    dir.put("mended", "whole").on_state(&["instances", "resume", "faulted"]).ok();
    assert_eq!(finish(&dir, "faulted", &[]), json!({"text": "whole", "order": 7}));
}

fn a_resumed_parent_resumes_the_child_that_has_faulted(store: Store) {
    let dir = restore("format-2/faulted-child", store);
    dir.put("mended", "whole").on_state(&["instances", "resume", "sale"]).ok();
    assert_eq!(finish(&dir, "sale", &[]), "whole");
    assert_eq!(dir.lines("charges"), ["7"]);
    assert_eq!(show(&dir, "sale~1")["status"], "completed");
}

fn a_completed_instance_keeps_its_output(store: Store) {
    assert_eq!(finish(&restored(store), "completed", &[]), json!({"done": 7}));
}

fn an_instance_keeps_the_definition_that_it_started_with(store: Store) {
    let dir = restored(store);
    dir.put("wait.yaml", dir.read("wait.yaml").replace("waited", "changed"));
    assert_eq!(finish(&dir, "wait", &[]), json!({"waited": 7}));
}
