//! Which step saved state belongs to, and `flyball state`.

use serde_json::{Value, json};

use crate::stored::{on_both_stores, restore};
use crate::test_dir::{Background, PRINT, Run, STATE, Store, TestDir, eventually, json_lines, steps};

on_both_stores!(
    a_named_dedupe_keeps_its_keys_when_within_changes,
    a_named_dedupe_keeps_its_keys_when_it_moves,
    a_named_dedupe_keeps_released_keys_when_it_changes,
    an_unnamed_dedupe_keeps_its_keys_when_only_within_changes,
    a_named_step_with_another_key_is_refused_until_it_is_forgotten,
    a_released_named_step_with_another_key_is_refused,
    list_shows_keys_groups_results_and_cursors,
    list_can_be_narrowed_to_a_flow_and_an_id,
    forget_drops_one_key_or_all_of_a_dedupe,
    forget_drops_one_result_or_all_of_a_once,
    forget_drops_a_cursor,
    forget_leaves_other_flows_and_ids_alone,
    forget_refuses_an_unknown_step_and_suggests_one,
    forget_refuses_state_that_a_run_has,
);

const UNIQUE: &str = "name: unique\ndedupe: {key: .id}";
const SEND: &str = "name: send\nrun: [sh, -c, 'echo $0 >> sent', '${ .id }']\nonce: .id";
const ROWS: &str = "name: rows\nread_sql: {query: select 1 as id, database: 'sqlite::memory:', cursor: id}";

fn put_ids(dir: &TestDir, ids: &[u32]) {
    let lines: String = ids.iter().map(|id| format!("{}\n", json!({"id": id, "other": 0}))).collect();
    dir.put("in.jsonl", lines);
}

/// Sends messages with these ids through `middle`, and prints the ids that come out.
fn run(dir: &TestDir, middle: &[&str], ids: &[u32], flags: &[&str]) -> Run {
    put_ids(dir, ids);
    let flow = steps(&[&["read_file: in.jsonl"], middle, &["map: .id", PRINT]].concat());
    dir.run(&flow, &[&STATE, flags].concat())
}

#[track_caller]
fn passed(dir: &TestDir, middle: &[&str], ids: &[u32]) -> Vec<Value> {
    json_lines(&run(dir, middle, ids, &[]).ok())
}

#[track_caller]
fn list(dir: &TestDir, flags: &[&str]) -> Vec<Value> {
    serde_json::from_str(&dir.on_state(&[&["state", "list", "--json"], flags].concat()).ok()).unwrap()
}

fn forget(dir: &TestDir, arguments: &[&str]) -> Run {
    dir.on_state(&[&["state", "forget"], arguments].concat())
}

/// Runs a flow of the released fixture, with one change, on an old key and a new one.
fn run_released(store: Store, flow: &str, from: &str, to: &str) -> Run {
    let dir = restore("format-2/flows", store);
    let text = dir.read(flow);
    assert!(text.contains(from), "{text}");
    dir.put(flow, text.replace(from, to)).put("keys.jsonl", "{\"id\": 1}\n{\"id\": 3}\n");
    dir.on_state(&["run", flow])
}

fn a_named_dedupe_keeps_its_keys_when_within_changes(store: Store) {
    let dir = TestDir::with_store(store);
    assert_eq!(passed(&dir, &["name: unique\ndedupe: {key: .id, within: 1d}"], &[1]), [1]);
    assert_eq!(passed(&dir, &["name: unique\ndedupe: {key: .id, within: 2d}"], &[1, 2]), [2]);
    assert_eq!(passed(&dir, &["name: unique\ndedupe: .id"], &[1, 2, 3]), [3]);
    assert_eq!(passed(&dir, &["name: unique\ndedupe: {key: .id, within: 1d}"], &[1, 2, 3, 4]), [4]);
}

fn a_named_dedupe_keeps_its_keys_when_it_moves(store: Store) {
    let dir = TestDir::with_store(store);
    assert_eq!(passed(&dir, &[UNIQUE], &[1]), [1]);
    assert_eq!(passed(&dir, &["filter: .id > 0", UNIQUE], &[1, 2]), [2]);
    // The step that is now in its place has keys of its own.
    assert_eq!(passed(&dir, &["name: first\ndedupe: {key: .id}", UNIQUE], &[1, 2, 3]), [3]);
}

