use flyball_json::Value;
use flyball_store::ErrorKind;
use flyball_workflow::Problem;
use flyball_workflow_host::{InstanceError, SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun};

use crate::fake::{Process, json, wait_until};

const AWAIT_PAYMENT: &str = "do: [pay: {listen: {to: {one: {with: {type: paid}}}}}]";

fn fetch(path: &str) -> String {
    format!("do: [fetch: {{call: http, with: {{method: get, endpoint: 'http://shop.invalid/{path}'}}}}]")
}

fn begin(process: &Process, body: &str) -> SingleInstanceRun {
    SingleInstanceRun::begin(&process.workflows, process.load(body), "a", json("{}")).unwrap()
}

fn result(run: &SingleInstanceRun, files: SingleInstanceFiles) -> Result<Value, Problem> {
    match run.run(files, || false).unwrap() {
        SingleInstanceEnd::Ended(result) => result,
        _ => panic!("the instance has not ended"),
    }
}

#[test]
fn the_executors_answer_is_the_output_of_the_task() {
    let process = Process::new(None);
    let output = result(&begin(&process, &fetch("stock")), SingleInstanceFiles::default()).unwrap();
    assert_eq!(output.as_str(), Some("http://shop.invalid/stock"));
    assert_eq!(process.calls().len(), 1);
}

#[test]
fn a_failed_call_faults_the_instance_with_a_communication_error() {
    let process = Process::new(None);
    let problem = result(&begin(&process, &fetch("down")), SingleInstanceFiles::default()).unwrap_err();
    assert_eq!(problem.status(), 502);
    assert!(problem.to_value().field("type").unwrap().to_text().ends_with("/communication"));
}

#[test]
fn a_call_that_was_in_flight_is_made_again_with_the_same_id_after_a_restart() {
    let state = tempfile::tempdir().unwrap();
    let ids = [false, true].map(|is_resumed| {
        let process = Process::new(Some(state.path()));
        let run = begin(&process, &fetch("slow"));
        assert_eq!(run.is_resumed, is_resumed);
        wait_until(|| !process.calls().is_empty());
        process.calls()
    });
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn a_run_does_not_end_before_its_detached_program_has_started() {
    let process = Process::new(None);
    let run = begin(&process, "do: [notify: {run: {shell: {command: notify}, await: false}}]");
    result(&run, SingleInstanceFiles::default()).unwrap();
    assert_eq!(process.calls().len(), 1);
}

#[test]
fn an_instance_that_another_process_runs_is_in_use() {
    let state = tempfile::tempdir().unwrap();
    let first = Process::new(Some(state.path()));
    let _running = begin(&first, AWAIT_PAYMENT);
    let second = Process::new(Some(state.path()));
    let refused = SingleInstanceRun::begin(&second.workflows, second.load(AWAIT_PAYMENT), "a", json("{}"));
    assert_eq!(refused.err().unwrap().kind(), ErrorKind::InUse);
}

#[test]
fn a_malformed_line_of_the_events_file_is_logged_and_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    let paid = r#"{"specversion": "1.0", "type": "paid", "source": "/till", "id": "1", "data": 12}"#;
    std::fs::write(&path, format!("{{}}\n{paid}\n")).unwrap();

    let process = Process::new(None);
    let files = SingleInstanceFiles { events: Some(path), emitted: None };
    assert_eq!(result(&begin(&process, AWAIT_PAYMENT), files).unwrap().to_string(), "[12]");
    let log = process.log();
    assert_eq!(log.len(), 1);
    assert!(log[0].contains("events.jsonl:1: rejected, because the event"), "{log:?}");
}

#[test]
fn without_state_an_instance_that_waits_for_an_event_is_stuck() {
    let process = Process::new(None);
    let end = begin(&process, AWAIT_PAYMENT).run(SingleInstanceFiles::default(), || false).unwrap();
    let SingleInstanceEnd::Stuck(waits) = end else { panic!("the run is not stuck") };
    assert_eq!(waits[0].field("event").and_then(Value::as_str), Some("paid"));
}

#[test]
fn a_refused_request_does_not_stop_the_host() {
    let process = Process::new(None);
    let _running = begin(&process, AWAIT_PAYMENT);
    assert!(matches!(process.workflows.show("b", None), Err(InstanceError::Missing(_))));
    assert!(matches!(process.workflows.resume("a", None), Err(InstanceError::Refused(_))));
    process.workflows.terminate("a", Some("order")).unwrap();
    let shown = Value::from(process.workflows.show("a", None).unwrap());
    assert_eq!(shown.field("status").and_then(Value::as_str), Some("cancelled"));
}
