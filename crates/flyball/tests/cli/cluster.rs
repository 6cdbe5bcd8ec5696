//! Several nodes on one PostgreSQL.

use std::collections::BTreeSet;

use flyball_test_servers::{Engine, TestDatabase};

use crate::test_dir::{Background, TestDir, eventually, steps};

/// Starts a node, whose tables are in a schema that the address names.
fn node(state: &TestDatabase, dir: &TestDir, id: &str) -> Background {
    let url = format!("{}?options=-csearch_path%3Dnodes", state.url());
    let mut command = dir.command(&["run", "flow.yaml", "--state", &url, "--id", id]);
    Background::new(command.env("NODE", id).spawn().unwrap())
}

/// Leaves a file behind if another process is in the lock too.
const EXCLUSIVE: &str = "run: [sh, -c, 'flock -n held sleep 0.02 || touch overlapped; echo $NODE >> holders']\nsynchronized: ledger";

#[test]
#[ignore = "needs PostgreSQL"]
fn one_node_is_killed_and_one_frozen_and_every_workflow_finishes_once() {
    let state = TestDatabase::new(Engine::Postgres);
    let dir = TestDir::new();
    dir.put(
        "w.yaml",
        "document: {dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}
do:
  - spread: {wait: {milliseconds: '${ . * 20 }'}}
  - work: {run: {shell: {command: 'echo $NODE >> workers; [ $NODE = c ] || until [ -e go ]; do sleep 0.05; done'}}}
  - end: {emit: {event: {with: {type: done, data: '${ $workflow.input }'}}}}",
    );
    let emitted = [
        "read_events: done",
        "filter: $ENV.NODE == \"c\"",
        "map: .data",
        "write_file: {path: 'emitted-${ $ENV.NODE }.jsonl', append: true}",
    ];
    let flow = [
        "generate: 100",
        "workflow: {file: w.yaml, id: '${ . }'}",
        "map: .data",
        "write_file: {path: 'out-${ $ENV.NODE }.jsonl', append: true}",
    ];
    dir.put("flow.yaml", steps(&[&flow[..], &emitted, &["generate: {every: 200ms}", EXCLUSIVE]].concat()));
    let (killed, frozen) = (node(&state, &dir, "a"), node(&state, &dir, "b"));
    eventually(|| {
        ["a", "b"].iter().all(|node| {
            dir.lines("workers").contains(&node.to_string())
                && dir.lines("holders").contains(&node.to_string())
        })
    });
    let healthy = node(&state, &dir, "c");
    drop(killed);
    frozen.signal("STOP");
    dir.put("go", "");

    let numbers = |file| Vec::from_iter(dir.lines(file).iter().map(|line| line.parse::<u32>().unwrap()));
    eventually(|| numbers("out-c.jsonl").len() == 100);
    // The woken node has answers in hand for calls that the healthy one has made again since.
    frozen.signal("CONT");
    eventually(|| dir.lines("holders").iter().rev().take(3).any(|holder| holder == "b"));
    assert!(frozen.stop().err.contains("rejoined as a new one"));
    let held = dir.lines("holders").len();
    eventually(|| numbers("emitted-c.jsonl").len() >= 100 && dir.lines("holders").len() > held + 3);
    healthy.stop().ok();
    for file in ["out-c.jsonl", "emitted-c.jsonl"] {
        assert!(
            numbers(file).len() == 100 && BTreeSet::from_iter(numbers(file)).into_iter().eq(0..100),
            "{file}"
        );
    }
    assert!(!dir.path("overlapped").exists() && dir.lines("out-b.jsonl").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_share_locks_and_once_keys() {
    let state = TestDatabase::new(Engine::Postgres);
    let dir = TestDir::new();
    let once = "run: [sh, -c, 'echo $1 >> ran', sh, '${ $meta.index }']\nonce: $meta.index\nconcurrency: 4";
    let nested = format!(
        "scope:\n  steps:\n    - {}\nsynchronized: [ledger, other]\nconcurrency: 4",
        EXCLUSIVE.replace('\n', "\n      ")
    );
    dir.put("flow.yaml", steps(&["generate: 20", &nested, once]));
    for node in ["a", "b", "c"].map(|id| node(&state, &dir, id)) {
        node.wait().ok();
    }
    assert_eq!(
        (dir.lines("holders").len(), dir.lines("ran").len(), dir.path("overlapped").exists()),
        (60, 20, false)
    );
}
