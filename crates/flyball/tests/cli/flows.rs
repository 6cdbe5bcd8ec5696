//! Verbs, wiring, parameters and variables.

use serde_json::json;

use crate::test_dir::{PRINT, Run, TestDir, json_lines, steps};

#[test]
fn map_sends_none_one_or_many_and_filter_keeps_what_is_true() {
    let flow = steps(&["generate: 4", "map: range(.)", "filter: ${ . != 1 }", PRINT]);
    assert_eq!(TestDir::new().run(&flow, &[]).ok(), "0\n0\n0\n2\n");
}

#[test]
fn the_first_route_that_matches_wins_and_the_rest_leave_by_other() {
    let dir = TestDir::new();
    let route = "name: kind\nroute: {even: . % 2 == 0, small: . < 4}";
    let ports = ["even", "small", "other"].map(|port| format!("input: kind.{port}\nwrite_file: {port}.txt"));
    dir.run(&steps(&["generate: 7", route, &ports[0], &ports[1], &ports[2]]), &[]).ok();
    assert_eq!(
        ["even.txt", "small.txt", "other.txt"].map(|name| dir.read(name)),
        ["0\n2\n4\n6\n", "1\n3\n", "5\n"]
    );
}

#[test]
fn each_reader_gets_a_copy_and_a_merge_keeps_the_order_of_each_input() {
    let flow = steps(&[
        "input: [up, down]\nwrite_file: '-'",
        "name: numbers\ngenerate: 500",
        "name: up\nmap: . + 1",
        "name: down\ninput: numbers\nmap: -1 - .",
    ]);
    let printed = json_lines(&TestDir::new().run(&flow, &[]).ok());
    let (up, down): (Vec<i64>, Vec<i64>) =
        printed.iter().map(|number| number.as_i64().unwrap()).partition(|&number| number > 0);
    assert_eq!(up, Vec::from_iter(1..=500));
    assert_eq!(down, Vec::from_iter((-500..0).rev()));
}

#[test]
fn writers_pass_their_messages_on() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "{\"a\":1,\"b\":2}\n");
    let flow = steps(&[
        "read_file: in.jsonl",
        "write_file: copy.jsonl",
        "log: a is ${ .a }",
        "write_file: copy.csv",
        "map: .b",
        PRINT,
    ]);
    let run = dir.run(&flow, &[]);
    assert!(run.err.ends_with(" info log-3: a is 1\n"), "{}", run.err);
    assert_eq!(
        [run.ok(), dir.read("copy.jsonl"), dir.read("copy.csv")],
        ["2\n", "{\"a\":1,\"b\":2}\n", "a,b\n1,2\n"]
    );
}

#[test]
fn a_set_value_is_text_unless_the_default_has_another_type() {
    let flow = "params: {text: a, count: 1, list: [], kept: 1.10}\n".to_string()
        + &steps(&["generate: ${ $params.count }", "map: $params", PRINT]);
    let dir = TestDir::new();
    let printed = dir.run(&flow, &["--set", "text=007=x", "--set", "count=2", "--set", "list=[1]"]).ok();
    assert_eq!(printed, "{\"text\":\"007=x\",\"count\":2,\"list\":[1],\"kept\":1.10}\n".repeat(2));
    dir.run(&flow, &["--set", "count=two"]).fails(2, &["--set count", "must be JSON"]);
    dir.run(&flow, &["--set", "cuont=2"]).fails(2, &["did you mean `count`?"]);
}

#[test]
fn expressions_and_settings_see_the_environment() {
    let dir = TestDir::new();
    dir.put("flow.yaml", steps(&["generate: 1", "map: $ENV.REGION", "write_file: ${ $ENV.REGION }.txt"]));
    Run::of(dir.command(&["run", "flow.yaml"]).env("REGION", "north").spawn().unwrap()).ok();
    assert_eq!(dir.read("north.txt"), "north\n");
    Run::of(dir.command(&["run", "flow.yaml"]).env_remove("REGION").spawn().unwrap())
        .fails(2, &["flow.yaml:4:17", "null"]);
}

