use serde_json::json;

use super::{Server, answer, workflow};
use crate::test_dir::{eventually, json_lines};

const AWAITS_PAYMENT: &str = "do: [paid: {listen: {to: {one: {with: {type: paid}}}}}]";

#[test]
fn a_workflow_is_a_job_that_outlasts_the_server_and_takes_its_signals() {
    let mut server = Server::start();
    server.dir.put("input.json", r#"{"total": 12345678901234567.10}"#);
    server.dir.put("child.yaml", workflow(AWAITS_PAYMENT).replace("main", "child"));
    let main = workflow(
        "do: [call: {run: {workflow: {namespace: test, name: child, version: 1.0.0}}}]\noutput: {as: '[$workflow.input.total, .]'}",
    );
    assert_eq!(server.submit("order", &main, &["--input", "input.json"])["status"], "running");
    server.restart();
    assert!(server.call(&["instances", "list"]).ok().contains("test/main  order\n"));
    server.signal("paid", "7");
    server.await_status("jobs/order", "finished");
    assert!(
        server
            .call(&["instances", "show", "order", "--json"])
            .ok()
            .contains(r#""output":[12345678901234567.10,[7]]"#)
    );
}

#[test]
fn the_job_follows_its_instance_through_a_fault_a_resume_and_a_cancel() {
    let server = Server::start();
    server.submit(
        "order",
        &workflow("do: [check: {run: {shell: {command: test -e mended}}}, pause: {wait: PT1H}]"),
        &[],
    );
    server.await_status("jobs/order", "failed");
    server.home.put("mended", "");
    server.call(&["instances", "resume", "order"]).ok();
    server.await_status("instances/order", "waiting");
    assert_eq!(server.get("jobs/order")["status"], "running");
    server.call(&["instances", "resume", "order"]).fails(1, &["only a faulted instance"]);
    server.call(&["cancel", "order"]).ok();
    assert_eq!(server.get("instances/order")["status"], "cancelled");
    assert_eq!(answer(server.request("POST", "/api/v1/instances/other/terminate")).0, 404);
}

#[test]
fn an_instance_is_undone_before_it_is_cancelled_even_across_a_restart() {
    let mut server = Server::start();
    let undo = "[ask: {listen: {to: {one: {with: {type: go}}}}}, free: {run: {shell: {command: echo free >> undone}}}]";
    let tasks = format!("do: [hold: {{set: {{}}, metadata: {{compensate: {undo}}}}}, pause: {{wait: PT1H}}]");
    server.submit("order", &workflow(&tasks), &[]);
    server.await_status("instances/order", "waiting");
    assert_eq!(answer(server.request("POST", "/api/v1/instances/order/terminate?compensate=maybe")).0, 400);
    for _ in 0..2 {
        assert!(
            server
                .call(&["instances", "terminate", "order", "--compensate"])
                .ok()
                .contains("is being undone")
        );
    }
    server.restart();
    server.signal("go", "0");
    server.await_status("instances/order", "cancelled");
    server.await_status("jobs/order", "cancelled");
    assert_eq!(server.home.lines("undone"), ["free"]);
}

#[test]
fn a_flow_gets_the_outputs_of_instances_that_its_predecessor_started() {
    let server = Server::start();
    server.dir.put("order.yaml", workflow(AWAITS_PAYMENT));
    let flow = |version| {
        format!(
            "steps: [generate: 2, workflow: {{file: order.yaml, id: 'o${{ . }}'}}, map: '[.[0], {version}]', write_file: out.jsonl]"
        )
    };
    server.submit("shop", &flow(1), &[]);
    server.await_status("instances/o1", "waiting");
    server.submit("shop", &flow(2), &[]);
    server.signal("paid", "7");
    server.await_status("jobs/shop", "finished");
    assert_eq!(server.home.lines("out.jsonl"), ["[7,2]", "[7,2]"]);
}

#[test]
fn cloud_events_come_in_each_mode_and_once() {
    let server = Server::start();
    server.submit("all", &workflow("do: [hear: {listen: {to: {any: [], until: length == 5}}}]"), &[]);
    let event = |id: &str| json!({"specversion": "1.0", "type": "t", "source": "s", "id": id, "data": id});
    let post = |kind: &str, body: String| {
        server.request("POST", "/api/v1/events").header("content-type", kind).body(body)
    };
    let binary = |id: &str, kind, body: &str| {
        post(kind, body.into()).header("ce-type", "t").header("ce-source", "s").header("ce-id", id)
    };
    assert_eq!(answer(post("application/cloudevents+json", event("a").to_string())).0, 202);
    let (_, receipt) = answer(post(
        "application/cloudevents-batch+json",
        json!([event("a"), event("b"), event("c")]).to_string(),
    ));
    assert_eq!(json_lines(&receipt), [json!({"accepted": 2, "repeated": 1})]);
    let (status, text) =
        answer(post("application/cloudevents-batch+json", json!([event("x"), {"type": "t"}]).to_string()));
    assert!(status == 400 && text.contains("has no `source`"), "{text}");
    assert_eq!(
        [answer(binary("d", "application/json", "[1]")).0, answer(binary("e", "text/plain", "1")).0],
        [202, 202]
    );
    let (_, receipt) = answer(binary(r#""\%65""#, "text/plain", "a quoted id of `e`"));
    assert_eq!(json_lines(&receipt), [json!({"accepted": 0, "repeated": 1})]);
    assert_eq!(answer(binary("%C0%A0", "text/plain", "")).0, 400);
    eventually(|| server.get("instances/all")["output"] == json!(["a", "b", "c", [1], "1"]));
}
