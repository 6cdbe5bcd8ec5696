//! `flyball apply`, and `check` on a folder.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_test_servers::Port;
use serde_json::{Value, json};

use super::{Server, answer, http, workflow};
use crate::test_dir::{eventually, json_lines};

const IDLE: &str = "steps: [generate: {every: 1h}]\n";

impl Server {
    #[track_caller]
    pub fn apply(&self, flags: &[&str]) -> Value {
        json_lines(&self.call(&[&["apply", "flows", "--json"], flags].concat()).ok()).remove(0)
    }
}

fn outcome(created: &[&str], changed: &[&str], unchanged: &[&str], removed: &[&str]) -> Value {
    json!({"created": created, "changed": changed, "unchanged": unchanged, "removed": removed})
}

#[test]
fn only_flows_and_schedules_become_jobs_and_only_what_differs_is_touched() {
    let mut server = Server::start();
    let task = "do: [{a: {set: {a: 1}}}]";
    server
        .dir
        .put(
            "flows/a.yaml",
            "steps: [generate: {every: 1h}, scope: {file: parts/inner.yaml}, workflow: called.yaml]",
        )
        .put("flows/parts/inner.yaml", "steps: [map: .]\n")
        .put("flows/called.yaml", workflow(task))
        .put("flows/spare.yaml", workflow(task).replace("main", "spare"))
        .put("flows/team/b.yml", IDLE)
        .put(
            "flows/nightly.yaml",
            workflow(&format!("schedule: {{every: PT1H}}\n{task}")).replace("main", "nightly"),
        )
        .put("flows/once.yaml", "steps: [generate: 1, run: [sh, -c, 'echo >> ran']]")
        .put("flows/data.json", "[1]\n[2]")
        .put("flows/.github/ci.yaml", "steps: [uses: x]")
        .put("flows/settings.yaml", "log: {level: warn}");
    let all = ["a", "b", "nightly", "once"];
    assert_eq!(server.apply(&["--dry-run"]), outcome(&all, &[], &[], &[]));
    assert_eq!(server.get("jobs"), json!([]));
    assert_eq!(server.apply(&[]), outcome(&all, &[], &[], &[]));
    server.await_status("jobs/once", "finished");
    server.submit("by-hand", IDLE, &[]);
    let submitted = server.get("jobs/b")["submitted"].clone();

    server.restart();
    std::fs::rename(server.dir.path("flows"), server.dir.path("checkout")).unwrap();
    assert!(server.call(&["apply", "checkout/"]).ok().contains("0 created, 0 changed, 4 unchanged"));
    std::fs::rename(server.dir.path("checkout"), server.dir.path("flows")).unwrap();

    server.dir.put("flows/parts/inner.yaml", "steps: [map: . + 1]\n");
    std::fs::remove_file(server.dir.path("flows/nightly.yaml")).unwrap();
    let plan = server.call(&["apply", "flows"]).ok();
    assert!(
        plan.contains("-steps: [map: .]\n    +steps: [map: . + 1]") && plan.contains("keep nightly"),
        "{plan}"
    );
    assert_eq!(server.apply(&["--prune"]), outcome(&[], &[], &["a", "b", "once"], &["nightly"]));
    assert_eq!(server.get("jobs").as_array().unwrap().len(), 4);
    assert_eq!(server.get("jobs/b")["submitted"], submitted);
    assert_eq!(server.home.lines("ran").len(), 1);
}

#[test]
fn a_mistake_or_a_failing_test_anywhere_changes_nothing() {
    let server = Server::start();
    let apply = || server.call(&["apply", "flows", "--prune"]);
    server.dir.put("flows/a.yaml", IDLE).put("flows/z.yaml", "step: [generate: 1]");
    apply().fails(2, &["z.yaml:1:1", "steps"]);
    server.call(&["check", "flows"]).fails(2, &["flows/a.yaml: no mistakes", "flows/z.yaml:1:1"]);
    server.dir.put("flows/z.yaml", "steps: [generate: 1, {name: out, map: '7'}]");
    server.dir.put("flows/z.test.yaml", "cases: [{name: eight, input: [0], expect: {out: [8]}}]");
    apply().fails(1, &["FAILED", "nothing is applied"]);
    server.dir.put("flows/z.yaml", crate::testing_workflows::workflow("z", &["one: {set: {a: 1}}"]));
    server.dir.put("flows/z.test.yaml", "cases: [{name: two, expect: {output: {a: 2}}}]");
    apply().fails(1, &["z.test.yaml: two", "another output", "nothing is applied"]);
    std::fs::remove_file(server.dir.path("flows/z.test.yaml")).unwrap();
    server.dir.put(
        "flows/z.yaml",
        "steps: [generate: 1, call_http: 'http://127.0.0.1/${ $ENV.NOT_ON_THE_SERVER }']",
    );
    apply().fails(2, &["z.yaml:1:", "gives null"]);
    server.dir.put("flows/z.yaml", IDLE).put("flows/old/z.yaml", IDLE);
    apply().fails(2, &["the same id"]);
    assert_eq!(server.get("jobs"), json!([]));
}

