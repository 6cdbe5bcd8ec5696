use serde_json::{Value, json};

use crate::test_server::TestServer;

const LISTENS: &str = "listen: {to: {one: {with: {type: packed, data: '${ .kg > $input.min }'}}}}";

fn workflow(name: &str, tasks: &str) -> String {
    format!("document: {{dsl: 1.0.3, namespace: test, name: {name}, version: 1.0.0}}\ndo: [{tasks}]")
}

fn submit(server: &TestServer, file: &str, task: &str, input: Value) -> (u16, Value) {
    let files = json!({file: workflow("main", &format!("only: {{{task}}}"))});
    server.request(
        "POST",
        "jobs",
        &json!({"id": "job", "file": file, "files": files, "input": input}).to_string(),
    )
}

#[test]
fn an_instance_is_submitted_again_only_with_its_definition_and_input() {
    let raises = "raise: {error: {type: street, status: 422}}";
    for (task, status) in [(LISTENS, "running"), (raises, "failed"), ("set: {done: true}", "finished")] {
        let state = tempfile::tempdir().unwrap();
        let server = TestServer::start(state.path());
        assert_eq!(submit(&server, "a.yaml", task, json!({"min": 1})).0, 201);
        server.wait_for_status("job", status);
        for (task, min, words) in [("set: {}", 1, "another definition"), (task, 2, "another input")] {
            let (code, problem) = submit(&server, "a.yaml", task, json!({"min": min}));
            assert!(code == 409 && problem["detail"].as_str().unwrap().contains(words), "{problem}");
        }
        assert_eq!(submit(&server, "renamed.yaml", task, json!({"min": 1})).0, 201);
        server.wait_for_status("job", status);
    }
}

#[test]
fn a_child_is_shown_with_its_own_workflow_and_what_its_filter_reads() {
    let state = tempfile::tempdir().unwrap();
    let server = TestServer::start(state.path());
    let run = "only: {run: {workflow: {namespace: test, name: child, version: 1.0.0, input: {token: abc}}}}";
    let files = json!({
        "main.yaml": workflow("main", run),
        "child.yaml": workflow("child", &format!("first: {{set: {{min: 5}}}}, second: {{{LISTENS}}}")),
    });
    let submission = json!({"id": "job", "file": "main.yaml", "files": files});
    assert_eq!(server.request("POST", "jobs", &submission.to_string()).0, 201);

    let is_there =
        |page: &Value| page["instances"][1].is_object() && page["instances"][0]["status"] == "waiting";
    let listed = server.wait_until("instances", is_there)["instances"][0].clone();
    assert_eq!(listed["workflow"], "test/child");
    for name in ["test/child", "test/main"] {
        let child = server.get(&format!("instances/{}?workflow={name}", listed["id"].as_str().unwrap()));
        assert_eq!([&child["workflow"], &child["parent"]], ["test/child", "job"]);
        assert_eq!(child["input"], json!({"token": "***"}));
        assert_eq!(child["waits"][0]["input"], json!({"min": 5}));
    }
}
