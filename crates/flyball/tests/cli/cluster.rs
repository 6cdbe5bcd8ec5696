//! Several nodes on one PostgreSQL.

use std::collections::BTreeSet;

use crate::desk::{Background, Desk, eventually, steps};

/// A schema that is the test's own.
struct State {
    server: String,
    schema: String,
}

impl State {
    fn new(name: &str) -> Self {
        let server =
            std::env::var("FLYBALL_POSTGRES").unwrap_or("postgres://postgres@127.0.0.1:5432/test".into());
        Self { server, schema: format!("flyball_{name}_{}", std::process::id()) }
    }

    fn node(&self, desk: &Desk, id: &str) -> Background {
        let url = format!("{}?options=-csearch_path%3D{}", self.server, self.schema);
        Background::new(
            desk.command(&["run", "flow.yaml", "--state", &url, "--id", id]).env("NODE", id).spawn().unwrap(),
        )
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let call = format!(
            "call_sql: {{query: drop schema if exists {} cascade, database: '{}'}}",
            self.schema, self.server
        );
        Desk::new().run(&steps(&["generate: 1", &call]), &[]);
    }
}

/// Leaves a file behind if another process is in the lock too.
const EXCLUSIVE: &str = "run: [sh, -c, 'flock -n held sleep 0.02 || touch overlapped; echo $NODE >> holders']\nsynchronized: ledger";

#[test]
#[ignore = "needs PostgreSQL"]
fn one_node_is_killed_and_one_frozen_and_every_workflow_finishes_once() {
    let (state, desk) = (State::new("nodes"), Desk::new());
    desk.put(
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
    desk.put("flow.yaml", steps(&[&flow[..], &emitted, &["generate: {every: 200ms}", EXCLUSIVE]].concat()));
    let (killed, frozen) = (state.node(&desk, "a"), state.node(&desk, "b"));
    eventually(|| {
        ["a", "b"].iter().all(|node| {
            desk.lines("workers").contains(&node.to_string())
                && desk.lines("holders").contains(&node.to_string())
        })
    });
    let healthy = state.node(&desk, "c");
    drop(killed);
    frozen.signal("STOP");
    desk.put("go", "");

    let numbers = |file| Vec::from_iter(desk.lines(file).iter().map(|line| line.parse::<u32>().unwrap()));
    eventually(|| numbers("out-c.jsonl").len() == 100);
    // The woken node has answers in hand for calls that the healthy one has made again since.
    frozen.signal("CONT");
    frozen.wait().fails(1, &["the state cannot be used"]);
    let held = desk.lines("holders").len();
    eventually(|| numbers("emitted-c.jsonl").len() >= 100 && desk.lines("holders").len() > held + 3);
    healthy.stop().ok();
    for file in ["out-c.jsonl", "emitted-c.jsonl"] {
        assert!(
            numbers(file).len() == 100 && BTreeSet::from_iter(numbers(file)).into_iter().eq(0..100),
            "{file}"
        );
    }
    assert!(!desk.path("overlapped").exists() && desk.lines("out-b.jsonl").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_share_locks_and_once_keys() {
    let (state, desk) = (State::new("locks"), Desk::new());
    let once = "run: [sh, -c, 'echo $1 >> ran', sh, '${ $meta.index }']\nonce: $meta.index\nconcurrency: 4";
    let nested = format!(
        "scope:\n  steps:\n    - {}\nsynchronized: [ledger, other]\nconcurrency: 4",
        EXCLUSIVE.replace('\n', "\n      ")
    );
    desk.put("flow.yaml", steps(&["generate: 20", &nested, once]));
    ["a", "b", "c"].map(|id| state.node(&desk, id)).into_iter().for_each(|node| drop(node.wait().ok()));
    assert_eq!(
        (desk.lines("holders").len(), desk.lines("ran").len(), desk.path("overlapped").exists()),
        (60, 20, false)
    );
}
