use serde_json::Value;

use crate::test_server::TestServer;

/// The job with `step` after an endless source, once its advice has these words.
fn advised(step: &str, words: &str) -> Value {
    let state = tempfile::tempdir().unwrap();
    let server = TestServer::start(state.path());
    assert_eq!(server.submit("job", &format!("steps: [generate: {{}}, {{name: slow, {step}}}]")), 201);
    server.wait_until("jobs/job", |job| job["advice"].as_str().is_some_and(|advice| advice.contains(words)))
}

#[test]
fn a_lock_is_named_in_place_of_the_concurrency() {
    let job = advised("delay: 20ms, synchronized: crm, concurrency: 8", "wait for the lock `crm`");
    assert!(!job["advice"].as_str().unwrap().contains("at once"), "{job}");
}

#[test]
fn a_step_in_a_scope_has_the_level_of_the_scope() {
    let scope = "scope: {steps: [{name: inner, delay: 20ms}]}, concurrency: 8";
    let job = advised(scope, "`slow` takes 8 messages at once");
    assert!(!job["advice"].as_str().unwrap().contains("inner"), "{job}");
    assert_eq!(job["steps"][2]["level"], 8);
}

#[test]
fn a_step_that_only_fails_is_not_told_to_do_more() {
    let job =
        advised("delay: 1h, timeout: 10ms, retry: {attempts: 1000, delay: 10ms}", "attempts have failed");
    assert!(!job["advice"].as_str().unwrap().contains("`concurrency`"), "{job}");
}

#[test]
fn a_throttle_is_explained() {
    advised("throttle: 50/s", "the rate of its `throttle`");
}
