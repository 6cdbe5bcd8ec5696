//! `split`, `join`, `scope`, and many commands under a cap.

use serde_json::json;

use crate::test_dir::{MODELS, PRINT, Run, TestDir, eventually, json_lines, steps};

#[test]
fn a_join_has_no_holes_and_an_empty_list_completes() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "[5,12,7]\n[]\n[1]\n[9]\n");
    for model in MODELS {
        let flow = steps(&["read_file: in.jsonl", "split: .", "filter: . > 6", "join: {}", PRINT]);
        assert_eq!(dir.run(&flow, &["--threading-model", model]).ok(), "[12,7]\n[]\n[]\n[9]\n");
    }
}

#[test]
fn nested_splits_finish_on_the_smallest_pools() {
    let split = "split: '[range(4) as $i | . * 4 + $i]'";
    let inner = |steps: &str| {
        format!("{{scope: {{steps: [{split}, {steps}, join: {{}}]}}, pool: tiny, concurrency: 4}}")
    };
    let leaf = "{delay: 1ms, pool: tiny, concurrency: 64}";
    let flat =
        ["generate: 1", split, split, split, leaf, "join: {}", "join: {}", "join: {}", "map: flatten", PRINT];
    let nested = inner(&inner(&inner(leaf)));
    for flow in [steps(&flat), steps(&["generate: 1", &nested, "map: flatten", PRINT])] {
        for (threads, model) in
            ["1", "2"].into_iter().flat_map(|threads| MODELS.map(|model| (threads, model)))
        {
            let flow = format!("pools: {{tiny: {{threads: {threads}}}}}\n{flow}");
            let printed = TestDir::new().run(&flow, &["--threading-model", model, "--threads", threads]).ok();
            assert_eq!(json_lines(&printed), [json!(Vec::from_iter(0..64))]);
        }
    }
}

#[test]
fn a_failed_part_lets_its_siblings_finish_and_fails_the_group() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "[1,\"x\",3]\n[4]\n");
    let body = steps(&[
        "read_file: in.jsonl",
        "split: .",
        "map: . + 1",
        "write_file: parts.jsonl",
        "join: {}",
        PRINT,
    ]);
    let run = dir.run(&format!("dead_letter: bad.jsonl\n{body}"), &[]);
    assert_eq!((run.code, run.out.as_str()), (Some(1), "[5]\n"));
    assert_eq!(dir.read("parts.jsonl"), "2\n4\n5\n");
    let failed: Vec<_> =
        json_lines(&dir.read("bad.jsonl")).iter().map(|letter| letter["message"].clone()).collect();
    assert!(failed.contains(&json!("x")) && failed.contains(&json!([1, "x", 3])), "{failed:?}");
}

#[test]
fn a_scope_from_a_file_gets_its_params_and_fails_as_a_unit() {
    let dir = TestDir::new();
    dir.put(
        "parts/tax.yaml",
        "params: {rate: 0, fee: 1}\nsteps:\n  - map: .net * $params.rate + $params.fee\n",
    );
    dir.put("in.jsonl", r#"{"net":10,"rate":2} {"net":{},"rate":2} {"net":5,"rate":3}"#.replace(' ', "\n"));
    let scope = "scope: {file: parts/tax.yaml, params: {rate: '${ .rate }'}}";
    let run = dir
        .run(&("dead_letter: bad.jsonl\n".to_string() + &steps(&["read_file: in.jsonl", scope, PRINT])), &[]);
    assert_eq!(run.out, "21\n16\n");
    assert_eq!(dir.json("bad.jsonl")["message"], json!({"net": {}, "rate": 2}));

    let misspelled = "scope: {file: parts/tax.yaml, params: {rat: 1}}";
    dir.run(&steps(&["generate: 1", misspelled]), &[]).fails(2, &["flow.yaml:3:", "did you mean `rate`"]);
    dir.run(&steps(&["generate: 1", "scope: flow.yaml"]), &[]).fails(2, &["leads back to itself"]);
    dir.run(&steps(&["generate: 1", "join: {}"]), &[]).fails(2, &["flow.yaml:3:", "`split`"]);
}

/// Runs 1,000 commands, of which none ends before 25 have started. Gives the most at once.
fn peak_of_1000_commands(keys: &str) -> i32 {
    let dir = TestDir::new();
    let script = "echo 1 >> marks; until [ -e go ]; do sleep 0.02; done; echo -1 >> marks";
    let child = dir.start(
        &steps(&["generate: 1000", &format!("run: [sh, -c, '{script}']\n{keys}")]),
        &["--threads", "2"],
    );
    eventually(|| dir.lines("marks").len() >= 25);
    let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
    dir.put("go", "");
    Run::of(child).ok();
    assert!(threads < 20, "{threads} threads");
    let marks = dir.lines("marks");
    assert_eq!(marks.len(), 2000);
    let running = marks.iter().scan(0, |running, mark| {
        *running += mark.parse::<i32>().unwrap();
        Some(*running)
    });
    running.max().unwrap()
}

#[test]
fn a_cap_of_25_is_reached_and_never_passed() {
    assert_eq!(peak_of_1000_commands("concurrency: 25"), 25);
}

#[test]
fn the_modulo_recipe_caps_too() {
    assert_eq!(peak_of_1000_commands("concurrency: 1000\nsynchronized: lane-${ . % 25 }"), 25);
}
