//! Standard input and output, and signals.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command};

use crate::test_dir::{MODELS, Run, TestDir, json_lines, steps};

pub fn lines_of(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap)
}

pub fn terminate(child: &Child) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap().success()
    );
}

#[test]
fn a_lone_message_comes_out_while_standard_input_stays_open() {
    for model in MODELS {
        let dir = TestDir::new();
        let mut child = dir.start(
            &steps(&["read_file: '-'", "map: . + 1", "write_file: '-'"]),
            &["--threading-model", model],
        );
        let mut lines = lines_of(&mut child);
        for number in 0..3 {
            child.stdin.as_ref().unwrap().write_all(format!("{number}\n").as_bytes()).unwrap();
            assert_eq!(lines.next().unwrap(), (number + 1).to_string());
        }
        Run::of(child).ok();
    }
}

#[test]
fn a_closed_pipe_ends_an_endless_flow_quietly() {
    let dir = TestDir::new();
    let mut child = dir.start(&steps(&["generate: {}", "write_file: '-'"]), &[]);
    assert_eq!(lines_of(&mut child).next().unwrap(), "0");
    let run = Run::of(child);
    assert_eq!((run.code, &*run.err), (Some(0), ""));
}

#[test]
fn a_closed_pipe_does_not_cost_the_files() {
    let dir = TestDir::new();
    let mut child = dir.start(&steps(&["generate: 200000", "write_file: '-'", "write_file: all.txt"]), &[]);
    assert_eq!(lines_of(&mut child).next().unwrap(), "0");
    Run::of(child).ok();
    assert_eq!(dir.read("all.txt").lines().count(), 200_000);
}

#[test]
fn a_signal_ends_an_open_ended_flow_with_all_that_it_has_read() {
    let dir = TestDir::new();
    let mut child =
        dir.start(&steps(&["read_file: '-'", "write_file: '-'", "delay: 20ms", "write_file: out.json"]), &[]);
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"1\n2\n").unwrap();
    let mut lines = lines_of(&mut child);
    assert_eq!(lines.nth(1).unwrap(), "2");
    terminate(&child);
    Run::of(child).ok();
    assert_eq!(dir.json("out.json"), serde_json::json!([1, 2]));
}

#[test]
fn a_signal_fails_a_finite_flow_and_leaves_no_part_of_its_output() {
    let dir = TestDir::new();
    let mut child = dir
        .start(&steps(&["generate: {count: 2, every: 1h}", "write_file: out.jsonl", "write_file: '-'"]), &[]);
    assert_eq!(lines_of(&mut child).next().unwrap(), "0");
    terminate(&child);
    Run::of(child).fails(1, &["stopped before its input ended"]);
    assert_eq!(dir.list("."), ["flow.yaml"]);
}

#[test]
fn an_endless_flow_writes_its_file_as_it_goes() {
    let dir = TestDir::new();
    let mut child =
        dir.start(&steps(&["generate: {every: 1h}", "write_file: out.jsonl", "write_file: '-'"]), &[]);
    assert_eq!(lines_of(&mut child).next().unwrap(), "0");
    assert_eq!(json_lines(&dir.read("out.jsonl")), [0]);
    terminate(&child);
    Run::of(child).ok();
}
