//! Input past a limit is refused with the limit's name.

use crate::test_dir::{TestDir, steps};

#[test]
fn an_oversized_record_names_its_line_and_the_setting() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "limits: {record: 1MiB}");
    let long = "x".repeat(2 << 20);
    for (name, text) in [
        ("in.jsonl", format!("1\n\"{long}")),
        ("in.json", format!("[1,\n[\"{long}\"]]")),
        ("in.csv", format!("a\n1\n\"{long}\"\n")),
    ] {
        let run =
            dir.put(name, text).run(&steps(&[&format!("read_file: {name}")]), &["--config", "settings.yaml"]);
        run.fails(1, &[&format!("{name}:{}:", if name == "in.csv" { 3 } else { 2 }), "limits.record"]);
    }
}

#[test]
fn a_large_record_below_the_limit_goes_through_a_pipe() {
    let record = format!("[\"{}\"]\n", "x".repeat(8 << 20));
    let printed = TestDir::new()
        .pipe(&steps(&["read_file: '-'", "map: .", "write_file: '-'"]), record.as_bytes(), 1 << 16)
        .ok();
    assert!(printed == record);
}

#[test]
fn deep_nesting_is_refused_on_the_way_in_and_out() {
    let dir = TestDir::new();
    for name in ["in.jsonl", "in.json"] {
        dir.records(name, "[".repeat(100_000) + &"]".repeat(100_000))
            .fails(1, &[name, "nested deeper than the limit"]);
    }
    let flow = steps(&["generate: 1", "map: reduce range(100000) as $level (.; [.])", "write_file: '-'"]);
    dir.run(&flow, &[]).fails(1, &["nested deeper than the limit"]);
}

#[test]
fn a_runaway_expression_fails_one_message() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "limits: {steps: 1000000, memory: 16MiB, depth: 1000}");
    let cases = [
        ("def f: 1 + f; f", "limits.depth"),
        ("try last(repeat(1)) catch 0", "limits.steps"),
        ("repeat(1)", "limits."),
        ("reduce range(60) as $round (\"x\"; . + .)", "limits."),
        ("reduce range(60) as $round (1; [., .])", "limits."),
    ];
    for (runaway, limit) in cases {
        let map = format!("name: risky\nmap: 'if . == 0 then {runaway} end'");
        let run = dir.run(
            &("dead_letter: /dev/stderr\n".to_string() + &steps(&["generate: 2", &map, "write_file: '-'"])),
            &["--config", "settings.yaml"],
        );
        run.fails(1, &[limit, "\"type\":\"limit\""]);
        assert_eq!(run.out, "1\n", "{runaway}");
    }
}
