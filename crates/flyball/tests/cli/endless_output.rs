//! The files of flows with no end: what was acknowledged can be read, whatever happens to the run or the file.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::test_dir::{FLYBALL, Run, STATE, TestDir, eventually, json_lines, steps};

const NAMES: [&str; 12] = [
    "a.jsonl",
    "a.csv",
    "a.tsv",
    "a.txt",
    "a.json",
    "a.xml",
    "a.jsonl.gz",
    "a.csv.gz",
    "a.json.gz",
    "a.csv.zst",
    "a.json.zst",
    "a.xml.zst",
];
const WATCH: &str = "read_file: {path: in/, watch: true, done_dir: done, settle: 10ms}";

/// A flow from the folder `in` to each of [`NAMES`], both as one file and as a file that the message chooses.
fn flow(can_go_back: bool) -> String {
    let mut list = vec![WATCH.to_owned(), "map: '{n: ., text: \"a, b\"}'".into()];
    for name in NAMES {
        list.push(format!("write_file: one/{name}"));
        list.push(format!("write_file: 'many/${{ .n * 0 }}{name}'"));
    }
    if !can_go_back {
        // A second source, which cannot.
        list.push("read_file: '-'".into());
        list.push("write_file: /dev/null".into());
    }
    steps(&Vec::from_iter(list.iter().map(String::as_str)))
}

fn send(dir: &TestDir, number: u32) {
    dir.put(&format!("in/{number}.jsonl"), format!("{number}\n"));
    eventually(|| dir.path(&format!("done/{number}.jsonl")).exists());
}

/// The `n` of the records in these files, which have to be valid.
fn numbers(dir: &TestDir, glob: &str) -> Vec<u32> {
    let number = r#"map: 'if type == "string" then fromjson else . end | .n | tonumber'"#;
    let record = if glob.contains(".xml") { ", record: record" } else { "" };
    let flow = steps(&[&format!("read_file: {{path: '{glob}'{record}}}"), number, "write_file: '-'"]);
    dir.put("check.yaml", flow);
    let out = Run::of(dir.command(&["run", "check.yaml"]).spawn().unwrap()).ok();
    out.lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn assert_all_hold(dir: &TestDir, folders: [&str; 2], expected: &[u32]) {
    for name in NAMES {
        let mut found = numbers(dir, &format!("{}/*{name}", folders[0]));
        found.extend(numbers(dir, &format!("{}/*{name}", folders[1])));
        assert_eq!(found, [expected, expected].concat(), "{name}");
    }
}

#[test]
fn every_file_is_whole_after_a_kill_and_the_next_run_goes_on_in_it() {
    for can_go_back in [true, false] {
        let dir = TestDir::new();
        let run = dir.serve(&flow(can_go_back), &STATE);
        send(&dir, 1);
        send(&dir, 2);
        drop(run);
        assert_all_hold(&dir, ["one", "many"], &[1, 2]);
        let run = dir.serve(&flow(can_go_back), &STATE);
        send(&dir, 3);
        run.stop().ok();
        assert_all_hold(&dir, ["one", "many"], &[1, 2, 3]);
        assert_eq!(dir.list("one").len(), NAMES.len());
    }
}

#[test]
fn a_file_that_is_taken_away_is_followed_by_a_new_one() {
    for flags in [&STATE[..], &[]] {
        let dir = TestDir::new();
        let run = dir.serve(&flow(true), flags);
        send(&dir, 1);
        fs::rename(dir.path("one"), dir.path("one.1")).unwrap();
        fs::rename(dir.path("many"), dir.path("many.1")).unwrap();
        send(&dir, 2);
        assert_all_hold(&dir, ["one", "many"], &[2]);
        // As logrotate does with `copytruncate`.
        for name in NAMES {
            fs::write(dir.path(&format!("one/{name}")), "").unwrap();
            fs::remove_file(dir.path(&format!("many/0{name}"))).unwrap();
        }
        send(&dir, 3);
        fs::rename(dir.path("many"), dir.path("many.3")).unwrap();
        run.stop().ok();
        assert_all_hold(&dir, ["one.1", "many.1"], &[1]);
        assert_all_hold(&dir, ["one", "many.3"], &[3]);
    }
}

#[test]
fn a_new_table_keeps_the_layout_of_the_one_that_was_appended_to() {
    let dir = TestDir::new();
    dir.put("out.csv", "b;n\r\nx;0\r\n");
    let run =
        dir.serve(&steps(&[WATCH, "map: '{n: ., b: 7}'", "write_file: {path: out.csv, append: true}"]), &[]);
    send(&dir, 1);
    fs::remove_file(dir.path("out.csv")).unwrap();
    send(&dir, 2);
    run.stop().ok();
    assert_eq!(dir.read("out.csv"), "b;n\r\n7;2\r\n");
}

#[test]
fn a_document_that_was_picked_up_makes_room_for_the_next() {
    let dir = TestDir::new();
    let run = dir.serve(&steps(&[WATCH, "map: '{order: .}'", "write_file: out.xml"]), &STATE);
    send(&dir, 1);
    fs::remove_file(dir.path("out.xml")).unwrap();
    send(&dir, 2);
    run.stop().ok();
    assert_eq!(dir.lines("out.xml")[1..], ["<order>2</order>"]);
}

#[test]
fn a_restart_never_cuts_a_file_that_has_taken_the_place_of_its_own() {
    let dir = TestDir::new();
    let flow = steps(&[WATCH, "write_file: out.jsonl"]);
    let run = dir.serve(&flow, &STATE);
    send(&dir, 1);
    run.stop().ok();
    let run = dir.put("out.jsonl", "77\n88\n").serve(&flow, &STATE);
    send(&dir, 2);
    run.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "77\n88\n2\n");
}

