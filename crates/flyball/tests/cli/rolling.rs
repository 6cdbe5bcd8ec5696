//! `roll` in `write_file`.

use std::fs;

use crate::test_dir::{Background, PRINT, Run, STATE, TestDir, eventually, kill, steps};

const WATCH: &str = "read_file: {path: in/, watch: true, done_dir: done, settle: 10ms}";
/// Beside this source, a flow cannot go back to a checkpoint.
const PIPE: &str = "read_file: /dev/null";

fn finished(dir: &TestDir) -> Vec<String> {
    let names = if dir.path("out").exists() { dir.list("out") } else { Vec::new() };
    names.into_iter().filter(|name| !name.starts_with('.')).collect()
}

/// The `n` of the records in the finished files, which have to be valid.
fn numbers(dir: &TestDir) -> Vec<u64> {
    let record = if finished(dir)[0].contains(".xml") { ", record: record" } else { "" };
    let read = format!("read_file: {{path: 'out/*'{record}}}");
    dir.put("check.yaml", steps(&[&read, "map: .n | tonumber", PRINT]));
    let printed = Run::of(dir.command(&["run", "check.yaml"]).spawn().unwrap()).ok();
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

fn send(dir: &TestDir, n: u64) {
    dir.put(&format!("in/{n}.jsonl"), format!("{{\"n\": {n}, \"text\": \"a\"}}\n"));
    eventually(|| dir.path(&format!("done/{n}.jsonl")).exists());
}

fn with_drop_folder() -> TestDir {
    let dir = TestDir::new();
    fs::create_dir(dir.path("in")).unwrap();
    dir
}

#[test]
fn a_file_is_finished_at_its_size_and_the_last_when_the_flow_is_stopped() {
    let dir = with_drop_folder();
    let run =
        Background::new(dir.start(&steps(&[WATCH, "write_file: {path: out/a.b.csv, roll: {size: 8}}"]), &[]));
    (0..5).for_each(|n| send(&dir, n));
    assert_eq!(finished(&dir), ["a.b-000001.csv", "a.b-000002.csv"]);
    run.stop().ok();
    assert_eq!(dir.read("out/a.b-000002.csv"), "n,text\n2,a\n3,a\n");
    assert_eq!(dir.read("out/a.b-000003.csv"), "n,text\n4,a\n");
}

#[test]
fn a_file_is_finished_in_time_with_no_further_message_and_numbers_go_on_after_a_pick_up() {
    for flags in [&[][..], &STATE] {
        let dir = with_drop_folder();
        let flow = steps(&[WATCH, "write_file: {path: out/a.json.gz, roll: {every: 50ms}}"]);
        for n in 1..=2 {
            let run = Background::new(dir.start(&flow, flags));
            send(&dir, n);
            eventually(|| finished(&dir) == [format!("a-00000{n}.json.gz")]);
            run.stop().ok();
            assert_eq!(numbers(&dir), [n]);
            fs::remove_file(dir.path(&format!("out/a-00000{n}.json.gz"))).unwrap();
        }
    }
}

#[test]
fn what_a_killed_run_has_acknowledged_is_handed_over_by_the_next() {
    for name in ["a.jsonl", "a.csv.gz", "a.json", "a.xml"] {
        for (more, flags) in [(&[][..], &[][..]), (&[], &STATE), (&[PIPE], &STATE)] {
            let dir = with_drop_folder();
            let write = format!("write_file: {{path: out/{name}, roll: {{size: 1GB}}}}");
            let flow = steps(&[&[WATCH, &write], more].concat());
            let first = dir.start(&flow, flags);
            (0..2).for_each(|n| send(&dir, n));
            kill(first);
            assert!(finished(&dir).is_empty());
            let _run = Background::new(dir.start(&flow, flags));
            eventually(|| finished(&dir).len() == 1);
            assert_eq!(numbers(&dir), [0, 1], "{name} with {more:?} and {flags:?}");
        }
    }
}

#[test]
fn each_record_is_in_one_finished_file_however_often_the_flow_is_killed() {
    for (seed, name) in ["a.jsonl", "a.csv", "a.json.gz"].into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let dir = TestDir::new();
        let write = format!("write_file: {{path: out/{name}, roll: {{size: 600, every: 150ms}}}}");
        let flow = steps(&["generate: {every: 2ms}", "map: '{n: .}'", &write]);
        for _ in 0..6 {
            let before = finished(&dir).len();
            let run = dir.start(&flow, &STATE);
            eventually(|| finished(&dir).len() > before);
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..600)));
            kill(run);
        }
        let numbers = numbers(&dir);
        assert_eq!(numbers, Vec::from_iter(0..numbers.len() as u64), "{name}");
    }
}

