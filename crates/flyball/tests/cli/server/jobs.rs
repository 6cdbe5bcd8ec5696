use serde_json::json;

use super::{Server, answer};
use crate::test_dir::{Run, eventually, json_lines, steps};

const TICKS: &str = "steps: [generate: {every: 5ms}, write_file: ticks.jsonl]";

#[test]
fn a_job_brings_its_files_and_works_in_the_servers_folder() {
    let server = Server::start();
    server.dir.put("flows/main.yaml", "params: {n: 1}\nsteps: [generate: '${ $params.n }', scope: ../parts/double.yaml, write_file: out.jsonl]");
    server.dir.put("parts/double.yaml", "steps: [map: . * 2]");
    let id = server.call(&["submit", "flows/main.yaml", "--set", "n=3"]).ok();
    let job = server.await_status(&format!("jobs/{}", id.trim()), "finished");
    assert_eq!((&job["name"], &job["steps"][1]["sent"]), (&json!("main"), &json!(3)));
    assert_eq!(server.home.lines("out.jsonl"), ["0", "2", "4"]);
    assert!(server.call(&["jobs"]).ok().contains(&format!("{}  finished", id.trim())));
    assert_eq!(json_lines(&server.call(&["jobs", id.trim(), "--json"]).ok()), [job]);
    server.call(&["jobs", "other"]).fails(1, &["there is no job `other`"]);
    server.call(&["cancel", id.trim()]).fails(1, &["has already finished"]);
}

