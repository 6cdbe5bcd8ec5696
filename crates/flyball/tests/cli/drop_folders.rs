//! `watch` and `done_dir`.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::test_dir::{STATE, TestDir, eventually, json_lines, steps};

const WATCH: &str = "read_file: {path: in/, watch: true, done_dir: done, settle: 20ms}";
const WRITE: &str = "write_file: out.jsonl";

#[test]
fn a_file_that_is_half_written_is_read_once_and_whole() {
    let dir = TestDir::new();
    dir.put("in/other.csv.part", "n\n0\n");
    let mut file = fs::File::create(dir.path("in/slow.csv")).unwrap();
    file.write_all(b"n\n1\n").unwrap();
    let run = dir.serve(&steps(&[WATCH, "map: .n | tonumber", WRITE]), &[]);
    // These show that the folder has been scanned since, more than once.
    for name in ["a.csv", "b.csv"] {
        dir.put(&format!("in/{name}"), "n\n9\n");
        eventually(|| dir.path("done").join(name).exists());
    }
    file.write_all(b"2\n").unwrap();
    drop(file);
    eventually(|| dir.path("done/slow.csv").exists());
    dir.put("in/slow.csv", "n\n3\n");
    eventually(|| dir.path("done/slow-2.csv").exists());
    run.stop().ok();
    assert_eq!(
        (dir.read("out.jsonl").as_str(), dir.list("in")),
        ("9\n9\n1\n2\n3\n", vec!["other.csv.part".into()])
    );
}

#[test]
fn a_file_stays_until_every_row_is_done_also_across_a_kill() {
    let dir = TestDir::new();
    dir.put("in/rows.jsonl", "1\n2\n3\n4\n5\n");
    let sink = "run: [sh, -c, 'echo $1 >> tried; [ $1 -lt 3 -o -e up ]', sh, '${ . }']\nretry: {attempts: 10000, delay: 5ms, max_delay: 5ms}";
    let flow = steps(&[WATCH, sink, "map: $meta.line", WRITE]);
    let run = dir.serve(&flow, &STATE);
    eventually(|| dir.lines("tried").len() > 20);
    drop(run);
    assert_eq!(dir.list("in"), ["rows.jsonl"]);
    let run = dir.put("up", "").serve(&flow, &STATE);
    eventually(|| dir.path("done/rows.jsonl").exists());
    run.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "1\n2\n3\n4\n5\n");
}

#[test]
fn a_file_stays_while_a_group_holds_its_rows_also_across_a_kill() {
    let (dir, flow) =
        (TestDir::new(), steps(&[WATCH, "aggregate: {key: '.[0]', size: 2}", "map: map(.[1])", WRITE]));
    let run =
        dir.put("in/a.jsonl", "[\"open\", 1]\n").put("in/b.jsonl", "[0, 2]\n[0, 3]\n").serve(&flow, &STATE);
    eventually(|| dir.path("done/b.jsonl").exists());
    drop(run);
    let run = dir.put("in/c.jsonl", "[0, 4]\n[0, 5]\n").serve(&flow, &STATE);
    eventually(|| dir.lines("out.jsonl").len() == 2);
    assert!(dir.path("in/a.jsonl").exists());
    dir.put("in/d.jsonl", "[\"open\", 6]\n");
    eventually(|| dir.list("in").is_empty());
    run.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "[2,3]\n[4,5]\n[1,6]\n");
}

#[test]
fn a_file_that_cannot_be_read_is_one_dead_letter_and_stays_until_it_is_corrected() {
    let read = "read_file: {path: in/, watch: true, done_dir: done, settle: 20ms, record: n}";
    let (dir, flow) = (TestDir::new(), format!("dead_letter: bad.jsonl\n{}", steps(&[read, WRITE])));
    dir.put("in/cut.xml", "<all>\n<n>1</n>\n<n>2").put("in/scan.pdf", "%PDF\n");
    for (count, name) in [(2, "a.jsonl"), (3, "b.jsonl")] {
        let run = dir.serve(&flow, &STATE);
        eventually(|| dir.lines("bad.jsonl").len() == 2);
        dir.put(&format!("in/{name}"), format!("{count}\n"));
        eventually(|| dir.path("done").join(name).exists());
        run.stop();
    }
    assert_eq!(dir.list("in"), ["cut.xml", "scan.pdf"]);
    let mut letters = json_lines(&dir.read("bad.jsonl"));
    letters.sort_by_key(|letter| letter["message"].to_string());
    let facts = letters.iter().map(|it| json!([it["message"], it["meta"]["line"], it["error"]["type"]]));
    assert_eq!(
        Vec::from_iter(facts),
        [json!(["in/cut.xml", 3, "file"]), json!(["in/scan.pdf", null, "file"])]
    );
    assert!(letters[0]["error"]["detail"].as_str().unwrap().contains("`<n>` is never closed"));

    let run = dir.put("in/cut.xml", "<all><n>4</n></all>\n").serve(&flow, &STATE);
    eventually(|| dir.path("done/cut.xml").exists());
    run.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "\"1\"\n2\n3\n\"4\"\n");
}