#[test]
fn each_flow_gets_its_own_parameters_of_the_environment_and_no_secret_is_stored() {
    let server = Server::start();
    let environment =
        |size: u32| format!("params: {{size: {size}, key: '${{ $ENV.FILE_KEY }}', zip: '007'}}");
    server
        .dir
        .put("flows/a.yaml", "params: {size: 1}\nsteps: [generate: 1, map: $params.size, write_file: a.jsonl]")
        .put("flows/b.yaml", "params: {zip: null}\nsteps: [generate: 1, map: '[$params.zip, ($params.key | length)]', write_file: b.jsonl]")
        .put("flows/c.yaml", "restart: never\nsteps: [generate: 1, map: error($params.key)]")
        .put("flows/environments/prod.yaml", environment(5));
    server.apply(&["--env", "prod"]);
    eventually(|| server.home.lines("a.jsonl") == ["5"] && server.home.lines("b.jsonl") == [r#"["007",19]"#]);
    assert!(server.await_status("jobs/c", "failed")["error"].as_str().unwrap().contains("***"));
    assert!(!server.has_stored("swordfish") && !server.home.read("log").contains("swordfish"));

    server.dir.put("flows/environments/prod.yaml", environment(6));
    assert_eq!(server.apply(&["--env", "prod"]), outcome(&[], &["a"], &["b", "c"], &[]));
    server.call(&["apply", "flows", "--env", "prd"]).fails(2, &["did you mean `prod`"]);
    server.dir.put("flows/environments/prod.yaml", environment(6).replace("size", "sise"));
    server.call(&["apply", "flows", "--env", "prod"]).fails(2, &["prod.yaml:1:10", "did you mean `size`"]);
}

#[test]
fn a_change_loses_no_request_and_one_that_cannot_start_leaves_the_old_job() {
    let (server, port) = (Server::start(), Port::reserve());
    let flow =
        |port: u16, version: u32| format!("steps: [read_http: {{listen: {port}}}, reply: '{version}']");
    let ask =
        || http().post(format!("http://127.0.0.1:{port}")).send().ok().map(|answer| answer.text().unwrap());
    server.dir.put("flows/shop.yaml", flow(port.number, 1));
    server.apply(&[]);
    eventually(|| ask().is_some());

    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                assert!(matches!(ask().as_deref(), Some("1" | "2")));
            }
        });
        server.dir.put("flows/shop.yaml", flow(port.number, 2));
        let applied = server.call(&["apply", "flows"]);
        is_done.store(true, Relaxed);
        applied.ok();
    });

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server
        .dir
        .put("flows/shop.yaml", flow(taken.local_addr().unwrap().port(), 3))
        .put("flows/other.yaml", IDLE);
    server.call(&["apply", "flows"]).fails(1, &["shop: ", "cannot listen", "goes on as it was"]);
    eventually(|| ask().as_deref() == Some("2"));
    assert_eq!([&server.get("jobs/shop")["status"], &server.get("jobs/other")["status"]], ["running"; 2]);
    assert_eq!(server.apply(&["--dry-run"])["changed"], json!(["shop"]));
}

#[test]
fn a_renamed_file_takes_over_its_path_when_the_old_job_is_pruned() {
    let (server, port) = (Server::start(), Port::reserve());
    server.dir.put("flows/old.yaml", format!("steps: [read_http: {{listen: {port}}}]"));
    server.apply(&[]);
    std::fs::rename(server.dir.path("flows/old.yaml"), server.dir.path("flows/new.yaml")).unwrap();
    server.call(&["apply", "flows", "--dry-run"]).fails(2, &["the job `old` reads this path"]);
    assert_eq!(server.apply(&["--prune"]), outcome(&["new"], &[], &[], &["old"]));
    assert_eq!(answer(http().post(server.http_url("new"))).0, 202);
}

#[test]
fn neither_a_rename_nor_an_emptied_file_nor_pruning_loses_what_a_job_has() {
    let server = Server::start();
    let stuck = "steps: [generate: {every: 10ms}, {buffer: 10MiB, run: ['false'], retry: {attempts: 1000, delay: 1h}}]";
    server
        .dir
        .put("flows/old.yaml", "steps: [generate: {every: 10ms}, write_file: archive.jsonl]")
        .put("flows/stuck.yaml", stuck);
    server
        .dir
        .put("flows/k8s/app.yaml", "a: 1\n---\nb: 2")
        .put("flows/.flyballignore", "# manifests\r\nk8s/\r\n");
    server.apply(&[]);
    eventually(|| !server.home.lines("archive.jsonl").is_empty());
    let prune = || server.call(&["apply", "flows", "--prune"]);
    std::fs::rename(server.dir.path("flows/old.yaml"), server.dir.path("flows/new.yaml")).unwrap();
    prune().fails(2, &["`new` would overwrite", "archive.jsonl"]);
    std::fs::rename(server.dir.path("flows/new.yaml"), server.dir.path("flows/old.yaml")).unwrap();

    server.dir.put("flows/stuck.yaml", "");
    prune().fails(2, &["stuck.yaml: is no longer a flow"]);
    std::fs::remove_file(server.dir.path("flows/stuck.yaml")).unwrap();
    prune().fails(1, &["messages wait in its buffers"]);
    assert_eq!(server.get("jobs/stuck")["status"], "running");
    server.call(&["remove", "stuck"]).fails(1, &["cancel it first"]);
    server.call(&["cancel", "stuck"]).ok();
    server.call(&["remove", "stuck"]).ok();
    assert_eq!(server.apply(&["--prune"]), outcome(&[], &[], &["old"], &[]));
}
