//! Flows with `--state` that are killed and run again.

use std::time::{Duration, Instant};

use crate::desk::{Desk, Run, eventually, kill, steps};

const KEPT: [&str; 2] = ["--state", "state"];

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

fn prepared(count: u32) -> Desk {
    let (desk, text) = (Desk::new(), orders(count));
    let half = text[..text.len() / 2].rfind('\n').unwrap() + 1;
    desk.put("in/a.jsonl", &text[..half])
        .put("in/b.jsonl", &text[half..])
        .put("out/added.csv", "ids;shop\nearlier;0\n");
    desk
}

/// The names and text of all output, and the lines that the dead letters are about.
fn results(desk: &Desk) -> (Vec<(String, String)>, Vec<String>) {
    let text = |name: &String| {
        let bytes = std::fs::read(desk.path("out").join(name)).unwrap();
        if name.ends_with(".gz") {
            std::io::read_to_string(flate2::read::MultiGzDecoder::new(&*bytes)).unwrap()
        } else {
            String::from_utf8(bytes).unwrap()
        }
    };
    let letters = crate::desk::json_lines(&desk.read("bad.jsonl"));
    let places =
        letters.iter().map(|letter| format!("{}:{}", letter["meta"]["file"], letter["meta"]["line"]));
    (desk.list("out").into_iter().map(|name| (name.clone(), text(&name))).collect(), places.collect())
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
        let desk = prepared(60_000);
        loop {
            let (mut child, deadline) =
                (desk.start(&flow, &KEPT), Instant::now() + longest.mul_f64(random.f64()));
            while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            child.kill().unwrap();
            match Run::of(child) {
                Run { code: None, .. } => kills += 1,
                finished => break drop(finished.ok()),
            }
        }
        assert!(results(&desk) == expected, "after {kills} kills");
    }
}

#[test]
fn it_may_die_just_before_or_after_any_commit() {
    let (flow, calm) = (every_kind_of_output("throttle: 4000/s"), prepared(2000));
    calm.run(&flow, &[]).fails(1, &["2 messages failed"]);
    for point in 1.. {
        let desk = prepared(2000);
        let first = Run::of(
            desk.put("flow.yaml", &flow)
                .command(&["run", "flow.yaml"])
                .args(KEPT)
                .env("FLYBALL_CRASH_AT", point.to_string())
                .spawn()
                .unwrap(),
        );
        // A run that has ended with dead letters is done again, so one that died after its last commit is left.
        if desk.path("out/groups.csv").exists() {
            assert!(results(&desk) == results(&calm), "at point {point}");
            return assert!(point > 8 && first.code != Some(0));
        }
        desk.run(&flow, &KEPT).fails(1, &["2 messages failed"]);
        assert!(results(&desk) == results(&calm), "at point {point}");
    }
}

const SLOW: &str =
    "run: [sh, -c, 'echo $1 >> ran; [ $1 -lt 60 ] || until [ -e go ]; do sleep 0.01; done', sh, '${ . }']";

/// Leaves a checkpoint in the middle of `in.jsonl`.
fn interrupted() -> (Desk, String) {
    let (desk, flow) = (
        Desk::new(),
        steps(&["read_file: in.jsonl", "throttle: 30/s", SLOW, "map: $meta.index", "write_file: out.jsonl"]),
    );
    desk.put("in.jsonl", (0..70).map(|n| format!("{n}\n")).collect::<String>());
    let child = desk.start(&flow, &KEPT);
    eventually(|| desk.lines("ran").len() > 60);
    kill(child);
    desk.put("go", "");
    (desk, flow)
}

#[test]
fn a_rerun_skips_what_is_done() {
    let (desk, flow) = interrupted();
    assert!(!desk.path("out.jsonl").exists());
    desk.put("ran", "").run(&flow.replace("30/s", "30/s\n    timeout: 1m"), &KEPT).ok();
    assert_eq!(desk.read("out.jsonl"), desk.read("in.jsonl"));
    assert!(
        !desk.lines("ran").contains(&"0".into()) && desk.list("").iter().all(|name| !name.ends_with(".part"))
    );
}

