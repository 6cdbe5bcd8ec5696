use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::{Server, answer, http};
use crate::test_dir::{eventually, json_lines, steps};

#[test]
fn requests_are_neither_lost_nor_refused_while_a_job_is_replaced() {
    let server = Server::start();
    let flow = |version: usize| {
        steps(&[
            "read_http: {listen: 0}",
            "delay: 5ms",
            &format!("map: '[., {version}]'"),
            "write_file: out.jsonl",
        ])
    };
    server.submit("shop", &flow(0), &[]);
    let (url, next, is_over) = (server.http_url("shop"), AtomicUsize::new(0), AtomicBool::new(false));
    let send = || {
        let client = http();
        while !is_over.load(SeqCst) {
            assert_eq!(answer(client.post(&url).body(next.fetch_add(1, SeqCst).to_string())).0, 202);
        }
    };
    std::thread::scope(|scope| {
        let senders = [(); 4].map(|()| scope.spawn(send));
        for version in 1..=5 {
            server.submit("shop", &flow(version), &[]);
            let has_arrived = || {
                server
                    .home
                    .lines("out.jsonl")
                    .last()
                    .is_some_and(|line| line.ends_with(&format!(",{version}]")))
            };
            eventually(|| has_arrived() || senders.iter().any(|sender| sender.is_finished()));
        }
        is_over.store(true, SeqCst);
    });
    let mut numbers = Vec::from_iter(
        json_lines(&server.home.read("out.jsonl")).iter().map(|pair| pair[0].as_u64().unwrap() as usize),
    );
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..next.into_inner()));
}

#[test]
fn a_replacement_goes_on_at_the_next_message() {
    let server = Server::start();
    let flow = |version: &str| {
        steps(&[
            "generate: {every: 2ms}",
            "delay: 3ms",
            &format!("map: '{{n: ., {version}: true}}'"),
            "write_file: out.jsonl",
        ])
    };
    for (version, flags) in
        [("first", &[][..]), ("second", &["--threading-model", "manual"]), ("third", &["--threads", "3"])]
    {
        server.submit("count", &flow(version), flags);
        eventually(|| {
            server.home.lines("out.jsonl").iter().filter(|line| line.contains(version)).count() > 20
        });
    }
    server.call(&["cancel", "count"]).ok();
    let lines = json_lines(&server.home.read("out.jsonl"));
    assert!(lines.iter().enumerate().all(|(number, line)| line["n"] == number), "{lines:?}");
}

#[test]
fn an_invalid_replacement_leaves_the_old_job_running() {
    let server = Server::start();
    let old = server.submit("shop", "steps: [read_http: {listen: 0}, reply: old]", &[]);
    server
        .try_submit("shop", "steps: [read_http: {listen: 0}, repyl: new]", &[])
        .fails(2, &["did you mean `reply`"]);
    assert_eq!(answer(http().post(server.http_url("shop"))), (200, "old".into()));
    assert_eq!(server.get("jobs/shop")["submitted"], old["submitted"]);
}

#[test]
fn a_replacement_that_cannot_start_brings_the_old_job_back() {
    let server = Server::start();
    server.dir.put("order.yaml", super::workflow("do: [pause: {wait: PT1H}]"));
    let starter = "steps: [generate: {every: 1h}, workflow: order.yaml]";
    server.submit("other", starter, &[]);
    server.submit("ticks", "steps: [generate: {every: 5ms}, write_file: ticks.jsonl]", &[]);
    server.try_submit("ticks", starter, &[]).fails(1, &["another job's flow has the workflow test/main"]);
    let written = server.home.lines("ticks.jsonl").len();
    eventually(|| server.home.lines("ticks.jsonl").len() > written + 5);
}

#[test]
fn a_changed_flow_with_an_end_starts_afresh() {
    let server = Server::start();
    server.submit("load", "steps: [generate: 100000, throttle: 100/s, write_file: out.jsonl]", &[]);
    eventually(|| server.get("jobs/load")["steps"][2]["sent"].as_u64() > Some(20));
    server.submit("load", "steps: [generate: 3, map: -., write_file: out.jsonl]", &[]);
    server.await_status("jobs/load", "finished");
    assert_eq!(server.home.lines("out.jsonl")[1..], ["-1", "-2"]);
}
