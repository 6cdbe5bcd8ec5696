//! State of each released format, in `tests/stored`, goes on in this version.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::desk::{Desk, Run, json_lines, repository};

fn folder(format: &str) -> PathBuf {
    repository().join("crates/flyball/tests/stored").join(format)
}

/// Makes the state folder `name`.
pub fn restore(desk: &Desk, format: &str, name: &str) -> rusqlite::Connection {
    fs::create_dir(desk.path(name)).unwrap();
    let database = rusqlite::Connection::open(desk.path(name).join("state.db")).unwrap();
    database.execute_batch(&fs::read_to_string(folder(format).join("state.sql")).unwrap()).unwrap();
    database
}

fn desk_with(format: &str) -> Desk {
    let desk = Desk::new();
    for name in ["load.yaml", "order.yaml"] {
        desk.put(name, fs::read(folder(format).join(name)).unwrap());
    }
    restore(&desk, format, "old");
    desk
}

fn run(desk: &Desk, arguments: &[&str]) -> String {
    Run::of(desk.command(arguments).args(["--state", "old"]).spawn().unwrap()).ok()
}

#[test]
fn keys_of_dedupe_and_results_of_once_from_format_1_still_hold() {
    let desk = desk_with("format-1");
    let lines = [
        json!({"key": {"a": "é", "b": 1.5}, "batch": 3, "text": "a repeated key"}),
        json!({"key": 8, "batch": 2, "text": "a repeated batch"}),
        json!({"key": 9, "batch": 4, "text": "third"}),
    ];
    desk.put("in.jsonl", lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(json_lines(&run(&desk, &["run", "load.yaml"])), [json!("second\n"), json!("third\n")]);
}

#[test]
fn an_instance_from_format_1_goes_on_in_the_middle_of_a_loop_and_a_fork() {
    let desk = desk_with("format-1");
    for data in [r#"{"order": 8, "dock": "C"}"#, r#"{"order": 7, "dock": "B"}"#] {
        run(&desk, &["signal", "scanned", "--data", data]);
    }
    let scan = |parcel, dock| json!([{"parcel": parcel}, [{"order": 7, "dock": dock}]]);
    let output: serde_json::Value = serde_json::from_str(&run(&desk, &["run", "order.yaml"])).unwrap();
    assert_eq!(output, json!({"order": 7, "scans": [scan(1, "A"), scan(2, "B")]}));
}
