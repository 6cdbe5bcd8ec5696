//! The key `synchronized`.

use crate::test_dir::{MODELS, PRINT, Run, TestDir, eventually, json_lines, steps};

#[test]
fn holders_of_one_name_go_in_input_order_while_the_level_changes() {
    let dir = TestDir::new();
    let events = r#"map: '{key: ["A", "B"][. % 2], n: (. / 2 | floor), pause: (. * 7919 % 3)}'"#;
    let handle = "scope:\n  steps:\n    - delay: ${ .pause }ms\n    - write_file: '${ .key }.jsonl'\n\
                  synchronized: ${ .key }\nconcurrency: auto\nordered: false";
    dir.run(&steps(&["generate: 1000", events, handle]), &[]).ok();
    for key in ["A.jsonl", "B.jsonl"] {
        assert!(json_lines(&dir.read(key)).iter().map(|event| event["n"].as_i64().unwrap()).eq(0..500));
    }
}

#[test]
fn steps_that_share_a_name_never_overlap_and_a_blank_name_is_no_lock() {
    let exclusive =
        "input: numbers\nrun: [sh, -c, 'mkdir held && rmdir held']\nconcurrency: 8\nsynchronized: [db, '']";
    for model in MODELS {
        let flow = steps(&["name: numbers\ngenerate: 20", exclusive, exclusive]);
        TestDir::new().run(&flow, &["--threading-model", model]).ok();
    }
    let meet = "run: [sh, -c, 'touch $1; until [ -e 0 -a -e 1 ]; do sleep 0.01; done', sh, '${ . }']\n\
                concurrency: 2\nsynchronized: ' '\ntimeout: 60s";
    TestDir::new().run(&steps(&["generate: 2", meet]), &[]).ok();
}

#[test]
fn a_lock_works_on_any_step_and_inner_steps_inherit_it() {
    let scope = "scope: {steps: [{map: . + 1, synchronized: a}]}\nsynchronized: a\nconcurrency: 4";
    for model in MODELS {
        let flow = steps(&[
            "generate: 3",
            "map: . * 2\nsynchronized: a",
            scope,
            &format!("{PRINT}\nsynchronized: a"),
        ]);
        assert_eq!(TestDir::new().run(&flow, &["--threading-model", model]).ok(), "1\n3\n5\n");
    }
}

#[test]
fn a_cycle_is_an_error_that_names_the_locks() {
    let scope = r#"scope:
  steps:
    - run: {command: [sh, -c, 'touch $1; until [ -e stock -a -e ledger ]; do sleep 0.01; done', sh, '${ .first }'], into: met}
    - {map: ., synchronized: '${ .second }'}
synchronized: ${ .first }
concurrency: 2"#;
    let pairs = "map: '{first: \"stock\", second: \"ledger\"}, {first: \"ledger\", second: \"stock\"}'";
    TestDir::new().run(&steps(&["generate: 1", pairs, scope]), &[]).fails(1, &["`stock`", "`ledger`"]);
}

#[test]
fn after_a_timeout_the_lock_is_released_only_when_no_process_is_left() {
    let dir = TestDir::new();
    // The pipeline holds a file lock for as long as any of its processes lives.
    let script = "exec 9> held; flock -n 9 || touch overlapped; sleep 90 | cat";
    let step = format!("run: [sh, -c, '{script}']\ntimeout: 100ms\nsynchronized: a\nconcurrency: 8");
    dir.run(&("dead_letter: late.jsonl\n".to_string() + &steps(&["generate: 8", &step])), &[])
        .fails(1, &["8 messages"]);
    assert!(!dir.path("overlapped").exists());
}

#[test]
fn the_monitors_show_who_holds_and_who_waits() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "monitors: {file: stats.jsonl, every: 20ms}");
    let step = "name: load\nrun: [sh, -c, 'until [ -e go ]; do sleep 0.01; done']\nsynchronized: cube\nconcurrency: 4";
    let child = dir.start(&steps(&["generate: 3", step]), &["--config", "settings.yaml"]);
    let is_seen = |line: &String| {
        serde_json::from_str::<serde_json::Value>(line).is_ok_and(|stats| {
            let lock = &stats["locks"][0];
            lock["name"] == "cube" && lock["holder"]["step"] == "load" && lock["waiting"] == 2
        })
    };
    eventually(|| dir.lines("stats.jsonl").iter().any(is_seen));
    dir.put("go", "");
    Run::of(child).ok();
}
