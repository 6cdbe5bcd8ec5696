use super::{Server, answer, http};
use crate::test_dir::{eventually, steps};

#[test]
fn jobs_share_locks() {
    let server = Server::start();
    let hold = "run: [sh, -c, 'until [ -e go ]; do sleep 0.01; done']\nsynchronized: ledger\nname: holder";
    server.submit("first", &steps(&["generate: 1", hold]), &[]);
    eventually(|| server.get("locks")[0]["holder"]["step"] == "holder");
    server.submit("second", &steps(&["generate: 1", "map: .\nsynchronized: ledger\nname: waiter"]), &[]);
    eventually(|| server.get("locks")[0]["waiters"][0]["step"] == "waiter");
    assert!(answer(server.request("GET", "/console/locks")).1.contains("waiter"));
    server.home.put("go", "");
    server.await_status("jobs/second", "finished");
}

#[test]
fn jobs_share_a_named_pool_for_as_long_as_one_declares_it() {
    let server = Server::start();
    let flow = |threads: usize| {
        format!(
            "pools: {{imports: {{threads: {threads}}}}}\n{}",
            steps(&["generate: {every: 1h}", "map: .\npool: imports"])
        )
    };
    server.submit("a", &flow(3), &[]);
    server.submit("b", &flow(3), &[]);
    server.try_submit("a", &flow(4), &[]).fails(2, &["the job `b` declares the pool `imports` differently"]);
    server.call(&["cancel", "b"]).ok();
    assert_eq!(server.get("pools")["imports"]["max_threads"], 3);
    server.submit("a", &flow(4), &[]);
    assert_eq!(server.get("pools")["imports"]["max_threads"], 4);
    server.call(&["cancel", "a"]).ok();
    assert!(server.get("pools")["imports"].is_null());
}

#[test]
fn a_job_that_fills_its_share_of_the_pool_holds_up_no_other() {
    let server = Server::start();
    let hog = "run: [sh, -c, 'touch started; until [ -e go ]; do sleep 0.05; done']\npool: general\nconcurrency: 100";
    server.submit("hog", &steps(&["generate: 100", hog]), &[]);
    eventually(|| server.home.path("started").exists());
    server.submit("light", "steps: [generate: 3, map: . + 1]", &[]);
    server.await_status("jobs/light", "finished");
    server.home.put("go", "");
    server.await_status("jobs/hog", "finished");
}

#[test]
fn jobs_share_an_address_but_not_a_path() {
    let server = Server::start();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flow = |path: &str| format!("steps: [read_http: {{listen: {port}, path: {path}}}, reply: {path}]");
    let ask = |job: &str| answer(http().post(format!("{}/{job}", server.http_url(job))));
    server.submit("a", &flow("a"), &[]);
    server.submit("b", &flow("b"), &[]);
    server.try_submit("c", &flow("a"), &[]).fails(2, &["the job `a` reads this path"]);
    assert_eq!([ask("a"), ask("b")], [(200, "a".into()), (200, "b".into())]);
    server.call(&["cancel", "a"]).ok();
    assert_eq!([ask("a").0, ask("b").0], [404, 200]);
    server.call(&["cancel", "b"]).ok();
    eventually(|| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok());
}

#[test]
fn the_bottleneck_its_queue_and_the_reasons_for_its_levels_are_shown() {
    let server = Server::start();
    server.submit(
        "slow",
        &steps(&[
            "generate: {}",
            "map: .",
            "run: [sleep, '0.02']\nconcurrency: auto\nname: call",
            "filter: 'false'",
        ]),
        &[],
    );
    eventually(|| server.get("jobs/slow")["bottleneck"] == "call");
    eventually(|| server.get("jobs/slow")["steps"][2]["queued"].as_u64() > Some(0));
    eventually(|| {
        server
            .get("jobs/slow/changes")
            .as_array()
            .unwrap()
            .iter()
            .any(|change| change["name"] == "call" && change["reason"].is_string())
    });
    let metrics = answer(http().get(format!("{}/metrics", server.url))).1;
    assert!(
        metrics.contains("flyball_jobs{status=\"running\"} 1")
            && metrics.contains("flyball_step_level{job_id=\"slow\",step=\"call\"}"),
        "{metrics}"
    );
    server.call(&["cancel", "slow"]).ok();
}
