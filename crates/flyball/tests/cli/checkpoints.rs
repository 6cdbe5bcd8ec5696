//! Flows with `--state` that are killed and run again.

use std::time::{Duration, Instant};

use crate::test_dir::{Run, STATE, TestDir, eventually, kill, steps};

/// Orders with repeats, and every so often one that is broken.
fn orders(count: u32) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |n| match n % 997 {
        500 => "{broken\n".into(),
        _ => format!("{{\"id\":{},\"shop\":{}}}\n", random.u32(..count), random.u8(..20)),
    };
    (0..count).map(line).collect()
}

fn every_kind_of_output(pace: &str) -> String {
    let flow = steps(&[
        "read_file: in/*.jsonl",
        pace,
        "name: unique\ndedupe: .id",
        "aggregate: {key: .shop, size: 7}",
        "map: '{shop: .[0].shop, ids: map(.id)}'",
        "write_file: out/groups.jsonl",
        "write_file: out/groups.csv",
        "write_file: out/groups.json",
        "write_file: {path: out/added.csv, append: true}",
        "write_file: out/shop-${ .shop % 3 }.jsonl.gz",
    ]);
    format!("dead_letter: bad.jsonl\n{flow}")
}

fn prepared(count: u32) -> TestDir {
    let (dir, text) = (TestDir::new(), orders(count));
    let half = text[..text.len() / 2].rfind('\n').unwrap() + 1;
    dir.put("in/a.jsonl", &text[..half])
        .put("in/b.jsonl", &text[half..])
        .put("out/added.csv", "ids;shop\nearlier;0\n");
    dir
}

/// The names and text of all output, and the lines that the dead letters are about.
fn results(dir: &TestDir) -> (Vec<(String, String)>, Vec<String>) {
    let text = |name: &String| {
        let bytes = std::fs::read(dir.path("out").join(name)).unwrap();
        if name.ends_with(".gz") {
            std::io::read_to_string(flate2::read::MultiGzDecoder::new(&*bytes)).unwrap()
        } else {
            String::from_utf8(bytes).unwrap()
        }
    };
    let letters = crate::test_dir::json_lines(&dir.read("bad.jsonl"));
    let places =
        letters.iter().map(|letter| format!("{}:{}", letter["meta"]["file"], letter["meta"]["line"]));
    (dir.list("out").into_iter().map(|name| (name.clone(), text(&name))).collect(), places.collect())
}

/// `FLYBALL_KILLS=1000` makes it the long one.
#[test]
fn output_is_that_of_an_undisturbed_run_however_often_it_is_killed() {
    let wanted: u32 = std::env::var("FLYBALL_KILLS").map_or(12, |kills| kills.parse().unwrap());
    // Without dead letters a finished run knows that it is, so it may also be killed after its last commit.
    let flow = every_kind_of_output("map: .").replace("dead_letter: bad.jsonl\n", "")
        + "  - {input: read_file-1.error, map: '{meta: (.meta | {file, line})}'}\n  - write_file: bad.jsonl\n";
    let (calm, began) = (prepared(60_000), Instant::now());
    calm.run(&flow, &[]).ok();
    let (longest, expected, mut random, mut kills) =
        (began.elapsed().max(Duration::from_millis(400)), results(&calm), fastrand::Rng::with_seed(7), 0);
    while kills < wanted {
        let dir = prepared(60_000);
        loop {
            let (mut child, deadline) =
                (dir.start(&flow, &STATE), Instant::now() + longest.mul_f64(random.f64()));
            while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            child.kill().unwrap();
            match Run::of(child) {
                Run { code: None, .. } => kills += 1,
                finished => break drop(finished.ok()),
            }
        }
        assert!(results(&dir) == expected, "after {kills} kills");
    }
}

#[test]
fn it_may_die_just_before_or_after_any_commit() {
    let (flow, calm) = (every_kind_of_output("throttle: 4000/s"), prepared(2000));
    calm.run(&flow, &[]).fails(1, &["2 messages failed"]);
    for point in 1.. {
        let dir = prepared(2000);
        let first = Run::of(
            dir.put("flow.yaml", &flow)
                .command(&["run", "flow.yaml"])
                .args(STATE)
                .env("FLYBALL_CRASH_AT", point.to_string())
                .spawn()
                .unwrap(),
        );
        // A run that has ended with dead letters is done again, so one that died after its last commit is left.
        if dir.path("out/groups.csv").exists() {
            assert!(results(&dir) == results(&calm), "at point {point}");
            return assert!(point > 8 && first.code != Some(0));
        }
        dir.run(&flow, &STATE).fails(1, &["2 messages failed"]);
        assert!(results(&dir) == results(&calm), "at point {point}");
    }
}

const SLOW: &str =
    "run: [sh, -c, 'echo $1 >> ran; [ $1 -lt 60 ] || until [ -e go ]; do sleep 0.01; done', sh, '${ . }']";

