//! The JSON here is in the form that the first release wrote. It must never be changed to make a test pass.

use flyball_store::ErrorKind;
use serde_json::{Value, json};

use crate::test_server::{TestServer, with_job_store};

const SUMMARY: &str = r#"{"view":{"id":"inbox.replay","name":"inbox","kind":"replay","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.269Z","dead_letter":"failed.jsonl","dead_letters":1,"bottleneck":"generate-1","steps":[{"name":"generate-1","received":3,"sent":2,"failed":1,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.25}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]},{"name":"scope-2","verb":"scope","inputs":[[0,"error"]],"inner":[{"name":"scope-2/map-1","verb":"map","inputs":[],"inner":[]}]}],"is_anonymous":false}"#;
const REPLAY_REQUEST: &str = r#"{"order":{"file":"inbox.yaml","files":{"inbox.yaml":"steps: [generate: 3]\n"},"id":"inbox.replay","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":["inbox","no-such-folder/failed.jsonl"]}"#;
const SUBMISSION: &str = r#"{"file":"short.yaml","files":{"short.yaml":"params: {prefix: none}\nsteps: [generate: 2, map: $params.prefix]\n"},"id":"short","params":{"prefix":"A"},"input":null,"threading":{"model":"dedicated","threads":3,"elastic":false}}"#;

#[test]
fn a_submission_is_stored_as_it_was_released() {
    let state = tempfile::tempdir().unwrap();
    let (status, job) = TestServer::start(state.path()).request("POST", "jobs", SUBMISSION);
    assert_eq!(status, 201, "{job}");
    let stored = with_job_store(state.path(), |jobs| jobs.submission("short").unwrap());
    assert_eq!(stored, format!(r#"{{"order":{SUBMISSION},"replays":null}}"#));
}

#[test]
fn a_released_summary_is_read_and_written_back_with_the_same_fields() {
    let state = tempfile::tempdir().unwrap();
    with_job_store(state.path(), |jobs| {
        jobs.put("inbox.replay", SUMMARY.into(), REPLAY_REQUEST.into()).unwrap()
    });

    // Its dead letters are gone, so it cannot go on, and is stored again as failed.
    let job = TestServer::start(state.path()).get("jobs/inbox.replay");
    assert!(job["error"].as_str().unwrap().starts_with("no-such-folder/failed.jsonl"), "{job}");
    let mut expected: Value = serde_json::from_str(SUMMARY).unwrap();
    expected["view"]["status"] = json!("failed");
    expected["view"]["ended"] = job["ended"].clone();
    expected["view"]["error"] = job["error"].clone();
    expected["view"]["last_error"] = job["error"].clone();
    expected["failures"] = json!({"in_a_row": 1, "message": null});
    let mut shown = expected["view"].clone();
    shown["restarts"] = json!(0);
    shown["dead_letters"] = json!(0);
    assert_eq!(job, shown);
    let stored = with_job_store(state.path(), |jobs| jobs.summaries().unwrap().remove(0));
    assert_eq!(serde_json::from_str::<Value>(&stored).unwrap(), expected);
}

#[test]
fn a_summary_that_cannot_be_read_is_reported_as_damage() {
    let state = tempfile::tempdir().unwrap();
    with_job_store(state.path(), |jobs| jobs.put("inbox", "{".into(), REPLAY_REQUEST.into()).unwrap());
    assert_eq!(TestServer::try_start(state.path()).err().unwrap().kind(), ErrorKind::Damaged);
}
