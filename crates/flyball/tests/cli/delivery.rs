//! What becomes of failed messages and of the output of failed runs.

use serde_json::json;

use crate::test_dir::{MODELS, TestDir, json_lines, steps};

const WITH_LETTERS: &str = "dead_letter: dead.jsonl\n";

#[test]
fn a_failed_message_is_dead_lettered_whole_and_the_rest_go_on() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "{\"n\":1}\n{\"n\":\"x\",\"unread\":[1.0]}\n{\"n\":3}\n");
    let flow = WITH_LETTERS.to_string()
        + &steps(&["read_file: in.jsonl", "name: add\nmap: 0, .n + 1", "write_file: out.jsonl"]);
    dir.run(&flow, &[]).fails(1, &["1 message failed and went to dead.jsonl"]);
    assert_eq!(dir.read("out.jsonl"), "0\n2\n0\n4\n");
    let letter = dir.json("dead.jsonl");
    assert_eq!(letter["message"], json!({"n": "x", "unread": [1.0]}));
    assert_eq!((&letter["step"], &letter["meta"]["line"]), (&json!("add"), &json!(2)));
    let detail = "string (\"x\") and number (1) cannot be added";
    assert_eq!(letter["error"], json!({"type": "expression", "status": 400, "detail": detail}));
}

#[test]
fn a_record_that_is_broken_where_nothing_reads_it_is_dead_lettered_with_its_text() {
    let dir = TestDir::new();
    dir.put("in.jsonl", b"{\"id\":1,\"x\":tru}\n{\"id\":2}\n{\"id\":3,\"x\":\"\xE9\"}\n");
    let flow = WITH_LETTERS.to_string() + &steps(&["read_file: in.jsonl", "map: .id", "write_file: '-'"]);
    let run = dir.run(&flow, &[]);
    run.fails(1, &["2 messages"]);
    assert_eq!(run.out, "2\n");
    let letters = json_lines(&dir.read("dead.jsonl"));
    assert_eq!(letters[0]["message"], "{\"id\":1,\"x\":tru}");
    assert_eq!(letters[0]["meta"]["raw"], letters[0]["message"]);
    assert_eq!(letters[1]["meta"]["raw_base64"], "eyJpZCI6MywieCI6IukifQ==");
}

#[test]
fn a_reader_of_the_error_port_comes_before_the_dead_letter_file() {
    let dir = TestDir::new();
    let flow = steps(&[
        "generate: 3",
        "name: invert\nmap: 1 / .",
        "input: invert.error\nmap: '[.message, .step]'",
        "write_file: '-'",
    ]);
    assert_eq!(dir.run(&(WITH_LETTERS.to_string() + &flow), &[]).ok(), "[0,\"invert\"]\n");
    assert_eq!(dir.list("."), ["flow.yaml"]);
}

#[test]
fn earlier_dead_letters_are_kept() {
    let dir = TestDir::new();
    dir.put("dead.jsonl", "\"earlier\"\n");
    dir.run(&(WITH_LETTERS.to_string() + &steps(&["generate: 1", "map: error"])), &[]).fails(1, &[]);
    assert_eq!(json_lines(&dir.read("dead.jsonl")).len(), 2);
}

#[test]
fn a_failed_run_names_the_first_bad_line_and_changes_no_file() {
    let good = "{\"n\":1}\n".repeat(50_000);
    for model in MODELS {
        let dir = TestDir::new();
        dir.put("in.jsonl", format!("{good}{{\"n\":\n{good}oops\n"))
            .put("old.csv", "n\n0\n")
            .put("log.jsonl", "0\n");
        let outputs = [
            "write_file: new/out.jsonl",
            "write_file: old.csv",
            "write_file: {path: log.jsonl, append: true}",
        ];
        let flow = steps(&["read_file: in.jsonl", outputs[0], outputs[1], outputs[2]]);
        dir.run(&flow, &["--threading-model", model]).fails(1, &["in.jsonl:50001:", "dead_letter"]);
        assert_eq!([dir.read("old.csv"), dir.read("log.jsonl")], ["n\n0\n", "0\n"]);
        assert_eq!(dir.list("."), ["flow.yaml", "in.jsonl", "log.jsonl", "new", "old.csv"]);
        assert_eq!(dir.list("new"), [""; 0]);
    }
}

#[test]
fn the_report_counts_each_step_also_after_a_failure() {
    let dir = TestDir::new();
    let flow = WITH_LETTERS.to_string()
        + &steps(&["generate: 10", "filter: 4 / . >= 1", "map: ., .", "write_file: out.csv"]);
    dir.run(&flow, &["--report", "report.json"]).fails(1, &[]);
    let report = dir.json("report.json");
    let counts = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["name"], step["received"], step["sent"], step["failed"]]));
    let expected = json!([
        ["generate-1", 10, 10, 0],
        ["filter-2", 10, 4, 1],
        ["map-3", 4, 8, 0],
        ["write_file-4", 8, 8, 0]
    ]);
    assert_eq!(json!(counts.collect::<Vec<_>>()), expected);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    TestDir::new()
        .run(&steps(&["generate: 1", "write_file: /dev/full"]), &[])
        .fails(1, &["/dev/full", "No space left"]);
}