#[test]
fn a_changed_input_or_flow_is_reported_and_another_id_starts_afresh() {
    let (desk, flow) = interrupted();
    desk.run(&flow.replace("$meta.index", "1"), &KEPT)
        .fails(2, &["the flow or one of its parameters has changed", "--id"]);
    desk.put("in.jsonl", "0\n1\n")
        .run(&flow, &KEPT)
        .fails(2, &["the input in.jsonl has changed since the checkpoint"]);
    desk.run(&flow, &["--state", "state", "--id", "second"]).ok();
    assert_eq!(desk.read("out.jsonl"), "0\n1\n");
}

#[test]
fn missing_unfinished_output_is_reported() {
    let (desk, flow) = interrupted();
    std::fs::remove_file(desk.path(desk.list("").iter().find(|name| name.ends_with(".part")).unwrap()))
        .unwrap();
    desk.run(&flow, &KEPT).fails(1, &["out.jsonl", "removed or cut since the checkpoint"]);
}

#[test]
fn a_run_that_failed_by_itself_starts_afresh_once_its_input_is_mended() {
    let (desk, flow) = (
        Desk::new(),
        steps(&[
            "read_file: in.jsonl",
            "throttle: 100/s",
            "dedupe: .",
            "map: . + 1",
            "write_file: out.jsonl",
        ]),
    );
    let numbers: String = (0..40).map(|n| format!("{n}\n")).collect();
    desk.put("in.jsonl", format!("{numbers}\"x\"\n")).run(&flow, &KEPT).fails(1, &["in.jsonl:41"]);
    desk.put("in.jsonl", &numbers).run(&flow, &KEPT).ok();
    assert_eq!(desk.lines("out.jsonl").len(), 40);
}

#[test]
fn dedupe_keys_outlast_a_run_and_a_finished_run_is_not_done_twice() {
    let (desk, flow) = (
        Desk::new(),
        steps(&["read_file: in.jsonl", "dedupe: .", "write_file: {path: out.jsonl, append: true}"]),
    );
    desk.put("in.jsonl", "1\n2\n").run(&flow, &KEPT).ok();
    desk.run(&flow, &KEPT).fails(0, &["done already"]);
    desk.put("in.jsonl", "2\n3\n1\n").run(&flow, &KEPT).ok();
    assert_eq!(desk.read("out.jsonl"), "1\n2\n3\n");
}

#[test]
fn messages_that_wait_for_each_other_are_all_let_in() {
    let meet = "run: [sh, -c, 'echo >> here; until [ $(wc -l < here) = 30 ]; do sleep 0.01; done']\nconcurrency: 30\ntimeout: 60s";
    Desk::new().run(&steps(&["generate: 30", meet]), &KEPT).ok();
}

#[test]
fn a_damaged_state_file_or_a_full_disk_stops_the_run_and_moves_no_input() {
    let (desk, flow) =
        (Desk::new(), steps(&["read_file: {path: in/*.jsonl, done_dir: done}", "write_file: out.jsonl"]));
    desk.put("in/a.jsonl", orders(400).repeat(300))
        .put("bad/state.db", "not a database, though long enough to be taken for one");
    desk.run(&flow, &["--state", "bad"]).fails(2, &["bad/state.db", "not a database"]);
    let limited = "trap '' XFSZ; ulimit -f 1500; exec \"$0\" run flow.yaml --state disk";
    Run::from(
        std::process::Command::new("sh")
            .args(["-c", limited, crate::desk::FLYBALL])
            .current_dir(desk.path(""))
            .output()
            .unwrap(),
    )
    .fails(1, &["out.jsonl: cannot be written"]);
    assert_eq!(desk.list("in"), ["a.jsonl"]);
    desk.run(&flow, &["--state", "disk"]).ok();
    assert!(desk.read("out.jsonl") == desk.read("done/a.jsonl") && desk.list("in").is_empty());
}
