//! One contract for the source and the sink of every broker.

pub mod jetstream;
mod receipts;

use std::collections::BTreeSet;

use flyball_test_servers::{Broker, PASSWORD, Protocol};

use crate::test_dir::{Background, Run, TestDir, comes_true, eventually, json_lines, steps};

const KEEP: &str = "write_file: {path: out.jsonl, append: true}";

struct Server {
    broker: Broker,
    kind: &'static str,
    /// Where the writers run.
    dir: TestDir,
}

impl Server {
    fn new(protocol: Protocol) -> Self {
        Self { broker: Broker::new(protocol), kind: protocol.name(), dir: TestDir::new() }
    }

    fn reader(&self, name: &str, url: &str) -> String {
        let more = match self.kind {
            "nats" => "ack_wait: 1s, subject",
            "amqp" => "queue",
            _ => "topic",
        };
        format!("read_{}: {{url: '{url}', {more}: {name}}}", self.kind)
    }

    fn writer(&self, name: &str, url: &str, more: &str) -> String {
        let key = match self.kind {
            "nats" => "subject",
            "amqp" => "routing_key",
            _ => "topic",
        };
        format!("write_{}: {{url: '{url}', {key}: {name}, {more}}}", self.kind)
    }

    /// Starts reading `name` into `rest`, and returns once nothing that is published can be missed.
    fn read(&self, dir: &TestDir, name: &str, rest: &[&str]) -> Background {
        let flow = steps(&[&[&*self.reader(name, &self.broker.url())], rest].concat());
        let run = dir.serve(&format!("dead_letter: bad.jsonl\n{flow}"), &[]);
        if self.kind == "mqtt" {
            dir.await_log("subscribed");
        }
        run
    }

    fn write(&self, name: &str, before: &[&str], more: &str) -> Background {
        let writer = self.writer(name, &self.broker.url(), more);
        Background::new(self.dir.start(&steps(&[before, &[&*writer]].concat()), &[]))
    }
}

/// Waits until the numbers up to `count` have all come, and gives how many have come twice.
fn await_numbers(dir: &TestDir, count: u64) -> usize {
    let numbers =
        || Vec::from_iter(dir.lines("out.jsonl").iter().filter_map(|line| line.parse::<u64>().ok()));
    if !comes_true(|| BTreeSet::from_iter(numbers()).into_iter().eq(0..count)) {
        let arrived = numbers();
        let missing = Vec::from_iter((0..count).filter(|number| !arrived.contains(number)));
        panic!("{missing:?} have not come; the reader's log is {:#?}", dir.lines("log"));
    }
    numbers().len() - count as usize
}

fn all_arrives_once_and_in_order_and_stays_acknowledged(server: &Server) {
    let dir = TestDir::new();
    let run = server.read(&dir, "plain", &["map: .n", KEEP]);
    server.write("plain", &["generate: 300", "map: '{n: .}'"], "").wait().ok();
    await_numbers(&dir, 300);
    run.stop().ok();
    server.write("plain", &["generate: 1", "map: '{n: 300}'"], "").wait().ok();
    let run = server.read(&dir, "plain", &["map: .n", KEEP]);
    await_numbers(&dir, 301);
    run.stop().ok();
    assert!(dir.lines("out.jsonl").into_iter().eq((0..=300).map(|n| n.to_string())));
}