#[test]
fn a_file_that_cannot_be_read_stops_a_flow_that_keeps_no_dead_letters() {
    let dir = TestDir::new();
    dir.put("in/a.json", "[1 2]\n")
        .run(&steps(&[WATCH, WRITE]), &STATE)
        .fails(1, &["in/a.json:1", "`dead_letter`"]);
    assert_eq!(dir.list("in"), ["a.json"]);
}

#[test]
fn without_done_dir_the_state_knows_what_has_been_read() {
    let (dir, flow) =
        (TestDir::new(), steps(&["read_file: {path: in/*.jsonl, watch: true, settle: 20ms}", WRITE]));
    for (count, name) in [(1, "in/b.jsonl"), (2, "in/a.jsonl")] {
        let run = dir.put(name, format!("{count}\n")).serve(&flow, &STATE);
        eventually(|| dir.lines("out.jsonl").len() >= count);
        run.stop().ok();
    }
    assert_eq!(dir.read("out.jsonl"), "1\n2\n");
}

#[test]
fn a_finite_run_moves_its_files_only_if_it_succeeds() {
    let (dir, flow) =
        (TestDir::new(), steps(&["read_file: {path: in/*.jsonl, done_dir: done}", "map: . + 1", WRITE]));
    dir.put("in/a.jsonl", "1\n").put("in/b.jsonl", "\"x\"\n").run(&flow, &[]).fails(1, &["in/b.jsonl:1"]);
    assert_eq!(dir.list("in").len(), 2);
    dir.put("in/b.jsonl", "2\n").run(&flow, &[]).ok();
    assert_eq!(dir.list("done"), ["a.jsonl", "b.jsonl"]);
}

#[test]
fn odd_files_stop_no_others_and_are_not_passed_as_done() {
    let long = format!("{}.csv", "é".repeat(125));
    let names = [&b"K\xf6ln.csv"[..], b"K\xe4ln.csv", b"[a]*?.csv", b"two\nlines.csv", long.as_bytes()];
    for watch in [false, true] {
        let dir = TestDir::new();
        dir.put("in/~$a.csv", "n\n9\n").put("in/empty.csv", "").put("in/sub.csv/deep.csv", "n\n5\n");
        dir.put(&format!("done/{long}"), "");
        symlink("nothing", dir.path("in/dangling.csv")).unwrap();
        symlink("..", dir.path("in/sub.csv/up")).unwrap();
        for (number, name) in names.into_iter().enumerate() {
            fs::write(dir.path("in").join(OsStr::from_bytes(name)), format!("n\n{number}\n")).unwrap();
        }
        let settings = if watch { ", watch: true, settle: 10ms" } else { "" };
        let read = format!("read_file: {{path: 'in/**/*.csv', done_dir: done{settings}}}");
        let run = dir.serve(&steps(&[&read, "map: .n | tonumber", WRITE]), &STATE);
        eventually(|| fs::read_dir(dir.path("done")).unwrap().count() == 7);
        dir.await_log("in/empty.csv: it is empty");
        if watch { run.stop() } else { run.wait() }.ok();

        let mut numbers = dir.lines("out.jsonl");
        numbers.sort();
        assert_eq!(numbers, ["0", "1", "2", "3", "4", "5"]);
        assert_eq!(dir.list("in"), ["dangling.csv", "empty.csv", "sub.csv", "~$a.csv"]);
        assert!(dir.path("done").join(OsStr::from_bytes(names[0])).exists());
    }
}

#[test]
fn a_renamed_file_is_not_read_again_also_across_a_restart() {
    let dir = TestDir::new();
    let flow = steps(&["read_file: {path: in/, watch: true, settle: 20ms}", WRITE]);
    let rename = |from, to| fs::rename(dir.path(from), dir.path(to)).unwrap();
    let run = dir.put("in/a.jsonl", "1\n").serve(&flow, &STATE);
    eventually(|| dir.lines("out.jsonl") == ["1"]);
    rename("in/a.jsonl", "in/a.1.jsonl");
    dir.put("in/a.jsonl", "2\n");
    eventually(|| dir.lines("out.jsonl").contains(&"2".into()));
    run.stop().ok();
    rename("in/a.1.jsonl", "in/a.2.jsonl");
    rename("in/a.jsonl", "in/a.1.jsonl");
    let run = dir.put("in/z.jsonl", "3\n").serve(&flow, &STATE);
    eventually(|| dir.lines("out.jsonl").contains(&"3".into()));
    run.stop().ok();
    assert_eq!(dir.read("out.jsonl"), "1\n2\n3\n");
}

#[test]
fn a_half_read_file_that_was_replaced_holds_up_no_other() {
    let dir = TestDir::new();
    let rows = String::from_iter((0..100_000).map(|number| format!("{number}\n")));
    let flow = steps(&[WATCH, "delay: 1ms", WRITE]);
    let run = dir.put("in/a.jsonl", rows).serve(&flow, &STATE);
    eventually(|| !dir.lines("out.jsonl").is_empty());
    run.stop().ok();
    let run = dir.put("in/a.jsonl", "\"next\"\n").put("in/b.jsonl", "\"other\"\n").serve(&flow, &STATE);
    eventually(|| dir.list("in").is_empty());
    run.stop().ok();
    assert!(dir.read("out.jsonl").ends_with("\"next\"\n\"other\"\n"));
    dir.await_log("in/a.jsonl: it was replaced or removed");
}