#[test]
fn meta_says_where_a_record_came_from() {
    let dir = TestDir::new();
    dir.put("in.csv", "a\n\nabc\n");
    let flow = steps(&[
        "read_file: in.csv",
        "map: '$meta | {file, line, index, raw, file_hash, time: (.time | fromdate > 0)}'",
        PRINT,
    ]);
    let hash = "d3780b3d6f37b6768949a17b8288bc76dddc9b1756fe34417c45b112e8ebe52a";
    let expected =
        json!({"file": "in.csv", "line": 3, "index": 0, "raw": "abc", "file_hash": hash, "time": true});
    assert_eq!(json_lines(&dir.run(&flow, &[]).ok()), [expected]);
}

#[test]
fn ids_differ_between_messages_and_not_between_runs() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "1\n1\n");
    let flow = steps(&[
        "read_file: in.jsonl",
        "map: ., .",
        "delay: ${ . * 0.00001 }s",
        "map: ., .",
        "map: $meta.id",
        PRINT,
    ]);
    let first = dir.run(&flow, &[]).ok();
    assert_eq!(first.lines().collect::<std::collections::HashSet<_>>().len(), 8);
    assert_eq!(dir.run(&flow, &["--threading-model", "manual"]).ok(), first);
}

#[test]
fn delays_overlap_up_to_the_concurrency_and_keep_order_unless_told_not_to() {
    let dir = TestDir::new();
    let flow = steps(&["generate: 12", "delay: ${ 60 - 5 * . }ms\nconcurrency: 4", PRINT]);
    let printed = dir.run(&flow, &["--threading-model", "manual", "--report", "report.json"]).ok();
    assert_eq!(json_lines(&printed), Vec::from_iter(0..12));
    assert_eq!(dir.json("report.json")["steps"][1]["peak_concurrency"], 4);
    assert!(dir.json("report.json")["seconds"].as_f64().unwrap() >= 0.06);

    let mut child =
        dir.start(&steps(&["generate: 2", "delay: ${ 1 - . }h\nconcurrency: 2\nordered: false", PRINT]), &[]);
    assert_eq!(crate::pipes::lines_of(&mut child).next().unwrap(), "1");
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn generate_keeps_its_pace() {
    let dir = TestDir::new();
    let printed =
        dir.run(&steps(&["generate: {count: 4, every: 30ms}", PRINT]), &["--report", "report.json"]).ok();
    assert_eq!(printed, "0\n1\n2\n3\n");
    assert!(dir.json("report.json")["seconds"].as_f64().unwrap() >= 0.09);
}

#[test]
fn a_logged_message_cannot_forge_a_line() {
    let run =
        TestDir::new().run(&steps(&["generate: 1", r#"map: '"a\nerror: b\u001b[2J"'"#, "log: ${ . }"]), &[]);
    assert!(run.err.ends_with("log-3: a\\nerror: b\\u{1b}[2J\n"), "{}", run.err);
    assert_eq!(run.ok(), "");
}

#[test]
fn the_log_follows_the_settings_file() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "log: {level: warn, file: logs/run.jsonl, format: json}");
    let flow = steps(&["generate: 1", "log: quiet", "log: {text: loud, level: warn}", "map: error(\"bad\")"]);
    dir.run(&flow, &["--config", "settings.yaml"]).fails(1, &["bad"]);
    let entries = json_lines(&dir.read("logs/run.jsonl"));
    assert_eq!(entries.iter().map(|entry| &entry["level"]).collect::<Vec<_>>(), ["warn", "error"]);
    assert_eq!((&entries[0]["source"], &entries[0]["message"]), (&json!("log-3"), &json!("loud")));
}

#[test]
fn a_flow_can_be_json() {
    let flow =
        "{\n\t\"version\": 1,\n\t\"steps\": [{\"generate\": {\"count\": 2}}, {\"write_file\": \"-\"}]\n}";
    assert_eq!(TestDir::new().run(flow, &[]).ok(), "0\n1\n");
}
