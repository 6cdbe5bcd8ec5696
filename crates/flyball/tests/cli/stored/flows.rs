//! Flows that were killed after a checkpoint, or have finished and left keys and cursors.
//!
//! Their output says which release wrote each message: `$ENV.RELEASE` was `old`, and is `new` now.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{on_both_stores, restore};
use crate::test_dir::{Background, STATE, Store, TestDir, eventually, json_lines};

on_both_stores!(
    a_killed_copy_goes_on_in_csv_json_and_an_appended_file,
    a_changed_input_is_still_refused,
    generate_goes_on_at_its_next_number,
    a_drop_folder_goes_on_in_the_middle_of_a_file_and_skips_a_finished_one,
    dedupe_keeps_its_keys_with_or_without_a_name_and_within,
    dedupe_forgets_keys_that_have_expired_since,
    aggregate_and_resequence_keep_the_messages_that_they_hold,
    once_keeps_its_results,
    a_flow_gets_the_outputs_and_events_of_its_instances_once,
    cursors_skip_the_rows_that_were_sent_and_find_a_late_one,
);

fn restored(store: Store) -> TestDir {
    restore("format-2/flows", store)
}

fn start(dir: &TestDir, flow: &str) -> Background {
    Background::new(dir.command(&["run", flow]).args(STATE).env("RELEASE", "new").spawn().unwrap())
}

/// Gives the hidden, unfinished file of `output` the name that the release would have given it in this folder.
///
/// That name is a hash of the output's absolute path, seeded from the checkpoint. Each output has a folder to itself.
fn rename_unfinished(dir: &TestDir, flow: &str, output: &str) {
    let dump = dir.read(&format!("{}.sql", dir.store.name()));
    let header =
        dump.lines().find(|line| line.contains(&format!(" {flow} default'")) && line.contains("\"seed\""));
    let (_, after_key) = header.unwrap().split_once("\"seed\":").unwrap();
    let (seed, _) = after_key.split_once(',').unwrap();

    let path = dir.path("").canonicalize().unwrap().join(output);
    let hash = xxh3_64_with_seed(path.as_os_str().as_bytes(), seed.parse().unwrap());
    let unfinished = fs::read_dir(path.parent().unwrap()).unwrap().next().unwrap().unwrap();
    fs::rename(unfinished.path(), path.with_file_name(format!(".flyball-{hash:016x}.part"))).unwrap();
}

/// Each number below `count` is there once and in order: first the old release's, then this one's.
#[track_caller]
fn assert_continued(messages: &[Value], count: usize) {
    let old = messages.iter().take_while(|message| message["by"] == "old").count();
    assert!((5..count).contains(&old), "{messages:?}");
    let expected: Vec<_> =
        (0..count).map(|n| json!({"n": n, "by": if n < old { "old" } else { "new" }})).collect();
    assert_eq!(messages, expected);
}

fn a_killed_copy_goes_on_in_csv_json_and_an_appended_file(store: Store) {
    let dir = restored(store);
    for output in ["copy/csv/out.csv", "copy/json/out.json", "copy/appended/out.jsonl"] {
        rename_unfinished(&dir, "copy", output);
    }
    start(&dir, "copy.yaml").wait().ok();
    let messages = json_lines(&dir.read("copy/appended/out.jsonl"));
    assert_continued(&messages, 60);

    assert_eq!(dir.json("copy/json/out.json"), json!(messages));
    let row = |message: &Value| format!("{},{}\n", message["n"], message["by"].as_str().unwrap());
    assert_eq!(
        dir.read("copy/csv/out.csv"),
        format!("n,by\n{}", messages.iter().map(row).collect::<String>())
    );
    assert_eq!(dir.list("copy/csv"), ["out.csv"]);
}

fn a_changed_input_is_still_refused(store: Store) {
    let dir = restored(store);
    dir.put("orders.csv", "n\n1\n");
    start(&dir, "copy.yaml").wait().fails(2, &["the input orders.csv has changed since the checkpoint"]);
}

fn generate_goes_on_at_its_next_number(store: Store) {
    let dir = restored(store);
    rename_unfinished(&dir, "generate", "generate/out.jsonl");
    start(&dir, "generate.yaml").wait().ok();
    assert_continued(&json_lines(&dir.read("generate/out.jsonl")), 60);
}

