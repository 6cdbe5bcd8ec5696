use crate::test_server::TestServer;

const ENDLESS: &str = "steps: [generate: {every: 1h}]";

#[test]
fn a_running_job_goes_on_after_a_restart_and_a_cancelled_one_does_not() {
    let state = tempfile::tempdir().unwrap();
    let server = TestServer::start(state.path());
    assert_eq!(server.submit("kept", ENDLESS), 201);
    assert_eq!(server.submit("dropped", ENDLESS), 201);
    assert_eq!(server.request("POST", "jobs/dropped/cancel", "").0, 200);
    let submitted = server.get("jobs/kept")["submitted"].clone();
    drop(server);

    let server = TestServer::start(state.path());
    assert_eq!(server.get("jobs/kept")["status"], "running");
    assert_eq!(server.get("jobs/kept")["submitted"], submitted);
    assert_eq!(server.get("jobs/dropped")["status"], "cancelled");
}

#[test]
fn each_kind_of_refusal_has_its_status() {
    let state = tempfile::tempdir().unwrap();
    let server = TestServer::start(state.path());
    assert_eq!(server.submit("short", "steps: [generate: 1]"), 201);
    server.wait_for_status("short", "finished");

    assert_eq!(server.submit("a/b", ENDLESS), 400);
    assert_eq!(server.submit("unknown", "steps: [no_such_verb: 1]"), 400);
    assert_eq!(server.request("GET", "jobs/unknown", "").0, 404);
    assert_eq!(server.request("GET", "instances/unknown", "").0, 404);
    assert_eq!(server.request("POST", "jobs/short/replay", "").0, 409);
    let (status, problem) = server.request("POST", "jobs/short/cancel", "");
    assert_eq!((status, problem["detail"].as_str()), (409, Some("`short` has already finished")));
}

#[test]
fn the_schemas_of_the_api_keep_their_released_names() {
    let state = tempfile::tempdir().unwrap();
    let description = TestServer::start(state.path()).get("openapi.json");
    let released = "CloudEvent Instances Job Kind Override Problem Receipt Status Step Submission Threading";
    for name in released.split(' ') {
        assert!(description["components"]["schemas"][name].is_object(), "{name}");
    }
}
