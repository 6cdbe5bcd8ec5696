//! Servers that share their state in PostgreSQL.

use std::collections::BTreeSet;

use flyball_test_servers::{Engine, TestDatabase};
use serde_json::{Value, json};

use super::{Server, answer, http, workflow};
use crate::service::{self, Service};
use crate::test_dir::{eventually, steps};

const IDLE: &str = "steps: [generate: {every: 1h}]";

fn servers<const N: usize>() -> (TestDatabase, [Server; N]) {
    let database = TestDatabase::new(Engine::Postgres);
    let servers = [(); N].map(|()| Server::on_state(&database.url(), ""));
    (database, servers)
}

impl Server {
    fn is(&self, name: &Value) -> bool {
        name.as_str().is_some_and(|name| name.rsplit(':').next() == self.url.rsplit(':').next())
    }

    fn runs(&self, id: &str) -> bool {
        self.metrics().contains(&format!("flyball_step_level{{job_id=\"{id}\""))
    }

    fn send_signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_server_shows_and_acts_on_all_jobs_but_a_plain_job_stays_where_it_was_submitted() {
    let (_database, [mut first, second]) = servers();
    first.submit("plain", "dead_letter: dead.jsonl\nsteps: [generate: {every: 1h}, map: error]", &[]);
    eventually(|| {
        second.get("jobs")[0]["steps"][1]["failed"] == 1 && second.get("jobs/plain")["dead_letters"] == 1
    });
    assert!(first.is(&second.get("jobs/plain")["server"]));
    assert_eq!(second.get("jobs/plain/dead-letters")[0]["step"], "map-2");
    assert!(answer(second.request("GET", "/console/jobs/plain")).1.contains("map-2"));
    second.call(&["tap", "plain", "map-2"]).fails(1, &["ask that server"]);
    second.call(&["cancel", "plain"]).fails(0, &["is cancelled"]);

    let token = first.new_token("ann", "viewer");
    assert_eq!(second.ask_as(&token, "GET", "/api/v1/jobs").0, 200);
    first.call(&["token", "revoke", "ann"]).ok();
    assert_eq!(second.ask_as(&token, "GET", "/api/v1/jobs").0, 401);

    for server in [&first, &second] {
        server.submit("each", "steps: [read_http: {listen: 0}]", &[]);
        server.dir.put("flows/applied.yaml", IDLE);
    }
    assert!(first.runs("each") && second.runs("each"));
    assert_eq!([&first.apply(&[])["created"], &second.apply(&[])["unchanged"]], [&json!(["applied"]); 2]);
    second.dir.put("flows/applied.yaml", IDLE.replace("1h", "2h"));
    assert_eq!(second.apply(&[])["changed"], json!(["applied"]));
    assert!(first.runs("applied") && !second.runs("applied"));

    first.stop();
    assert!(second.get("jobs/applied")["stalled"].as_str().unwrap().contains("its server is down"));
    second.call(&["restart", "applied"]).fails(1, &["which is down"]);
    second.call(&["cancel", "applied"]).ok();
    second.call(&["restart", "applied"]).ok();
    first.restart();
    assert!(first.runs("each") && !first.runs("applied") && second.runs("applied"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_moves_with_its_checkpoint_when_its_server_freezes_or_dies_and_the_frozen_one_lives_on() {
    let (_database, [first, mut second]) = servers();
    let receiver = Service::start(|_| service::answer(200, &[], ""));
    let call = format!("call_http: {{url: '{}', body: '${{ . }}'}}", receiver.url);
    first.submit("ticks", &format!("replicas: 1\n{}", steps(&["generate: {every: 100ms}", &call])), &[]);
    first.submit("plain", IDLE, &[]);
    let numbers =
        || Vec::from_iter(receiver.requests().iter().map(|request| request.body.parse::<usize>().unwrap()));
    eventually(|| numbers().len() > 30);

    first.send_signal("STOP");
    eventually(|| second.runs("ticks"));
    first.send_signal("CONT");
    first.home.await_log("another server has taken this job over");
    assert!(!first.runs("ticks") && first.runs("plain") && !second.runs("plain"));
    eventually(|| second.get("jobs/plain")["stalled"].is_null());

    second.process = None;
    eventually(|| first.runs("ticks"));
    let count = numbers().len();
    eventually(|| numbers().len() > count + 30);
    let numbers = numbers();
    let different = BTreeSet::from_iter(&numbers);
    assert_eq!(**different.last().unwrap() + 1, different.len(), "{numbers:?}");
    assert_eq!(numbers.iter().filter(|&&number| number == 0).count(), 1, "{numbers:?}");
    // Each move repeats a few. A server that made up for its freeze would repeat a hundred.
    assert!(numbers.len() - different.len() < 80, "{numbers:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_all_serve_requests_but_only_one_follows_the_schedule_and_all_follow_a_change() {
    let (_database, [mut first, second, third]) = servers();
    let flow = |replicas: usize, version: u32| {
        let list = steps(&[
            "generate: {every: 100ms}",
            "write_file: ticks.jsonl",
            "name: read_http-1\nread_http: {listen: 0}",
            &format!("reply: '{version}'"),
        ]);
        format!("replicas: {replicas}\n{list}")
    };
    let says = |server: &Server, version: &str| {
        http().post(server.http_url("shop")).send().is_ok_and(|answer| answer.text().unwrap() == version)
    };
    first.submit("shop", &flow(3, 1), &[]);
    eventually(|| {
        [&first, &second, &third].iter().all(|server| says(server, "1"))
            && first.home.lines("ticks.jsonl").len() > 5
    });
    assert!(second.home.lines("ticks.jsonl").is_empty() && third.home.lines("ticks.jsonl").is_empty());
    third.submit("shop", &flow(3, 2), &[]);
    eventually(|| [&first, &second, &third].iter().all(|server| says(server, "2")));

    first.stop();
    eventually(|| second.home.lines("ticks.jsonl").len() + third.home.lines("ticks.jsonl").len() > 5);
    eventually(|| {
        second.get("jobs/shop")["replicas"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|replica| replica["server"].is_string())
            .count()
            == 2
    });
    second.submit("shop", &flow(1, 3), &[]);
    eventually(|| second.runs("shop") != third.runs("shop"));
    second.submit("shop", &flow(2, 4), &[]);
    eventually(|| says(&second, "4") && says(&third, "4"));
    third.call(&["cancel", "shop"]).ok();
    eventually(|| !second.runs("shop") && !third.runs("shop"));
    assert_eq!(second.get("jobs").as_array().unwrap().len(), 1);

    second.submit("shop", IDLE, &[]);
    eventually(|| second.runs("shop") != third.runs("shop"));
    assert!(third.get("jobs/shop")["replicas"].is_null());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_shared_files_neither_a_spare_replica_nor_a_server_that_wakes_spoils_them() {
    let (_database, [first, second]) = servers();
    let out = first.home.path("out.jsonl");
    let list = steps(&["generate: {every: 250ms}", "delay: 1s", &format!("write_file: {}", out.display())]);
    let count = || first.home.lines("out.jsonl").len();
    second.send_signal("STOP");
    first.submit("ticks", &format!("replicas: 2\n{list}"), &[]);
    eventually(|| count() > 8);
    second.send_signal("CONT");
    second.home.await_log("replica 2 starts");

    // It freezes between two writes, with a second's worth of messages in `delay`.
    let at_freeze = count() + 1;
    eventually(|| count() >= at_freeze);
    first.send_signal("STOP");
    eventually(|| count() > at_freeze + 10);
    first.send_signal("CONT");
    first.home.await_log("replica 2 starts");
    let at_waking = count();
    eventually(|| count() > at_waking + 4);
    second.call(&["cancel", "ticks"]).ok();
    let lines = first.home.lines("out.jsonl");
    assert_eq!(lines, Vec::from_iter((0..lines.len()).map(|number| number.to_string())));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_replace_plain_jobs_with_their_id_and_one_that_needs_no_first_goes_on_without_it() {
    let (_database, [mut first, second]) = servers();
    let flow = |version: u32| steps(&["read_http: {listen: 0}", &format!("reply: '{version}'")]);
    let says = |version: &str| {
        http().post(second.http_url("web")).send().is_ok_and(|answer| answer.text().unwrap() == version)
    };
    second.submit("web", &flow(1), &[]);
    first.submit("web", &flow(1), &[]);
    first.submit("web", &format!("replicas: 2\n{}", flow(2)), &[]);
    // This one needs a first. Once it has one again, the other has had its chance too.
    first.submit("probe", &format!("replicas: 2\n{IDLE}"), &[]);
    eventually(|| says("2") && second.get("jobs/probe")["replicas"][1]["server"].is_string());

    first.stop();
    eventually(|| second.runs("probe"));
    let job = second.get("jobs/web");
    assert!(job["replicas"][0]["server"].is_null() && second.is(&job["replicas"][1]["server"]), "{job}");
    assert!(says("2"));
    second.call(&["cancel", "web"]).ok();
    assert!(!second.runs("web"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_scheduled_workflow_with_replicas_outlasts_its_server_and_starts_once_for_each_time() {
    let (_database, [mut first, second]) = servers();
    let scheduled = workflow("schedule: {cron: '* * * * * *'}\ndo: [{a: {set: {a: 1}}}]")
        .replace("1.0.0}", "1.0.0, metadata: {replicas: 2}}");
    first.submit("each-second", &scheduled, &[]);
    let starts = || {
        Vec::from_iter(
            second.get("instances")["instances"]
                .as_array()
                .unwrap()
                .iter()
                .map(|instance| instance["started"].as_str().unwrap()[..19].to_string()),
        )
    };
    eventually(|| starts().len() >= 3);
    first.stop();
    let count = starts().len();
    eventually(|| starts().len() >= count + 3);
    let starts = starts();
    // One that is late may share its second with the next.
    assert!(starts.len() - BTreeSet::from_iter(&starts).len() <= 1, "{starts:?}");
}

#[test]
fn with_state_in_a_folder_a_job_with_replicas_runs_once() {
    let server = Server::on_state("own", "");
    server.submit("three", "replicas: 3\nsteps: [generate: 2, write_file: out.jsonl]", &[]);
    server.await_status("jobs/three", "finished");
    assert_eq!(server.home.lines("out.jsonl"), ["0", "1"]);
}
