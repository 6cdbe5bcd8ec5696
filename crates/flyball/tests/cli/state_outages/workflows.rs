//! The rounds and the calls of a workflow host.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::proxy::{Fate, Proxy};
use super::{WAITING, WORKFLOW, ask, numbers, postgres, url};
use crate::test_dir::{TestDir, eventually, steps};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_goes_on_through_an_outage_that_outlasts_the_lease() {
    let mut server = postgres();
    let dir = TestDir::new();
    let waits = "echo $N >> called; until [ -e go ]; do sleep 0.05; done; touch answered";
    let workflow = WORKFLOW.replace("echo $N >> called", waits);
    let run = dir.put("input", "7").serve(&workflow, &["--state", &url(&server), "--input", "input"]);
    eventually(|| dir.path("called").exists());
    server.kill();
    dir.await_log(WAITING);
    dir.put("go", "");
    eventually(|| dir.path("answered").exists());
    // Frozen, so that it cannot be back before its node is removed.
    run.signal("STOP");
    server.restart();
    ask(&server, "delete from flyball.nodes");
    run.signal("CONT");
    assert_eq!(run.wait().ok(), "{\"n\":7}\n");
    assert_eq!(numbers(&dir, "called"), [7]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_step_or_output_is_lost_or_doubled_wherever_a_round_is_cut() {
    let server = postgres();
    let proxy = Proxy::to(&server);
    let dir = TestDir::new();
    dir.put("w.yaml", WORKFLOW);
    let commits = Arc::new(AtomicUsize::new(0));
    let counted = commits.clone();
    proxy.set(move |_, text| {
        // The host numbers its commits only once it waits out outages.
        if !text.contains("INSERT INTO last_commits VALUES") {
            return Fate::Pass;
        }
        [Fate::Cut, Fate::CutAnswer, Fate::Pass, Fate::CutAnswer, Fate::Cut]
            [counted.fetch_add(1, Relaxed) % 5]
    });
    let flow = steps(&[
        "generate: {every: 20ms}",
        "map: $meta.index",
        "filter: . < 60",
        "workflow: {file: w.yaml, id: '${ . }'}",
        "map: .n",
        "write_file: done",
    ]);
    let run = dir.serve(&flow, &["--state", &proxy.url]);
    eventually(|| numbers(&dir, "done").len() >= 60);
    run.stop().ok();
    assert!(commits.load(Relaxed) > 5);
    for file in ["called", "done"] {
        assert_eq!(numbers(&dir, file), Vec::from_iter(0..60), "{file}");
    }
    assert_eq!(ask(&server, "select count(*) from flyball.notices"), "0");
}
