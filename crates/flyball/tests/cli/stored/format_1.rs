//! State in format 1, which is migrated when it is opened.

use std::fs;

use serde_json::json;

use super::{fixture, restore_sqlite};
use crate::test_dir::{Run, TestDir, json_lines};

fn dir_with(format: &str) -> TestDir {
    let dir = TestDir::new();
    for name in ["load.yaml", "order.yaml"] {
        dir.put(name, fs::read(fixture(format).join(name)).unwrap());
    }
    restore_sqlite(&dir, "old", &fs::read_to_string(fixture(format).join("state.sql")).unwrap());
    dir
}

fn run(dir: &TestDir, arguments: &[&str]) -> String {
    Run::of(dir.command(arguments).args(["--state", "old"]).spawn().unwrap()).ok()
}

#[test]
fn keys_of_dedupe_and_results_of_once_from_format_1_still_hold() {
    let dir = dir_with("format-1");
    let lines = [
        json!({"key": {"a": "é", "b": 1.5}, "batch": 3, "text": "a repeated key"}),
        json!({"key": 8, "batch": 2, "text": "a repeated batch"}),
        json!({"key": 9, "batch": 4, "text": "third"}),
    ];
    dir.put("in.jsonl", lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(json_lines(&run(&dir, &["run", "load.yaml"])), [json!("second\n"), json!("third\n")]);
}

#[test]
fn an_instance_from_format_1_goes_on_in_the_middle_of_a_loop_and_a_fork() {
    let dir = dir_with("format-1");
    for data in [r#"{"order": 8, "dock": "C"}"#, r#"{"order": 7, "dock": "B"}"#] {
        run(&dir, &["signal", "scanned", "--data", data]);
    }
    let scan = |parcel, dock| json!([{"parcel": parcel}, [{"order": 7, "dock": dock}]]);
    let output: serde_json::Value = serde_json::from_str(&run(&dir, &["run", "order.yaml"])).unwrap();
    assert_eq!(output, json!({"order": 7, "scans": [scan(1, "A"), scan(2, "B")]}));
}
