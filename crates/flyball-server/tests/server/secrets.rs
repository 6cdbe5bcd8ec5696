use std::path::Path;

use serde_json::{Value, json};

use crate::test_server::{TestServer, with_job_store};

/// Cargo sets this variable for tests, and its name does not say that it is secret.
const VALUE: &str = env!("CARGO_PKG_DESCRIPTION");
const READS_IT: &str = "steps: [generate: 1, map: $ENV.CARGO_PKG_DESCRIPTION]";
const DOCUMENT: &str = "document: {dsl: 1.0.3, namespace: test, name: echo, version: 1.0.0}";

fn run_job(state: &Path, text: &str) {
    let server = TestServer::start(state);
    assert_eq!(server.submit("job", text), 201);
    server.wait_for_status("job", "finished");
}

/// How a restarted server shows the variable's value in the output of an instance.
fn shown_after_restart(state: &Path) -> Value {
    let server = TestServer::start(state);
    let echo = format!("{DOCUMENT}\ndo: [echo: {{set: '${{ . }}'}}]");
    let submission =
        json!({"file": "echo.yaml", "files": {"echo.yaml": echo}, "id": "echo", "input": {"text": VALUE}});
    assert_eq!(server.request("POST", "jobs", &submission.to_string()).0, 201);
    server.wait_for_status("echo", "finished");
    server.get("instances/echo")["output"]["text"].clone()
}

/// Makes the one stored job look as the first release would have stored it, and returns what it removes.
fn remove_stored_reads(state: &Path) -> Value {
    with_job_store(state, |jobs| {
        let mut summary: Value = serde_json::from_str(&jobs.summaries().unwrap()[0]).unwrap();
        let reads = summary.as_object_mut().unwrap().remove("environment_reads").unwrap();
        jobs.update("job", summary.to_string()).unwrap();
        reads
    })
}

#[test]
fn a_variable_that_an_ended_job_has_read_stays_masked_after_a_restart() {
    let state = tempfile::tempdir().unwrap();
    run_job(state.path(), READS_IT);
    assert_eq!(shown_after_restart(state.path()), "***");
}

#[test]
fn a_job_that_was_stored_without_its_variables_is_loaded_to_learn_them() {
    let workflow = format!("{DOCUMENT}\ndo: [read: {{set: {{text: '${{ $ENV.CARGO_PKG_DESCRIPTION }}'}}}}]");
    for text in [READS_IT, &workflow] {
        let state = tempfile::tempdir().unwrap();
        run_job(state.path(), text);
        assert_eq!(remove_stored_reads(state.path()), json!(["CARGO_PKG_DESCRIPTION"]));
        assert_eq!(shown_after_restart(state.path()), "***");
    }
}

#[test]
fn a_variable_that_is_named_only_in_a_comment_is_not_a_secret() {
    let state = tempfile::tempdir().unwrap();
    run_job(state.path(), "# $ENV.CARGO_PKG_DESCRIPTION\nsteps: [generate: 1]");
    assert_eq!(shown_after_restart(state.path()), VALUE);
}
