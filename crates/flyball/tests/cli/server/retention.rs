//! What a server deletes when it has become old.

use flyball_test_servers::{Engine, TestDatabase};
use serde_json::json;

use super::{Server, workflow};
use crate::test_dir::eventually;

const ENDS: &str = "do: [{note: {run: {shell: {command: 'echo >> ran'}}}}]";

fn only_instances_that_are_over_are_deleted(server: &Server) {
    server.dir.put("child.yaml", workflow(ENDS).replace("main", "child"));
    let parent = workflow("do: [{child: {run: {workflow: {namespace: test, name: child, version: 1.0.0}}}}]");
    server.submit("waits", &workflow("do: [{wait: {wait: PT1H}}]"), &[]);
    server.submit(
        "faulted",
        &workflow("do: [{fail: {raise: {error: {type: 'https://example.com/e', status: 500}}}}]"),
        &[],
    );
    for round in 1..=2 {
        server.submit("done", &parent, &[]);
        server.await_status("jobs/done", "finished");
        eventually(|| server.get("instances")["instances"].as_array().unwrap().len() == 2);
        assert_eq!(server.home.lines("ran").len(), round);
    }
    assert_eq!(
        [&server.get("instances/waits")["status"], &server.get("instances/faulted")["status"]],
        ["waiting", "faulted"]
    );
    eventually(|| server.get("audit") == json!([]));
}

#[test]
fn instances_that_are_over_are_deleted_with_their_children_and_their_id_can_start_again() {
    let server = Server::on_state("own", "retention: {instances: 1ms, audit: 1ms}");
    only_instances_that_are_over_are_deleted(&server);
    let database = rusqlite::Connection::open(server.home.path("own/state.db")).unwrap();
    let number = |sql: &str| database.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(
        number("SELECT count(*) FROM history WHERE instance NOT IN (SELECT number FROM instances)"),
        0
    );
    server.submit("last", &workflow("do: [{wait: {wait: PT1H}}]"), &[]);
    assert_eq!(number("SELECT max(number) FROM instances"), 7);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn instances_that_are_over_are_deleted_on_postgres() {
    let database = TestDatabase::new(Engine::Postgres);
    only_instances_that_are_over_are_deleted(&Server::on_state(
        &database.url(),
        "retention: {instances: 1ms, history: 1ms, events: 1ms, audit: 1ms}",
    ));
}

#[test]
fn histories_and_events_go_by_their_own_times_and_leave_the_instance() {
    let server = Server::with_settings("retention: {history: 1ms, events: 1ms}");
    server.submit("waits", &workflow("do: [{wait: {wait: PT1H}}]"), &[]);
    server.submit("done", &workflow(ENDS), &[]);
    eventually(|| {
        server.get("instances/done")["status"] == "completed"
            && server.get("instances/done")["history"] == json!([])
    });
    assert_ne!(server.get("instances/waits")["history"], json!([]));
    let event = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "t"}).to_string();
    let is_new = || {
        super::answer(server.request("POST", "/api/v1/events").body(event.clone()))
            .1
            .contains(r#""accepted":1"#)
    };
    assert!(is_new());
    eventually(is_new);
}

#[test]
fn the_files_of_leases_go_when_nobody_has_them() {
    let mut server = Server::on_state("own", "");
    let at_start = server.home.list("own/leases");
    server.submit("brief", "steps: [generate: 3, write_file: out.jsonl]", &[]);
    server.await_status("jobs/brief", "finished");
    assert_eq!(server.home.list("own/leases"), at_start);
    server.home.put("own/leases/left-by-a-crash", "");
    server.restart();
    eventually(|| server.home.list("own/leases") == at_start);
}