fn a_named_dedupe_keeps_released_keys_when_it_changes(store: Store) {
    let changes = [
        ("dedupe-named-within.yaml", "36500d", "36000d"),
        ("dedupe-named-within.yaml", ", within: 36500d", ""),
        ("dedupe-named.yaml", "key: .id", "key: .id, within: 36500d"),
        ("dedupe-named.yaml", "  - {name", "  - map: .\n  - {name"),
    ];
    for (flow, from, to) in changes {
        assert_eq!(run_released(store, flow, from, to).ok(), "{\"id\":3}\n", "{flow}: {from} to {to}");
    }
}

fn an_unnamed_dedupe_keeps_its_keys_when_only_within_changes(store: Store) {
    let dir = TestDir::with_store(store);
    assert_eq!(passed(&dir, &["dedupe: {key: .id, within: 1d}"], &[1]), [1]);
    assert_eq!(passed(&dir, &["dedupe: {key: .id, within: 2d}"], &[1, 2]), [2]);
    assert_eq!(run_released(store, "dedupe-unnamed-within.yaml", "36500d", "36000d").ok(), "{\"id\":3}\n");
}

fn a_named_step_with_another_key_is_refused_until_it_is_forgotten(store: Store) {
    let dir = TestDir::with_store(store);
    let changed = "name: unique\ndedupe: {key: .other}";
    passed(&dir, &[UNIQUE], &[1]);
    run(&dir, &[changed], &[1, 2], &[]).fails(2, &["unique", "key", "flyball state forget"]);
    // The refusal has dropped nothing.
    assert_eq!(passed(&dir, &[UNIQUE], &[1, 2]), [2]);

    forget(&dir, &["unique"]).ok();
    assert_eq!(passed(&dir, &[changed], &[1, 2, 3]), [1]);
}

fn a_released_named_step_with_another_key_is_refused(store: Store) {
    run_released(store, "dedupe-named.yaml", "key: .id", "key: .")
        .fails(2, &["unique", "key", "flyball state forget"]);
}

/// Starts a flow with no end, and returns once a checkpoint has its two open groups.
fn start_holding(dir: &TestDir) -> Background {
    put_ids(dir, &[1, 2]);
    let watch = "read_file: {path: in.jsonl, watch: true, settle: 10ms}";
    let flow = steps(&[watch, "name: groups\naggregate: {key: .id, size: 5}"]);
    let run = Background::new(dir.start(&format!("flow: holding\n{flow}"), &STATE));
    eventually(|| list(dir, &[]).iter().any(|row| row["step"] == "groups" && row["entries"] == 2));
    run
}

fn list_shows_keys_groups_results_and_cursors(store: Store) {
    let dir = TestDir::with_store(store);
    passed(&dir, &[UNIQUE, SEND], &[1, 2, 3]);
    dir.run(&format!("flow: polling\n{}", steps(&[ROWS])), &STATE).ok();
    drop(start_holding(&dir));

    let rows = list(&dir, &[]);
    let row = |step: &str| {
        rows.iter().find(|row| row["step"] == step).unwrap_or_else(|| panic!("{step}: {rows:?}"))
    };
    assert_eq!(
        *row("unique"),
        json!({"flow": "flow", "id": "default", "step": "unique", "verb": "dedupe", "entries": 3})
    );
    assert_eq!(
        *row("groups"),
        json!({"flow": "holding", "id": "default", "step": "groups", "verb": "aggregate", "entries": 2})
    );
    assert_eq!(
        *row("rows"),
        json!({"flow": "polling", "id": "default", "step": "rows", "verb": "cursor", "entries": 1})
    );
    // The keys of `once` are shared by all ids.
    assert_eq!(row("send")["flow"], "flow");
    assert_eq!(row("send")["entries"], 3);

    let table = dir.on_state(&["state", "list"]).ok();
    for words in [["unique", "dedupe"], ["groups", "aggregate"], ["rows", "polling"], ["send", "3"]] {
        assert!(table.lines().any(|line| words.iter().all(|word| line.contains(word))), "{words:?}: {table}");
    }
}

/// State of the step `unique`, with the key 1, for the flows `a` and `b` and the ids `x` and `y`.
fn four_runs(store: Store) -> TestDir {
    let dir = TestDir::with_store(store);
    put_ids(&dir, &[1]);
    for flow in ["a.yaml", "b.yaml"] {
        dir.put(flow, steps(&["read_file: in.jsonl", UNIQUE]));
        for id in ["x", "y"] {
            dir.on_state(&["run", flow, "--id", id]).ok();
        }
    }
    dir
}

/// The flow and id of each run for which `unique` has keys.
fn runs_with_keys(dir: &TestDir, flags: &[&str]) -> Vec<String> {
    let mut runs = Vec::new();
    for row in list(dir, flags) {
        if row["step"] == "unique" && row["entries"] != 0 {
            runs.push(format!("{} {}", row["flow"].as_str().unwrap(), row["id"].as_str().unwrap()));
        }
    }
    runs.sort();
    runs
}