fn a_drop_folder_goes_on_in_the_middle_of_a_file_and_skips_a_finished_one(store: Store) {
    let dir = restored(store);
    dir.put("drop/c.csv", "n\n60\n");
    let run = start(&dir, "drop-folder.yaml");
    eventually(|| dir.lines("dropped.jsonl").len() > 60);
    run.stop().ok();
    assert_continued(&json_lines(&dir.read("dropped.jsonl")), 61);
}

/// The old keys, one of them in another order, and a new one.
const KEYS: &str = r#"{"id": "two"}
{"id": 3}
{"id": {"a": "é", "b": 1.5}}
{"id": 1}
"#;

fn dedupe_keeps_its_keys_with_or_without_a_name_and_within(store: Store) {
    let dir = restored(store);
    dir.put("keys.jsonl", KEYS);
    for kind in ["named", "named-within", "unnamed", "unnamed-within"] {
        assert_eq!(start(&dir, &format!("dedupe-{kind}.yaml")).wait().ok(), "{\"id\":3}\n", "{kind}");
    }
}

fn dedupe_forgets_keys_that_have_expired_since(store: Store) {
    let dir = restored(store);
    dir.put("keys.jsonl", KEYS);
    assert_eq!(json_lines(&start(&dir, "dedupe-expired.yaml").wait().ok()), json_lines(KEYS));
}

fn aggregate_and_resequence_keep_the_messages_that_they_hold(store: Store) {
    let dir = restored(store);
    let run = start(&dir, "held.yaml");
    // The hour of this group has passed.
    eventually(|| dir.lines("hourly.jsonl") == ["[0,2,4]"]);
    dir.put("held/b.jsonl", "{\"n\": 1, \"shop\": \"x\"}\n{\"n\": 3, \"shop\": \"y\"}\n");
    eventually(|| dir.lines("ordered.jsonl").len() == 5);
    run.stop().ok();

    assert_eq!(dir.lines("triples.jsonl"), ["[0,4,1]", "[2,3]"]);
    assert_eq!(dir.lines("hourly.jsonl"), ["[0,2,4]", "[1,3]"]);
    let with_origins = json!([
        [0, "held/a.jsonl", 1],
        [1, "held/b.jsonl", 1],
        [2, "held/a.jsonl", 2],
        [3, "held/b.jsonl", 2],
        [4, "held/a.jsonl", 3],
    ]);
    assert_eq!(json!(json_lines(&dir.read("ordered.jsonl"))), with_origins);
}

fn once_keeps_its_results(store: Store) {
    let dir = restored(store);
    dir.put(
        "keys.jsonl",
        "{\"id\": \"two\"}\n{\"id\": 3}\n{\"id\": {\"b\": 1.5, \"a\": \"é\"}}\n{\"id\": 1}\n",
    );
    assert_eq!(json_lines(&start(&dir, "once.yaml").wait().ok()), ["old", "new", "old", "old"]);
}

fn a_flow_gets_the_outputs_and_events_of_its_instances_once(store: Store) {
    let dir = restored(store);
    assert_eq!(dir.lines("shipped.jsonl"), ["0"]);
    dir.on_state(&["signal", "paid", "--data", "1"]).ok();
    start(&dir, "shop.yaml").wait().ok();
    assert_eq!(dir.lines("outputs.jsonl"), ["0", "1"]);
    assert_eq!(dir.lines("shipped.jsonl"), ["0", "1"]);
}

fn cursors_skip_the_rows_that_were_sent_and_find_a_late_one(store: Store) {
    let dir = restored(store);
    let more = "insert into orders values (3, '2001-01-01T00:00:03Z'), (5, '2001-01-01T00:00:05Z')";
    rusqlite::Connection::open(dir.path("shop.db"))
        .unwrap()
        .execute_batch(&(dir.read("shop.sql") + more))
        .unwrap();
    start(&dir, "cursor.yaml").wait().ok();
    assert_eq!(dir.lines("by-id.jsonl"), ["3", "5"]);
    assert_eq!(dir.lines("by-time.jsonl"), ["3", "5"]);
}