fn a_body_that_cannot_be_read_is_dead_lettered_once(server: &Server) {
    let dir = TestDir::new();
    for count in [1, 2] {
        let run = server.read(&dir, "broken", &[KEEP]);
        let bodies = if count == 1 { r#"map: '"{oops", "0"'"# } else { r#"map: '"1"'"# };
        server.write("broken", &["generate: 1", bodies], "format: text").wait().ok();
        await_numbers(&dir, count);
        run.stop();
    }
    let letters = json_lines(&dir.read("bad.jsonl"));
    assert!(
        letters.len() == 1
            && letters[0]["meta"]["raw_base64"] == "e29vcHM="
            && letters[0]["meta"]["subject"] == "broken",
        "{letters:?}"
    );
}

fn a_group_larger_than_the_prefetch_does_not_hang(server: &Server) {
    let dir = TestDir::new();
    let _run = server.read(
        &dir,
        "groups",
        &["delay: 0s\nconcurrency: 20", "aggregate: {size: 300}", "split: .", KEEP],
    );
    server.write("groups", &["generate: 300"], "").wait().ok();
    assert_eq!(await_numbers(&dir, 300), 0);
}

fn a_step_that_outlasts_the_lease_runs_once(server: &Server) {
    let (dir, slow) = (
        TestDir::new(),
        [
            "run: [sh, -c, 'echo $1 >> started; [ $1 != 0 ] || sleep 3.5', sh, '${ . }']",
            "map: $meta.id",
            "write_file: {path: done, append: true}",
        ],
    );
    let _first = server.read(&dir, "slow", &slow);
    let _second =
        (server.kind != "mqtt").then(|| Background::new(dir.command(&["run", "flow.yaml"]).spawn().unwrap()));
    server.write("slow", &["generate: 12"], "").wait().ok();
    eventually(|| dir.lines("done").len() >= 12);
    assert_eq!(dir.lines("started").len(), 12);
}

fn a_killed_reader_loses_nothing(server: &Server) {
    let (dir, rest) = (TestDir::new(), ["throttle: 300/s", KEEP]);
    let mut run = server.read(&dir, "killed", &rest);
    let writer = server.write("killed", &["generate: 600"], "");
    for progress in [100, 300] {
        eventually(|| dir.lines("out.jsonl").len() > progress);
        drop(run);
        run = server.read(&dir, "killed", &rest);
    }
    writer.wait().ok();
    println!("{}: {} duplicates of 600 after two kills of the reader", server.kind, await_numbers(&dir, 600));
}

fn a_restart_of_the_broker_loses_nothing(server: &mut Server) {
    let dir = TestDir::new();
    let _run = server.read(&dir, "restart", &["throttle: 200/s", KEEP]);
    if server.kind == "amqp" {
        dir.await_log("made the queue");
    }
    server.broker.save_definitions();
    let writer = server.write("restart", &["generate: 600", "throttle: 300/s"], "");
    eventually(|| dir.lines("out.jsonl").len() > 100);
    server.broker.interrupt();
    dir.await_log("retrying");
    server.broker.start();
    writer.wait().ok();
    println!("{}: {} duplicates of 600 after a restart of the broker", server.kind, await_numbers(&dir, 600));
}

fn logins_and_certificates_are_checked(server: &Server) {
    let dir = TestDir::new();
    let send = |url: String, authority: &str| {
        dir.put("flow.yaml", steps(&["generate: 1", &server.writer("secure", &url, "")]));
        Run::of(
            dir.command(&["run", "flow.yaml"])
                .env("SSL_CERT_FILE", server.broker.path(authority))
                .env_remove("SSL_CERT_DIR")
                .spawn()
                .unwrap(),
        )
    };
    send(server.broker.tls_url(), "authority.pem").ok();
    send(server.broker.tls_url(), "stranger.pem").fails(1, &["certificate"]);
    let refused = send(server.broker.url().replace(PASSWORD, "gu3ssed"), "authority.pem");
    assert!(refused.code == Some(1) && !refused.err.contains("gu3ssed"), "{}", refused.err);
}

fn contract(protocol: Protocol) {
    let mut server = Server::new(protocol);
    let dir = TestDir::new();
    let early = dir.serve(&steps(&["generate: 1", &server.writer("early", &server.broker.url(), "")]), &[]);
    assert!(!dir.await_log("cannot connect to").contains(PASSWORD));
    server.broker.start();
    early.wait().ok();

    all_arrives_once_and_in_order_and_stays_acknowledged(&server);
    a_body_that_cannot_be_read_is_dead_lettered_once(&server);
    a_group_larger_than_the_prefetch_does_not_hang(&server);
    a_step_that_outlasts_the_lease_runs_once(&server);
    a_killed_reader_loses_nothing(&server);
    logins_and_certificates_are_checked(&server);
    a_restart_of_the_broker_loses_nothing(&mut server);
}

#[test]
#[ignore = "needs nats-server"]
fn nats() {
    contract(Protocol::Nats);
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn amqp() {
    contract(Protocol::Amqp);
}

#[test]
#[ignore = "needs mosquitto"]
fn mqtt() {
    contract(Protocol::Mqtt);
}

#[test]
#[ignore = "needs nats-server"]
fn a_consumer_that_allows_100_unacknowledged_has_groups_of_1000_sent_early() {
    let mut server = Server::new(Protocol::Nats);
    let dir = TestDir::new();
    server.broker.start();
    server.write("limited", &["generate: 300"], "").wait().ok();
    let config = r#"{"stream_name":"limited","config":{"durable_name":"flow-limited","ack_policy":"explicit","max_ack_pending":100}}"#;
    let made = jetstream::ask(&server.broker, "CONSUMER.DURABLE.CREATE.limited.flow-limited", config);
    assert!(made["created"].is_string());
    let run = server.read(&dir, "limited", &["aggregate: {size: 1000}", "split: .", KEEP]);
    eventually(|| dir.lines("out.jsonl").len() >= 200);
    run.stop().ok();
}
