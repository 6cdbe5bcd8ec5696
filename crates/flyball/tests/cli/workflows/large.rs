//! Instances that are large enough to be stored as a journal of changes.

use serde_json::{Value, json};

use super::{STATE, events, fault, fork, list, listen, named, parsed, trace, workflow};
use crate::test_dir::{Run, TestDir, eventually};

const RUN_CHILD: &str = "run: {workflow: {namespace: test, name: child, version: 1.0.0}}";

/// A workflow that runs `tasks` in a race with many branches that never end.
fn large(tasks: &[&str]) -> String {
    let never = listen("never");
    let idle = [never.as_str()];
    let mut branches = vec![&idle[..]; 40];
    branches.push(tasks);
    workflow(&[&fork(true, &branches)])
}

fn put_child(dir: &TestDir, tasks: &[&str]) {
    dir.put("child.yaml", named("child", &format!("do: {}", list(tasks))));
}

#[test]
fn a_large_instance_has_each_result_once_wherever_the_process_dies() {
    let gather = "listen: {to: {any: [with: {type: item}], until: length == 3}}";
    let branches: [&[&str]; 4] = [
        &[gather, &trace("gathered"), "set: '${ .data }'"],
        &[&listen("go"), RUN_CHILD],
        &[&listen("call"), "run: {shell: {command: printf answered}}"],
        &["wait: PT0.01S", &gather.replace("item", "other")],
    ];
    let text = large(&[&fork(false, &branches)]);
    let kinds = ["item", "other", "go", "item", "other", "call", "child", "item", "other"];
    let sent: Vec<(&str, Value)> = kinds.into_iter().zip(0..).map(|(kind, n)| (kind, json!(n))).collect();
    let flags = ["run", "w.yaml", "--events", "in.jsonl", "--emitted", "out.jsonl", "--state", "state"];
    for point in 1.. {
        let dir = TestDir::new();
        put_child(&dir, &[&listen("child")]);
        dir.put("w.yaml", &text).put("in.jsonl", events(&sent));
        let first = Run::of(dir.command(&flags).env("FLYBALL_CRASH_AT", point.to_string()).spawn().unwrap());
        let output = parsed(Run::of(dir.command(&flags).spawn().unwrap()));
        assert_eq!(output, json!(["gathered", [6], "answered", [1, 4, 8]]), "at point {point}");
        assert_eq!(dir.traces(), "gathered", "at point {point}");
        if first.code.is_some() {
            return assert!(point > 18, "only {point} points");
        }
    }
}

#[test]
fn a_large_instance_cancels_its_calls_and_children_and_listens_again_when_resumed() {
    let dir = TestDir::new();
    put_child(&dir, &[&listen("never")]);
    let hold = "run: {shell: {command: 'echo $$ > pid; exec sleep 600'}}";
    let race = fork(true, &[&[RUN_CHILD], &[hold], &[&listen("stop")]]);
    let failing: [&str; 4] =
        [&listen("start"), &race, &listen("fail"), "run: {shell: {command: cat mended}}"];
    let text = large(&[&fork(false, &[&failing, &[&listen("last")]])]);
    let count = |status: &str| dir.on_state(&["instances", "list"]).out.matches(status).count();

    let run = dir.start(&text, &STATE);
    dir.await_status("default", "waiting");
    dir.on_state(&["signal", "start"]).ok();
    eventually(|| dir.lines("pid").len() == 1 && count("waiting") == 1);
    dir.on_state(&["signal", "stop"]).ok();
    let process = std::path::Path::new("/proc").join(&dir.lines("pid")[0]);
    eventually(|| count("cancelled") == 1 && !process.exists());
    dir.on_state(&["signal", "fail"]).ok();
    fault(Run::of(run));

    dir.put("mended", "done").on_state(&["instances", "resume", "default"]).ok();
    let run = dir.start(&text, &STATE);
    dir.await_status("default", "waiting");
    dir.on_state(&["signal", "last", "--data", "7"]).ok();
    assert_eq!(parsed(Run::of(run)), json!(["done", [7]]));
}