fn list_can_be_narrowed_to_a_flow_and_an_id(store: Store) {
    let dir = four_runs(store);
    assert_eq!(runs_with_keys(&dir, &[]), ["a x", "a y", "b x", "b y"]);
    assert_eq!(runs_with_keys(&dir, &["--flow", "a"]), ["a x", "a y"]);
    assert_eq!(runs_with_keys(&dir, &["--id", "y"]), ["a y", "b y"]);
    assert_eq!(runs_with_keys(&dir, &["--flow", "b", "--id", "x"]), ["b x"]);
}

fn forget_drops_one_key_or_all_of_a_dedupe(store: Store) {
    let dir = TestDir::with_store(store);
    passed(&dir, &[UNIQUE], &[1, 2, 3]);
    forget(&dir, &["unique", "--key", "2"]).ok();
    assert_eq!(passed(&dir, &[UNIQUE], &[1, 2, 3, 4]), [2, 4]);
    forget(&dir, &["unique"]).ok();
    assert_eq!(passed(&dir, &[UNIQUE], &[1, 2]), [1, 2]);
}

fn forget_drops_one_result_or_all_of_a_once(store: Store) {
    let dir = TestDir::with_store(store);
    passed(&dir, &[SEND], &[1, 2]);
    forget(&dir, &["send", "--key", "2"]).ok();
    passed(&dir, &[SEND], &[1, 2]);
    assert_eq!(dir.lines("sent"), ["1", "2", "2"]);
    forget(&dir, &["send"]).ok();
    passed(&dir, &[SEND], &[1, 2]);
    assert_eq!(dir.lines("sent"), ["1", "2", "2", "1", "2"]);
}

fn forget_drops_a_cursor(store: Store) {
    let dir = TestDir::with_store(store);
    let poll = || dir.run(&steps(&[ROWS, "map: .id", PRINT]), &STATE).ok();
    assert_eq!(poll(), "1\n");
    assert_eq!(poll(), "");
    forget(&dir, &["rows"]).ok();
    assert_eq!(poll(), "1\n");
}

fn forget_leaves_other_flows_and_ids_alone(store: Store) {
    let dir = four_runs(store);
    forget(&dir, &["unique", "--flow", "a", "--id", "y"]).ok();
    assert_eq!(runs_with_keys(&dir, &[]), ["a x", "b x", "b y"]);
}

fn forget_refuses_an_unknown_step_and_suggests_one(store: Store) {
    let dir = TestDir::with_store(store);
    passed(&dir, &[UNIQUE], &[1]);
    let refused = forget(&dir, &["uniqe"]);
    assert!(refused.code != Some(0) && refused.err.contains("did you mean `unique`"), "{refused:?}");
    assert_eq!(passed(&dir, &[UNIQUE], &[1, 2]), [2]);
}

fn forget_refuses_state_that_a_run_has(store: Store) {
    let dir = TestDir::with_store(store);
    // This makes the state, which `list` needs.
    passed(&dir, &[UNIQUE], &[1]);
    let has_groups = || list(&dir, &[]).iter().any(|row| row["step"] == "groups" && row["entries"] == 2);
    let run = start_holding(&dir);
    let refused = forget(&dir, &["groups"]);
    assert!(refused.code != Some(0) && refused.err.contains("run"), "{refused:?}");
    assert!(has_groups());

    drop(run);
    // PostgreSQL takes a moment to see that the killed run has gone.
    eventually(|| forget(&dir, &["groups"]).code == Some(0));
    assert!(!has_groups());
}

#[test]
fn listing_leaves_released_state_in_its_format() {
    let dir = restore("format-2/flows", Store::Sqlite);
    let listed = Run::of(dir.command(&["state", "list", "--state", "state"]).spawn().unwrap()).ok();
    assert!(listed.contains("dedupe"), "{listed}");
    let database = rusqlite::Connection::open(dir.path("state/state.db")).unwrap();
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
}

#[test]
fn forget_refuses_to_drop_how_much_has_been_written() {
    let dir = TestDir::new();
    let flow = steps(&["generate: {every: 10ms}", "name: out\nwrite_file: out.jsonl"]);
    let running = Background::new(dir.start(&flow, &STATE));
    eventually(|| !dir.lines("out.jsonl").is_empty());
    running.stop();
    forget(&dir, &["out"]).fails(2, &["how much it has written", "another `--id`"]);
    assert!(list(&dir, &[]).iter().any(|state| state["step"] == "out"));
}
