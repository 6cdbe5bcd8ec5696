use serde_json::{Value, json};

use super::{Server, workflow};
use crate::test_dir::eventually;

const ECHO: &str = "do: [echo: {set: '${ . }'}]";

impl Server {
    /// Oldest first.
    fn instances(&self) -> Vec<Value> {
        self.get("instances?after=0&count=5000")["instances"].as_array().unwrap().clone()
    }

    fn output(&self, id: &str) -> Value {
        self.await_status(&format!("instances/{id}"), "completed")["output"].clone()
    }
}

#[test]
fn every_and_cron_start_instances_until_the_job_is_cancelled() {
    let server = Server::start();
    server.dir.put("input.json", "[1]");
    server.submit(
        "often",
        &workflow(&format!("schedule: {{every: {{milliseconds: 20}}}}\n{ECHO}")),
        &["--input", "input.json"],
    );
    assert_eq!(server.output("often-3"), json!([1]));
    server.call(&["cancel", "often"]).ok();
    let started = || {
        server
            .instances()
            .iter()
            .filter(|instance| instance["id"].as_str().unwrap().starts_with("often"))
            .count()
    };
    let before = started();
    server.submit("cron", &workflow(&format!("schedule: {{cron: '* * * * * *'}}\n{ECHO}")), &[]);
    server.output("cron-2");
    assert_eq!((started(), &server.get("jobs/cron")["status"]), (before, &json!("running")));
}

#[test]
fn after_waits_for_the_last_instance_to_end_and_a_restart_starts_none_twice() {
    let mut server = Server::start();
    let waits = "do: [go: {listen: {to: {one: {with: {type: go, data: '${ . == $workflow.id }'}}}}}]";
    server.submit("loop", &workflow(&format!("schedule: {{after: {{milliseconds: 1}}}}\n{waits}")), &[]);
    server.submit("daily", &workflow(&format!("schedule: {{every: P1D}}\n{ECHO}")), &[]);
    server.output("daily-1");
    server.restart();
    server.signal("go", r#""loop-1""#);
    server.await_status("instances/loop-2", "waiting");
    assert_eq!(
        Vec::from_iter(server.instances().iter().map(|instance| instance["id"].clone())),
        ["loop-1", "daily-1", "loop-2"]
    );
}

#[test]
fn each_matching_event_starts_an_instance_which_does_not_hear_it_again() {
    let server = Server::start();
    server.signal("order", r#""too early""#);
    let next = "do: [next: {listen: {to: {one: {with: {type: order, data: '${ . != \"too early\" }'}}}}}]\noutput: {as: '[$workflow.input[0].data] + .'}";
    server.submit(
        "on",
        &workflow(&format!("schedule: {{on: {{one: {{with: {{type: order}}}}}}, read: envelope}}\n{next}")),
        &[],
    );
    for (kind, data) in [("other", "0"), ("order", "1"), ("order", "2")] {
        server.signal(kind, data);
    }
    assert_eq!(server.output("on-1"), json!([1, 2]));
    eventually(|| server.instances().len() == 2);
}

#[test]
fn a_convoy_starts_once_it_is_complete_whichever_member_comes_first() {
    let mut server = Server::start();
    let member =
        |kind: &str| format!("{{with: {{type: {kind}}}, correlate: {{order: {{from: .data.order}}}}}}");
    let members = ["ordered", "paid", "packed"].map(member).join(", ");
    server.submit(
        "ship",
        &workflow(&format!(
            "schedule: {{on: {{all: [{members}]}}}}\ndo: [names: {{set: '${{ map(.name) }}'}}]"
        )),
        &[],
    );
    let send = |server: &Server, events: &[(&str, u8, &str)]| {
        events.iter().for_each(|(kind, order, name)| {
            server.signal(kind, &json!({"order": order, "name": name}).to_string())
        });
    };
    send(
        &server,
        &[
            ("packed", 1, "c1"),
            ("ordered", 2, "a2"),
            ("paid", 2, "b2"),
            ("ordered", 1, "a1"),
            ("ordered", 1, "again"),
        ],
    );
    server.restart();
    assert!(server.instances().is_empty());
    send(
        &server,
        &[("packed", 2, "c2"), ("paid", 1, "b1"), ("paid", 3, "alone"), ("packed", 1, "c"), ("paid", 1, "b")],
    );
    assert_eq!(
        ["ship-1", "ship-2", "ship-3"].map(|id| server.output(id)),
        [json!(["a2", "b2", "c2"]), json!(["a1", "b1", "c1"]), json!(["again", "b", "c"])]
    );
    assert_eq!(server.instances().len(), 3);
}

#[test]
fn a_wrong_schedule_is_refused_with_its_place() {
    let server = Server::start();
    for (schedule, phrase) in [
        ("{cron: often}", "`cron` is not valid"),
        ("{every: PT0S}", "at least"),
        ("{every: PT1S, after: PT1S}", "exactly one"),
    ] {
        server
            .try_submit("bad", &workflow(&format!("schedule: {schedule}\n{ECHO}")), &[])
            .fails(2, &["flow.yaml:2:", phrase]);
    }
}