#[test]
fn a_run_that_is_stopped_with_messages_waiting_hands_over_what_its_checkpoint_has() {
    let dir = TestDir::new();
    let write = "write_file: {path: out/a.csv, roll: {size: 1GB}}";
    let flow = steps(&[
        "generate: {}",
        "delay: 20ms\nconcurrency: 1",
        "map: '{n: .}'",
        write,
        "write_file: seen.jsonl",
    ]);
    let mut handed_over = 0;
    for _ in 0..2 {
        let seen = dir.lines("seen.jsonl").len();
        let run = Background::new(dir.start(&flow, &STATE));
        eventually(|| dir.lines("seen.jsonl").len() > seen + 20);
        run.stop().ok();
        assert!(!dir.list("out").iter().any(|name| name.starts_with(".flyball-open")));
        handed_over = numbers(&dir).len();
    }
    assert_eq!(numbers(&dir), Vec::from_iter(0..handed_over as u64));
}

#[test]
fn records_that_a_change_leaves_behind_after_a_kill_are_reported() {
    let flow = |settings: &str| steps(&[WATCH, &format!("write_file: {{{settings}}}")]);
    let killed = || {
        let dir = with_drop_folder();
        let run = dir.start(&flow("path: out/a.xml, roll: {size: 1GB}"), &STATE);
        send(&dir, 0);
        kill(run);
        dir
    };
    for settings in ["path: out/b.xml, roll: {size: 1GB}", "path: out/a.xml"] {
        let dir = killed();
        let _run = dir.serve(&flow(settings), &STATE);
        dir.await_log(".flyball-open-a-000001.xml has records");
    }
    killed().run(&flow("path: out/a.xml, root: z, roll: {size: 1GB}"), &STATE).fails(1, &["`root`"]);
    let dir = killed();
    fs::remove_dir_all(dir.path("out")).unwrap();
    let _run = dir.serve(&flow("path: out/a.xml, roll: {size: 1GB}"), &STATE);
    dir.await_log("have been removed");
}

#[test]
fn two_runs_cannot_roll_the_same_files() {
    let dir = TestDir::new();
    let flow = steps(&["generate: {every: 1h}", "write_file: {path: out/a.jsonl, roll: {size: 1}}"]);
    let _first = Background::new(dir.start(&flow, &[]));
    eventually(|| finished(&dir).len() == 1);
    dir.run(&flow, &[]).fails(1, &["another run rolls"]);
}

#[test]
fn a_replay_adds_a_file() {
    let dir = with_drop_folder();
    let write = "write_file: {path: out/a.jsonl, roll: {size: 1}}";
    let flow = |map: &str| format!("dead_letter: bad.jsonl\n{}", steps(&[WATCH, map, write]));
    let run = Background::new(dir.start(&flow("map: if .n == 1 then error end"), &[]));
    (0..2).for_each(|n| send(&dir, n));
    run.stop();
    dir.put("flow.yaml", flow("map: ."));
    Run::of(dir.command(&["replay", "flow.yaml", "bad.jsonl"]).spawn().unwrap()).ok();
    assert!(
        matches!(&dir.list("out")[..], [_counter, first, added] if first == "a-000001.jsonl" && added.starts_with("a-replay-2"))
    );
    assert_eq!(numbers(&dir), [0, 1]);
}

#[test]
fn settings_that_cannot_roll_are_refused() {
    for (source, settings, phrase) in [
        ("generate: 3", "path: a.csv, roll: {size: 1MB}", "flows with no end"),
        (WATCH, "path: a.csv, roll: {}", "a `size`"),
        (WATCH, "path: a.csv, roll: {every: 0s}", "above 0"),
        (WATCH, "path: a.csv, append: true, roll: {size: 1MB}", "`append`"),
        (WATCH, "path: '-', roll: {size: 1MB}", "path of a file"),
        (WATCH, "path: '${ .a }.csv', roll: {size: 1MB}", "same for all"),
    ] {
        let flow = steps(&[source, &format!("write_file: {{{settings}}}")]);
        TestDir::new().run(&flow, &[]).fails(2, &["flow.yaml:3:", phrase]);
    }
}