#[test]
fn a_full_disk_leaves_whole_records_only() {
    for name in ["a.csv", "a.jsonl.gz", "a.json", "a.xml.zst"] {
        let dir = TestDir::new();
        let map = "map: '{n: ., text: ([range(200) * (. + 7) * 7919 % 1009] | tostring)}'";
        dir.put("flow.yaml", steps(&["generate: {every: 1ms}", map, &format!("write_file: {name}")]));
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -f 20; exec \"$0\" run flow.yaml", FLYBALL]).current_dir(dir.path(""));
        Run::from(command.output().unwrap()).fails(1, &[name, "cannot be written"]);
        let found = numbers(&dir, name);
        assert_eq!(found, Vec::from_iter(0..found.len() as u32));
        assert_eq!(dir.list(""), [name, "check.yaml", "flow.yaml"]);
    }
}

#[test]
fn what_a_crash_has_left_unfinished_is_repaired_before_it_is_added_to() {
    let dir = TestDir::new();
    let mut stream = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    stream.write_all(b"{\"n\":1}\n{\"n\"").unwrap();
    stream.flush().unwrap();
    dir.put("one/a.jsonl.gz", stream.get_ref());
    dir.put("one/a.jsonl", "{\"n\":1}\n{\"n\"");
    dir.put("one/a.json", "[\n{\"n\":1}");
    dir.put(
        "one/a.xml",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<records>\n<record><n>1</n></record>\n",
    );
    dir.put("one/a.csv", "n,text\n1,\n9,\"a\n");
    let inode = std::os::unix::fs::MetadataExt::ino(&dir.path("one/a.csv").metadata().unwrap());
    dir.put("one/.flyball-undo-a.csv", format!("{inode} 10 5000\n"));

    let run = dir.serve(&flow(false), &STATE);
    send(&dir, 2);
    run.stop().ok();
    for name in ["a.jsonl.gz", "a.jsonl", "a.json", "a.xml", "a.csv"] {
        assert_eq!(numbers(&dir, &format!("one/{name}")), [1, 2], "{name}");
    }
    dir.await_log("the original is");
}

#[test]
fn a_bad_path_fails_its_message_alone() {
    let deep = "folder/".repeat(700);
    let bad = [".", "taken", "a.jsonl/below", "file/below", "loop", &deep];
    let paths = [&["a.jsonl"], &bad[..], &["b.jsonl"]].concat();
    let write = "write_file: {path: '${ . }', format: jsonl}";
    for (read, flags) in
        [("read_file: in/1.jsonl", &[][..]), ("read_file: in/1.jsonl", &STATE), (WATCH, &STATE)]
    {
        let dir = TestDir::new();
        dir.put("taken/x", "").put("file", "");
        std::os::unix::fs::symlink("loop", dir.path("loop")).unwrap();
        dir.put("in/1.jsonl", String::from_iter(paths.iter().map(|path| format!("{path:?}\n"))));
        let run = dir.serve(&format!("dead_letter: dead.jsonl\n{}", steps(&[read, write])), flags);
        if read == WATCH {
            eventually(|| dir.path("done/1.jsonl").exists());
            run.stop();
        } else {
            run.wait();
        }
        let letters = json_lines(&dir.read("dead.jsonl"));
        assert_eq!(Vec::from_iter(letters.iter().map(|letter| letter["message"].as_str().unwrap())), bad);
        assert_eq!([dir.read("a.jsonl"), dir.read("b.jsonl")], ["\"a.jsonl\"\n", "\"b.jsonl\"\n"]);
    }
}

#[test]
fn what_another_run_appends_after_a_clean_stop_is_kept() {
    let dir = TestDir::new();
    let append = "write_file: {path: out.jsonl, append: true}";
    let run_once = |number| {
        let running = dir.serve(&steps(&[WATCH, append]), &STATE);
        send(&dir, number);
        running.stop().ok();
    };
    run_once(1);
    dir.run(&steps(&["generate: 1", append]), &[]).ok();
    run_once(2);
    assert_eq!(dir.read("out.jsonl"), "1\n0\n2\n");
}

#[test]
fn what_others_append_after_a_kill_is_kept() {
    let dir = TestDir::new();
    let append = "write_file: {path: out.jsonl, append: true}";
    let flow = steps(&[WATCH, append]);
    let running = dir.serve(&flow, &STATE);
    send(&dir, 1);
    drop(running);
    dir.run(&steps(&["generate: 1", append]), &[]).ok();

    let running = dir.serve(&flow, &STATE);
    send(&dir, 2);
    drop(running);
    fs::File::options().append(true).open(dir.path("out.jsonl")).unwrap().write_all(b"7\n").unwrap();

    let running = dir.serve(&flow, &STATE);
    send(&dir, 3);
    running.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "1\n0\n2\n7\n3\n");
    assert!(!dir.list("").iter().any(|name| name.starts_with(".flyball-")), "{:?}", dir.list(""));
}
