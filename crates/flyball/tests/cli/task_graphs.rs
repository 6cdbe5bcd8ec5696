//! What a `task_graph` saves, and `flyball timeline`. Its scheduling is tested in its own crate.

use serde_json::{Value, json};

use crate::test_dir::{TestDir, eventually, kill, steps};

const STATE: [&str; 2] = ["--state", "state"];
/// A task says that it has started, and fails or hangs if there is a file that tells it to.
const TASK: &str = "echo $1 >> started; while [ -e $1.hangs ]; do sleep 0.02; done; [ ! -e $1.fails ]";
const CHAIN: &str = r#"[{"id": "a"}, {"id": "b", "needs": ["a"]}, {"id": "c", "needs": ["b"]}, {"id": "d"}]"#;

fn flow(source: &str, tasks: &str) -> String {
    let graph = format!(
        "name: all\ntask_graph: {{tasks: '{tasks}', max_parallel: 1, steps: [run: [sh, task.sh, '${{ .id }}']]}}"
    );
    steps(&[source, &graph, "write_file: out.jsonl"])
}

fn dir() -> TestDir {
    let dir = TestDir::new();
    dir.put("task.sh", TASK);
    dir
}

/// In alphabetical order, since measured times decide between tasks that are both ready.
fn take_started(dir: &TestDir) -> String {
    let mut started = dir.lines("started");
    dir.put("started", "");
    started.sort();
    started.concat()
}

fn remove(dir: &TestDir, name: &str) {
    std::fs::remove_file(dir.path(name)).unwrap();
}

fn timeline(dir: &TestDir, flags: &[&str]) -> Value {
    serde_json::from_str(&dir.on_state(&[&["timeline", "--json"], flags].concat()).ok()).unwrap()
}

#[test]
fn after_a_kill_only_what_is_left_runs_and_after_a_success_everything() {
    let dir = dir();
    let flow = flow("generate: 1", CHAIN);
    let child = dir.put("b.hangs", "").start(&flow, &STATE);
    eventually(|| dir.lines("started") == ["a", "b"]);
    kill(child);
    remove(&dir, "b.hangs");
    assert_eq!(take_started(&dir), "ab");
    assert_eq!(timeline(&dir, &[])["tasks"][1]["status"], "unfinished");

    dir.run(&flow, &STATE).ok();
    assert_eq!(take_started(&dir), "bcd");
    assert!(dir.json("out.jsonl").as_array().unwrap().iter().all(|task| task["result"]["code"] == 0));
    assert_eq!(timeline(&dir, &[])["tasks"][0]["earlier"], true);
    dir.run(&flow, &STATE).ok();
    assert_eq!(take_started(&dir), "abcd");
}

#[test]
fn progress_belongs_to_one_id_and_one_message_and_a_replay_goes_on_with_it() {
    let dir = dir();
    let flow = format!("dead_letter: dead.jsonl\n{}", flow("generate: 2", CHAIN));
    dir.put("b.fails", "").run(&flow, &STATE).fails(1, &[]);
    assert_eq!(take_started(&dir), "aabbdd");
    remove(&dir, "b.fails");
    dir.on_state(&["replay", "flow.yaml", "dead.jsonl"]).ok();
    assert_eq!(take_started(&dir), "bbcc");

    let flow = self::flow("generate: 1", CHAIN);
    dir.put("c.fails", "").run(&flow, &STATE).fails(1, &["the first to fail was `c`"]);
    take_started(&dir);
    dir.run(&flow, &["--state", "state", "--id", "other"]).fails(1, &[]);
    assert_eq!(take_started(&dir), "abcd");
}

#[test]
fn a_task_that_is_forgotten_or_has_changed_runs_again_with_what_depends_on_it() {
    let dir = dir();
    dir.put("d.fails", "").run(&flow("generate: 1", CHAIN), &STATE).fails(1, &[]);
    take_started(&dir);
    let changed = flow("generate: 1", &CHAIN.replace(r#""id": "b""#, r#""id": "b", "x": 1"#));
    remove(&dir, "d.fails");
    dir.run(&changed, &STATE).ok();
    assert_eq!(take_started(&dir), "bcd");

    dir.on_state(&["state", "forget", "all", "--key", "\"x\""]).fails(2, &["nothing saved for the key"]);
    dir.on_state(&["state", "forget", "all", "--key", "\"b\""]).ok();
    dir.run(&changed, &STATE).ok();
    assert_eq!(take_started(&dir), "bc");
}

#[test]
fn a_timeline_follows_from_the_times_that_tasks_have_taken() {
    let dir = TestDir::new();
    dir.put("tasks.json", json!({"tasks": [{"id": "<a>", "lock": "x"}, {"id": 2, "lock": "x"}, {"id": "c", "needs": ["<a>", 2]}, {"id": "d", "needs": ["c"]}]}).to_string());
    let graph = "task_graph: {max_parallel: 3, steps: [{delay: 50ms, synchronized: '${ .lock }'}]}";
    dir.run(&steps(&["read_file: tasks.json", graph]), &STATE).ok();

    let timeline = timeline(&dir, &["--max-parallel", "1", "--plot", "plot.svg"]);
    let seconds = |task: usize| timeline["tasks"][task]["seconds"].as_f64().unwrap();
    let is_about = |key: &str, expected: f64| (timeline[key].as_f64().unwrap() - expected).abs() < 1e-4;
    let first = if seconds(0) >= seconds(1) { json!("<a>") } else { json!(2) };
    assert_eq!(timeline["critical_path"], json!([first, "c", "d"]));
    assert!(is_about("predicted_seconds", (0..4).map(seconds).sum()), "{timeline}");
    assert!(
        is_about("seconds_lost_to_locks", seconds(0).min(seconds(1)))
            && is_about("seconds_lost_to_limit", 0.0),
        "{timeline}"
    );
    assert!(dir.read("plot.svg").contains("&lt;a&gt;") && !dir.read("plot.svg").contains("<a>"));
    dir.on_state(&["timeline", "--flow", "flows"]).fails(2, &["did you mean `flow`"]);
}
