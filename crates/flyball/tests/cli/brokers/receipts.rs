//! `read_nats` with `--state`, which acknowledges after the checkpoint.

use flyball_test_servers::Protocol;

use super::{Server, await_numbers, jetstream};
use crate::test_dir::{STATE, TestDir, eventually, steps};

fn started(stream: &str, count: usize) -> (Server, TestDir, String) {
    let mut server = Server::new(Protocol::Nats);
    server.broker.start();
    server.write(stream, &[&format!("generate: {count}")], "").wait().ok();
    let flow = steps(&[&server.reader(stream, &server.broker.url()), "write_file: out.jsonl"]);
    (server, TestDir::new(), flow)
}

#[test]
#[ignore = "needs nats-server"]
fn a_file_keeps_what_it_had_and_a_stop_leaves_nothing_unacknowledged() {
    let (server, dir, flow) = started("kept", 500);
    let run = dir.put("out.jsonl", "\"earlier\"\n").serve(&flow, &STATE);
    await_numbers(&dir, 500);
    run.stop().ok();
    assert!(jetstream::is_drained(&server.broker, "kept"));
    assert_eq!((dir.lines("out.jsonl").len(), &*dir.lines("out.jsonl")[0]), (501, "\"earlier\""));
}

#[test]
#[ignore = "needs nats-server"]
fn a_killed_server_that_forgets_acknowledgements_doubles_nothing() {
    let (mut server, dir, flow) = started("forgetful", 3000);
    let run = dir.serve(&flow.replace("  - write_file", "  - throttle: 2000/s\n  - write_file"), &STATE);
    for reached in [1000, 2000] {
        eventually(|| dir.lines("out.jsonl").len() >= reached);
        server.broker.kill();
        server.broker.start();
    }
    eventually(|| jetstream::is_drained(&server.broker, "forgetful"));
    run.stop().ok();
    assert_eq!(await_numbers(&dir, 3000), 0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_stream_or_consumer_that_is_made_anew_is_read_from_its_start() {
    let (server, dir, flow) = started("renewed", 20);
    let read_until = |lines: usize| {
        let run = dir.serve(&flow, &STATE);
        eventually(|| dir.lines("out.jsonl").len() == lines);
        run.stop().ok();
    };
    read_until(20);
    jetstream::ask(&server.broker, "CONSUMER.DELETE.renewed.flow-renewed", "");
    read_until(40);
    jetstream::ask(&server.broker, "STREAM.DELETE.renewed", "");
    server.write("renewed", &["generate: 10"], "").wait().ok();
    read_until(50);
}

#[test]
#[ignore = "needs nats-server"]
fn a_consumer_that_allows_few_unacknowledged_gets_its_checkpoints_at_once() {
    let (server, dir, flow) = started("few", 1000);
    let config = r#"{"stream_name":"few","config":{"durable_name":"flow-few","ack_policy":"explicit","max_ack_pending":4}}"#;
    jetstream::ask(&server.broker, "CONSUMER.DURABLE.CREATE.few.flow-few", config);
    let _run = dir.serve(&flow, &STATE);
    // At the usual interval this would take two minutes.
    assert_eq!(await_numbers(&dir, 1000), 0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_killed_reader_goes_on_in_order_without_waiting_for_the_server() {
    let (server, dir, flow) = started("ordered", 3000);
    let flow = flow
        .replace("ack_wait: 1s", "ack_wait: 1h")
        .replace("  - write_file", "  - throttle: 1000/s\n  - write_file");
    let has_checkpoint = || dir.on_state(&["state", "list"]).out.contains("read_nats");
    for reached in [1000, 2000] {
        let _run = dir.serve(&flow, &STATE);
        eventually(|| dir.lines("out.jsonl").len() >= reached && has_checkpoint());
    }
    let _run = dir.serve(&flow, &STATE);
    await_numbers(&dir, 3000);
    drop(server);
    assert!(dir.lines("out.jsonl").into_iter().eq((0..3000).map(|n| n.to_string())));
}