/// Leaves a checkpoint in the middle of `in.jsonl`.
fn interrupted() -> (TestDir, String) {
    let (dir, flow) = (
        TestDir::new(),
        steps(&["read_file: in.jsonl", "throttle: 30/s", SLOW, "map: $meta.index", "write_file: out.jsonl"]),
    );
    dir.put("in.jsonl", (0..70).map(|n| format!("{n}\n")).collect::<String>());
    let child = dir.start(&flow, &STATE);
    eventually(|| dir.lines("ran").len() > 60);
    kill(child);
    dir.put("go", "");
    (dir, flow)
}

#[test]
fn a_rerun_skips_what_is_done() {
    let (dir, flow) = interrupted();
    assert!(!dir.path("out.jsonl").exists());
    dir.put("ran", "").run(&flow.replace("30/s", "30/s\n    timeout: 1m"), &STATE).ok();
    assert_eq!(dir.read("out.jsonl"), dir.read("in.jsonl"));
    assert!(
        !dir.lines("ran").contains(&"0".into()) && dir.list("").iter().all(|name| !name.ends_with(".part"))
    );
}

#[test]
fn a_changed_input_or_flow_is_reported_and_another_id_starts_afresh() {
    let (dir, flow) = interrupted();
    dir.run(&flow.replace("$meta.index", "1"), &STATE)
        .fails(2, &["the flow or one of its parameters has changed", "--id"]);
    dir.put("in.jsonl", "0\n1\n")
        .run(&flow, &STATE)
        .fails(2, &["the input in.jsonl has changed since the checkpoint"]);
    dir.run(&flow, &["--state", "state", "--id", "second"]).ok();
    assert_eq!(dir.read("out.jsonl"), "0\n1\n");
}

#[test]
fn missing_unfinished_output_is_reported() {
    let (dir, flow) = interrupted();
    std::fs::remove_file(dir.path(dir.list("").iter().find(|name| name.ends_with(".part")).unwrap()))
        .unwrap();
    dir.run(&flow, &STATE).fails(1, &["out.jsonl", "removed or cut since the checkpoint"]);
}

#[test]
fn a_run_that_failed_by_itself_starts_afresh_once_its_input_is_mended() {
    let (dir, flow) = (
        TestDir::new(),
        steps(&[
            "read_file: in.jsonl",
            "throttle: 100/s",
            "dedupe: .",
            "map: . + 1",
            "write_file: out.jsonl",
        ]),
    );
    let numbers: String = (0..40).map(|n| format!("{n}\n")).collect();
    dir.put("in.jsonl", format!("{numbers}\"x\"\n")).run(&flow, &STATE).fails(1, &["in.jsonl:41"]);
    dir.put("in.jsonl", &numbers).run(&flow, &STATE).ok();
    assert_eq!(dir.lines("out.jsonl").len(), 40);
}

#[test]
fn dedupe_keys_outlast_a_run_and_a_finished_run_is_not_done_twice() {
    let (dir, flow) = (
        TestDir::new(),
        steps(&["read_file: in.jsonl", "dedupe: .", "write_file: {path: out.jsonl, append: true}"]),
    );
    dir.put("in.jsonl", "1\n2\n").run(&flow, &STATE).ok();
    dir.run(&flow, &STATE).fails(0, &["done already"]);
    dir.put("in.jsonl", "2\n3\n1\n").run(&flow, &STATE).ok();
    assert_eq!(dir.read("out.jsonl"), "1\n2\n3\n");
}

#[test]
fn messages_that_wait_for_each_other_are_all_let_in() {
    let meet = "run: [sh, -c, 'echo >> here; until [ $(wc -l < here) = 30 ]; do sleep 0.01; done']\nconcurrency: 30\ntimeout: 60s";
    TestDir::new().run(&steps(&["generate: 30", meet]), &STATE).ok();
}

#[test]
fn a_damaged_state_file_or_a_full_disk_stops_the_run_and_moves_no_input() {
    let (dir, flow) =
        (TestDir::new(), steps(&["read_file: {path: in/*.jsonl, done_dir: done}", "write_file: out.jsonl"]));
    dir.put("in/a.jsonl", orders(400).repeat(300))
        .put("bad/state.db", "not a database, though long enough to be taken for one");
    dir.run(&flow, &["--state", "bad"]).fails(2, &["bad/state.db", "not a database"]);
    let limited = "trap '' XFSZ; ulimit -f 1500; exec \"$0\" run flow.yaml --state disk";
    Run::from(
        std::process::Command::new("sh")
            .args(["-c", limited, crate::test_dir::FLYBALL])
            .current_dir(dir.path(""))
            .output()
            .unwrap(),
    )
    .fails(1, &["out.jsonl: cannot be written"]);
    assert_eq!(dir.list("in"), ["a.jsonl"]);
    dir.run(&flow, &["--state", "disk"]).ok();
    assert!(dir.read("out.jsonl") == dir.read("done/a.jsonl") && dir.list("in").is_empty());
}
