//! The key `once`, and the state that it is kept in.

use std::fs;

use crate::desk::{Desk, PRINT, repository, steps};

const STATE: [&str; 2] = ["--state", "state"];

#[test]
fn a_rerun_repeats_only_the_failed_load_and_then_consolidates() {
    let (desk, flow) =
        (Desk::new(), fs::read_to_string(repository().join("examples/year-end.yaml")).unwrap());
    let loads = || ["sales", "stock", "ledger"].map(|target| desk.lines(&format!("out/{target}.txt")).len());
    let failed = desk.run(&flow, &["--state", "state", "--set", "broken=stock-2026-7"]);
    assert_eq!((failed.code, failed.out.as_str(), loads()), (Some(1), "", [12, 11, 12]), "{}", failed.err);
    let consolidated = desk.run(&flow, &["--state", "state", "--id", "again"]).ok();
    assert_eq!(consolidated, "{\"loads\":36,\"targets\":[\"ledger\",\"sales\",\"stock\"]}\n");
    assert_eq!(loads(), [12; 3]);
}

#[test]
fn messages_with_one_key_share_one_result() {
    let desk = Desk::new();
    let step = "run: [sh, -c, 'echo $1 | tee -a ran', sh, '${ . }']\nonce: . % 2\nconcurrency: 8";
    let flow = steps(&["generate: 6", step, "map: .stdout | trim | tonumber", PRINT]);
    for _ in 0..2 {
        assert_eq!(desk.run(&flow, &STATE).ok(), "0\n1\n".repeat(3));
        assert_eq!(desk.lines("ran").len(), 2);
    }
    let stateless = desk.run(&flow, &[]);
    assert!(stateless.err.contains("`once` does nothing without `--state`"), "{}", stateless.err);
}

#[test]
fn state_from_a_newer_version_is_refused_and_untouched() {
    let (desk, flow) = (Desk::new(), steps(&["generate: 1", "run: ['true']\nonce: ."]));
    desk.run(&flow, &STATE).ok();
    let file = desk.path("state/state.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&file).unwrap();
    desk.run(&flow, &STATE).fails(2, &["state.db", "format 99", "upgrade"]);
    assert_eq!(fs::read(&file).unwrap(), before);
}
