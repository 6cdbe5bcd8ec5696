//! Named pools and monitors.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::test_dir::{MODELS, PRINT, TestDir, json_lines, steps};

fn last_stats(dir: &TestDir) -> Value {
    json_lines(&dir.read("stats.jsonl")).pop().unwrap()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()
}

#[test]
fn steps_that_name_a_pool_share_its_threads_under_every_model() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "pools: {shared: {threads: 2}}");
    let flow = steps(&[
        "generate: 2000",
        "map: '[., $thread]'\npool: shared",
        "map: . + [$thread]\npool: shared",
        PRINT,
    ]);
    for model in MODELS {
        let rows =
            json_lines(&dir.run(&flow, &["--config", "settings.yaml", "--threading-model", model]).ok());
        assert!(rows.iter().map(|row| &row[0]).eq(&Vec::from_iter((0..2000).map(Value::from))));
        let threads: HashSet<_> =
            rows.iter().flat_map(|row| [&row[1], &row[2]]).map(|name| name.as_str().unwrap()).collect();
        assert!(threads.is_subset(&HashSet::from(["shared-1", "shared-2"])), "{threads:?}");
    }
}

#[test]
fn a_full_pool_makes_its_sender_wait_or_rejects() {
    let flow = |queue: &str, concurrency: &str| {
        let step = format!("name: work\nmap: . + 1\npool: small\nconcurrency: {concurrency}");
        format!("dead_letter: dead.jsonl\npools: {{small: {{threads: 1, queue: {queue}}}}}\n")
            + &steps(&["generate: 300", &step, PRINT])
    };
    let dir = TestDir::new();
    for (queue, concurrency) in [("{capacity: 1}", "50"), ("{capacity: 0, when_full: reject}", "1")] {
        assert_eq!(json_lines(&dir.run(&flow(queue, concurrency), &[]).ok()), Vec::from_iter(1..=300));
    }

    let slow = flow("{capacity: 1, when_full: reject}", "auto")
        .replace(". + 1", ". + 1 + ([range(100000)] | length * 0)");
    let run = dir.run(&slow, &["--stats", "stats.jsonl", "--threading-model", "dynamic"]);
    run.fails(1, &["dead.jsonl"]);
    let letters = json_lines(&dir.read("dead.jsonl"));
    assert_eq!(letters.len() + run.out.lines().count(), 300);
    assert_eq!(
        (&letters[0]["error"]["type"], &letters[0]["error"]["status"]),
        (&json!("rejected"), &json!(503))
    );
    assert_eq!(named(&last_stats(&dir)["pools"], "small")["rejected"], letters.len());
}

#[test]
fn a_priority_must_be_a_number_and_does_not_change_ordered_output() {
    let dir = TestDir::new();
    let flow = "pools: {urgent: {threads: 1, queue: {priority: .urgency}}}\n".to_string()
        + &steps(&["read_file: in.csv", "map: .id\npool: urgent", PRINT]);
    assert_eq!(
        dir.put("in.csv", "id,urgency\na,1\nb,9\nc,5\n").run(&flow, &[]).ok(),
        "\"a\"\n\"b\"\n\"c\"\n"
    );
    dir.put("in.csv", "id,urgency\na,high\n")
        .run(&flow, &[])
        .fails(1, &["in.csv:2:", "`priority` must be a number"]);
}

#[test]
fn a_classic_pool_stays_at_its_core_while_its_queue_has_room() {
    let dir = TestDir::new();
    let flow = "pools: {classic: {core: 2, max: 8, queue: {capacity: 500}}}\n".to_string()
        + &steps(&["generate: 400", "map: .\npool: classic"]);
    dir.run(&flow, &["--stats", "stats.jsonl", "--threading-model", "dynamic"]).ok();
    let stats = last_stats(&dir);
    let pool = named(&stats["pools"], "classic");
    assert_eq!(pool["max_threads"], 8);
    assert!(pool["threads_started"].as_u64().unwrap() <= 2, "{pool}");
}

#[test]
fn the_general_pool_has_its_declared_size_unless_one_is_submitted() {
    let dir = TestDir::new();
    for (flags, threads) in [(&[][..], 5), (&["--threads", "3"], 3)] {
        dir.run(
            "pools: {general: 5}\nsteps: [generate: 1]",
            &[flags, &["--stats", "stats.jsonl", "--report", "report.json"]].concat(),
        )
        .ok();
        assert_eq!(dir.json("report.json")["threading"]["threads"], threads);
        assert_eq!(last_stats(&dir)["pools"][0]["max_threads"], threads);
    }
}

#[test]
fn a_mistake_in_a_pool_names_its_cause() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "pools: {shared: {threads: 2}}");
    let run = |pools: &str| {
        dir.run(
            &format!("pools: {pools}\nsteps: [{{generate: 1, pool: shared}}]"),
            &["--config", "settings.yaml"],
        )
    };
    run("{shared: {threads: 2}}").ok();
    run("{shared: {threads: 3}}").fails(2, &["flow.yaml:1:9", "differently"]);
    run("{a: {core: 4, max: 2}}").fails(2, &["flow.yaml:1:19", "`core` (4) is above `max` (2)"]);
    run("{a: {threads: 4, max: 8}}").fails(2, &["either `threads`"]);
    run("{a: {threads: 0}}").fails(2, &["`auto` or a whole number"]);
    run("{a: {queue: {when_full: rejekt}}}").fails(2, &["did you mean `reject`?"]);
    dir.run("pools: {imports: 2}\nsteps: [{generate: 1, pool: import}]", &[])
        .fails(2, &["flow.yaml:2:29", "did you mean `imports`?"]);
}

#[test]
fn stats_come_at_each_interval_and_the_last_line_has_the_totals() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "monitors: {file: stats.jsonl, every: 5ms}");
    let mut child = dir.start(
        &steps(&["read_file: '-'", "name: wait\ndelay: 20ms\nconcurrency: 2"]),
        &["--config", "settings.yaml"],
    );
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"1\n2\n3\n4\n").unwrap();
    while std::fs::read_to_string(dir.path("stats.jsonl")).unwrap_or_default().lines().count() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    crate::test_dir::Run::of(child).ok();
    let stats = last_stats(&dir);
    assert!(
        stats["memory"].as_u64().unwrap() > 0 && stats["user_time"].is_f64() && stats["system_time"].is_f64()
    );
    assert!(named(&stats["pools"], "general")["done"].as_u64().unwrap() >= 4);
    let step = named(&stats["steps"], "wait");
    assert_eq!([&step["done"], &step["queued"], &step["running"], &step["wait"]["count"]], [4, 0, 0, 4]);
    assert!(step["run"]["p50"].as_f64().unwrap() >= 0.0198 && step["wait"]["max"].as_f64().unwrap() > 0.0);
    assert!(step["demand"].as_array().unwrap().iter().any(|level| level[0].as_u64().unwrap() >= 2));
}
