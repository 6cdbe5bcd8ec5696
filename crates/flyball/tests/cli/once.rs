//! The key `once`, and the state that it is kept in.

use std::fs;

use crate::test_dir::{PRINT, STATE, TestDir, repository, steps};

#[test]
fn a_rerun_repeats_only_the_failed_load_and_then_consolidates() {
    let (dir, flow) =
        (TestDir::new(), fs::read_to_string(repository().join("examples/year-end.yaml")).unwrap());
    let loads = || ["sales", "stock", "ledger"].map(|target| dir.lines(&format!("out/{target}.txt")).len());
    let failed = dir.run(&flow, &["--state", "state", "--set", "broken=stock-2026-7"]);
    assert_eq!((failed.code, failed.out.as_str(), loads()), (Some(1), "", [12, 11, 12]), "{}", failed.err);
    let consolidated = dir.run(&flow, &["--state", "state", "--id", "again"]).ok();
    assert_eq!(consolidated, "{\"loads\":36,\"targets\":[\"ledger\",\"sales\",\"stock\"]}\n");
    assert_eq!(loads(), [12; 3]);
}

#[test]
fn messages_with_one_key_share_one_result() {
    let dir = TestDir::new();
    let step = "run: [sh, -c, 'echo $1 | tee -a ran', sh, '${ . }']\nonce: . % 2\nconcurrency: 8";
    let flow = steps(&["generate: 6", step, "map: .stdout | trim | tonumber", PRINT]);
    for _ in 0..2 {
        assert_eq!(dir.run(&flow, &STATE).ok(), "0\n1\n".repeat(3));
        assert_eq!(dir.lines("ran").len(), 2);
    }
    let stateless = dir.run(&flow, &[]);
    assert!(stateless.err.contains("`once` does nothing without `--state`"), "{}", stateless.err);
}

#[test]
fn the_first_message_with_a_key_is_the_one_that_runs() {
    let flow = steps(&["generate: 2000", "map: .\nonce: . / 4 | floor\nconcurrency: 16", PRINT]);
    let firsts: String = (0..2000).map(|number| format!("{}\n", number / 4 * 4)).collect();
    assert_eq!(TestDir::new().run(&flow, &STATE).ok(), firsts);
}

#[test]
fn a_message_that_waits_for_its_key_holds_no_place() {
    // 0 ends only when 2 has run, for which 1 has to leave the second place free.
    let script = "touch $1; until [ -e 2 ]; do sleep 0.01; done; echo $1";
    let step =
        format!("run: [sh, -c, '{script}', sh, '${{ . }}']\nonce: . < 2\nconcurrency: 2\ntimeout: 30s");
    let flow = steps(&["generate: 3", &step, "map: .stdout | trim | tonumber", PRINT]);
    assert_eq!(TestDir::new().run(&flow, &STATE).ok(), "0\n0\n2\n");
}

#[test]
fn state_from_a_newer_version_is_refused_and_untouched() {
    let (dir, flow) = (TestDir::new(), steps(&["generate: 1", "run: ['true']\nonce: ."]));
    dir.run(&flow, &STATE).ok();
    let file = dir.path("state/state.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&file).unwrap();
    dir.run(&flow, &STATE).fails(2, &["state.db", "format 99", "upgrade"]);
    assert_eq!(fs::read(&file).unwrap(), before);
}