#[test]
fn threading_comes_from_the_submission_then_the_flow_then_the_server() {
    let server = Server::with_settings("threading: {model: dedicated}");
    server.dir.put("overlay.json", r#"{"jobConfigOverlays": [{"deploymentConfig": {"threadingModel": "dynamic", "dynamicThreadingThreadCount": 5}}]}"#);
    let (plain, manual) = ("steps: [generate: 1]", "threading: {model: manual}\nsteps: [generate: 1]");
    for (flow, flags, chosen, source) in [
        (plain, &[][..], "dedicated", "config"),
        (manual, &[], "manual", "flow"),
        (manual, &["--threading-model", "dedicated"], "dedicated", "submission"),
        (manual, &["-C", "threadingModel=dynamic"], "dynamic", "submission"),
    ] {
        let threading = &server.submit("job", flow, flags)["threading"];
        assert_eq!([&threading["chosen"], &threading["source"]], [chosen, source]);
    }
    let expected = json!({"model": "dynamic", "chosen": "dynamic", "threads": 5, "elastic": false, "source": "submission"});
    let flow = steps(&["generate: 40", "delay: 100ms"]);
    assert_eq!(
        server.submit("five", &flow, &["--overlay", "overlay.json", "--elastic", "false"])["threading"],
        expected
    );
    assert_eq!(server.await_status("jobs/five", "finished")["steps"][1]["peak_concurrency"], 5);
}

#[test]
fn an_invalid_submission_gets_the_message_of_the_command_line() {
    let server = Server::start();
    for flow in [
        "steps: [generate: 1, dedupe: {key: ., witin: 1s}]",
        "steps: [generate: 1, scope: missing.yaml]",
        "steps: [",
        "document: {}",
    ] {
        let (run, submitted) = (server.dir.run(flow, &[]), server.try_submit("bad", flow, &[]));
        assert_eq!((submitted.code, &submitted.err), (Some(2), &run.err));
        let order = json!({"file": "flow.yaml", "files": {"flow.yaml": flow}});
        let (status, text) = answer(server.request("POST", "/api/v1/jobs").body(order.to_string()));
        assert_eq!(status, 400);
        assert!(json_lines(&text)[0]["detail"] == run.err.trim() || flow.contains("missing"), "{text}");
    }
    server.try_submit("bad", "steps: [read_file: '-']", &[]).fails(2, &["flow.yaml:1:", "no standard input"]);
    server.try_submit("a/b", TICKS, &[]).fails(2, &["without `/`"]);
    assert_eq!(server.get("jobs"), json!([]));
}

#[test]
fn a_job_fails_alone() {
    let server = Server::start();
    server.submit("steady", TICKS, &[]);
    server.submit("broken", "steps: [generate: 1, map: error(\"no\")]", &[]);
    assert!(
        server.await_status("jobs/broken", "failed")["error"].as_str().unwrap().contains("in step `map-2`")
    );
    let written = server.home.lines("ticks.jsonl").len();
    eventually(|| server.home.lines("ticks.jsonl").len() > written);
    server.call(&["cancel", "steady"]).ok();
    assert_eq!(server.get("jobs/steady")["status"], "cancelled");
}

#[test]
fn running_jobs_come_back_after_a_kill_or_a_stop_and_ended_ones_stay_ended() {
    let mut server = Server::start();
    server.submit("ticks", TICKS, &["--threading-model", "manual"]);
    server.submit("done", "steps: [generate: 2, write_file: {path: done.jsonl, append: true}]", &[]);
    server.submit("gone", "steps: [generate: {every: 1h}]", &[]);
    server.call(&["cancel", "gone"]).ok();
    let done = server.await_status("jobs/done", "finished");
    for is_killed in [true, false, true] {
        let written = server.home.lines("ticks.jsonl").len();
        eventually(|| server.home.lines("ticks.jsonl").len() > written + 150);
        if !is_killed {
            server.stop();
        }
        server.restart();
        assert_eq!(server.get("jobs/ticks")["threading"]["chosen"], "manual");
        assert_eq!(
            (server.get("jobs/done"), &server.get("jobs/gone")["status"]),
            (done.clone(), &json!("cancelled"))
        );
    }
    eventually(|| server.get("jobs/ticks")["steps"][1]["sent"].as_u64() > Some(0));
    server.stop();
    let ticks = server.home.lines("ticks.jsonl");
    assert!(ticks.len() > 150 && ticks.iter().enumerate().all(|(number, line)| *line == number.to_string()));
    assert_eq!(server.home.lines("done.jsonl"), ["0", "1"]);
}

#[test]
fn a_second_server_cannot_have_the_same_folder() {
    let server = Server::start();
    Run::of(server.home.command(&["serve", "--listen", "0", "--state", "state"]).spawn().unwrap())
        .fails(2, &["another server"]);
}

#[test]
fn dead_letters_are_listed_and_replayed_beside_their_job() {
    let server = Server::start();
    let flow = steps(&[
        "read_http: {listen: 0}",
        "run: {command: [test, -e, mended], into: ran}",
        "map: .id",
        "write_file: out.jsonl",
    ]);
    server.submit("shop", &format!("dead_letter: dead.jsonl\n{flow}"), &[]);
    let send = |body: &'static str| {
        assert_eq!(answer(super::http().post(server.http_url("shop")).body(body)).0, 202)
    };
    send(r#"{"id": 1, "password": "open sesame"}"#);
    assert_eq!(server.get("jobs/shop/dead-letters")[0]["message"], json!({"id": 1, "password": "***"}));
    server.home.put("mended", "");
    assert_eq!(answer(server.request("POST", "/api/v1/jobs/shop/replay")).0, 201);
    server.await_status("jobs/shop.replay", "finished");
    send(r#"{"id": 2}"#);
    assert_eq!(
        (server.home.lines("out.jsonl"), server.get("jobs/shop/dead-letters")),
        (vec!["1".into(), "2".into()], json!([]))
    );
}

#[test]
fn a_job_that_has_gone_quiet_still_notices_a_file_and_a_deadline() {
    let server = Server::start();
    server.home.put("in/.keep", "");
    let long_ago = std::time::SystemTime::UNIX_EPOCH;
    std::fs::File::open(server.home.path("in")).unwrap().set_modified(long_ago).unwrap();
    let flow = steps(&[
        "read_file: {path: in, watch: true, settle: 1ms, done_dir: done}",
        "aggregate: {within: 1500ms}",
        "write_file: out.jsonl",
    ]);
    server.submit("drop", &flow, &[]);
    server.home.put("in/a.jsonl", "1\n2\n");
    eventually(|| server.home.path("done/a.jsonl").exists());
    assert_eq!(server.home.lines("out.jsonl"), ["[1,2]"]);
}

#[test]
fn jobs_that_share_a_file_count_see_and_replay_only_their_own_letters() {
    for file in ["dead.jsonl", "dead.jsonl.zst"] {
        let mut server = Server::start();
        for (id, count) in [("north", 2), ("south", 3)] {
            let list: [&str; 5] = [
                &format!("generate: {count}"),
                "map: '{n: .}'",
                "run: {command: [test, -e, mended], into: ran}",
                "map: .n",
                &format!("write_file: {id}.jsonl"),
            ];
            server.submit(id, &format!("flow: stock\ndead_letter: {file}\n{}", steps(&list)), &[]);
            server.await_status(&format!("jobs/{id}"), "finished");
        }
        let counts = |server: &Server| {
            ["north", "south"].map(|id| {
                let listed = server.get(&format!("jobs/{id}/dead-letters")).as_array().unwrap().len();
                assert_eq!(server.get(&format!("jobs/{id}"))["dead_letters"], listed);
                listed
            })
        };
        assert_eq!(counts(&server), [2, 3]);
        server.home.put("mended", "");
        assert_eq!(answer(server.request("POST", "/api/v1/jobs/south/replay")).0, 201);
        server.await_status("jobs/south.replay", "finished");
        assert_eq!(server.home.lines("south.jsonl"), ["0", "1", "2"]);
        assert_eq!(counts(&server), [2, 0]);
        server.stop();
        server.restart();
        assert_eq!(counts(&server), [2, 0]);
    }
}

#[test]
fn a_job_that_has_failed_stays_in_the_metrics() {
    let mut server = Server::start();
    server.submit("payroll", &steps(&["generate: 1", "name: pay\nmap: error(\"no\")"]), &[]);
    server.await_status("jobs/payroll", "failed");
    server.stop();
    server.restart();
    let metrics = answer(server.request("GET", "/metrics")).1;
    for line in [
        r#"flyball_job_failed{job_id="payroll"} 1"#,
        r#"flyball_step_failed_total{job_id="payroll",step="pay"} 1"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
}
