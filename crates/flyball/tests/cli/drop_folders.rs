//! `watch` and `done_dir`.

use std::io::Write;

use serde_json::json;

use crate::desk::{Desk, eventually, json_lines, steps};

const KEPT: [&str; 2] = ["--state", "state"];
const WATCH: &str = "read_file: {path: in/, watch: true, done_dir: done, settle: 20ms}";
const WRITE: &str = "write_file: out.jsonl";

#[test]
fn a_file_that_is_half_written_is_read_once_and_whole() {
    let desk = Desk::new();
    desk.put("in/other.csv.part", "n\n0\n");
    let mut file = std::fs::File::create(desk.path("in/slow.csv")).unwrap();
    file.write_all(b"n\n1\n").unwrap();
    let run = desk.serve(&steps(&[WATCH, "map: .n | tonumber", WRITE]), &[]);
    // These show that the folder has been scanned since, more than once.
    for name in ["a.csv", "b.csv"] {
        desk.put(&format!("in/{name}"), "n\n9\n");
        eventually(|| desk.path("done").join(name).exists());
    }
    file.write_all(b"2\n").unwrap();
    drop(file);
    eventually(|| desk.path("done/slow.csv").exists());
    desk.put("in/slow.csv", "n\n3\n");
    eventually(|| desk.path("done/slow-2.csv").exists());
    run.stop().ok();
    assert_eq!(
        (desk.read("out.jsonl").as_str(), desk.list("in")),
        ("9\n9\n1\n2\n3\n", vec!["other.csv.part".into()])
    );
}

#[test]
fn a_file_stays_until_every_row_is_done_also_across_a_kill() {
    let desk = Desk::new();
    desk.put("in/rows.jsonl", "1\n2\n3\n4\n5\n");
    let sink = "run: [sh, -c, 'echo $1 >> tried; [ $1 -lt 3 -o -e up ]', sh, '${ . }']\nretry: {attempts: 10000, delay: 5ms, max_delay: 5ms}";
    let flow = steps(&[WATCH, sink, "map: $meta.line", WRITE]);
    let run = desk.serve(&flow, &KEPT);
    eventually(|| desk.lines("tried").len() > 20);
    drop(run);
    assert_eq!(desk.list("in"), ["rows.jsonl"]);
    let run = desk.put("up", "").serve(&flow, &KEPT);
    eventually(|| desk.path("done/rows.jsonl").exists());
    run.stop().ok();
    assert_eq!(desk.read("out.jsonl"), "1\n2\n3\n4\n5\n");
}

#[test]
fn a_file_stays_while_a_group_holds_its_rows_also_across_a_kill() {
    let (desk, flow) =
        (Desk::new(), steps(&[WATCH, "aggregate: {key: '.[0]', size: 2}", "map: map(.[1])", WRITE]));
    let run =
        desk.put("in/a.jsonl", "[\"open\", 1]\n").put("in/b.jsonl", "[0, 2]\n[0, 3]\n").serve(&flow, &KEPT);
    eventually(|| desk.path("done/b.jsonl").exists());
    drop(run);
    let run = desk.put("in/c.jsonl", "[0, 4]\n[0, 5]\n").serve(&flow, &KEPT);
    eventually(|| desk.lines("out.jsonl").len() == 2);
    assert!(desk.path("in/a.jsonl").exists());
    desk.put("in/d.jsonl", "[\"open\", 6]\n");
    eventually(|| desk.list("in").is_empty());
    run.stop().ok();
    assert_eq!(desk.read("out.jsonl"), "[2,3]\n[4,5]\n[1,6]\n");
}

#[test]
fn a_file_that_cannot_be_read_is_one_dead_letter_and_stays_until_it_is_corrected() {
    let read = "read_file: {path: in/, watch: true, done_dir: done, settle: 20ms, record: n}";
    let (desk, flow) = (Desk::new(), format!("dead_letter: bad.jsonl\n{}", steps(&[read, WRITE])));
    desk.put("in/cut.xml", "<all>\n<n>1</n>\n<n>2").put("in/scan.pdf", "%PDF\n");
    for (count, name) in [(2, "a.jsonl"), (3, "b.jsonl")] {
        let run = desk.serve(&flow, &KEPT);
        eventually(|| desk.lines("bad.jsonl").len() == 2);
        desk.put(&format!("in/{name}"), format!("{count}\n"));
        eventually(|| desk.path("done").join(name).exists());
        run.stop();
    }
    assert_eq!(desk.list("in"), ["cut.xml", "scan.pdf"]);
    let mut letters = json_lines(&desk.read("bad.jsonl"));
    letters.sort_by_key(|letter| letter["message"].to_string());
    let facts = letters.iter().map(|it| json!([it["message"], it["meta"]["line"], it["error"]["type"]]));
    assert_eq!(
        Vec::from_iter(facts),
        [json!(["in/cut.xml", 3, "file"]), json!(["in/scan.pdf", null, "file"])]
    );
    assert!(letters[0]["error"]["detail"].as_str().unwrap().contains("`<n>` is never closed"));

    let run = desk.put("in/cut.xml", "<all><n>4</n></all>\n").serve(&flow, &KEPT);
    eventually(|| desk.path("done/cut.xml").exists());
    run.stop().ok();
    assert_eq!(desk.read("out.jsonl"), "\"1\"\n2\n3\n\"4\"\n");
}

#[test]
fn a_file_that_cannot_be_read_stops_a_flow_that_keeps_no_dead_letters() {
    let desk = Desk::new();
    desk.put("in/a.json", "[1 2]\n")
        .run(&steps(&[WATCH, WRITE]), &KEPT)
        .fails(1, &["in/a.json:1", "`dead_letter`"]);
    assert_eq!(desk.list("in"), ["a.json"]);
}

#[test]
fn without_done_dir_the_state_knows_what_has_been_read() {
    let (desk, flow) =
        (Desk::new(), steps(&["read_file: {path: in/*.jsonl, watch: true, settle: 20ms}", WRITE]));
    for (count, name) in [(1, "in/b.jsonl"), (2, "in/a.jsonl")] {
        let run = desk.put(name, format!("{count}\n")).serve(&flow, &KEPT);
        eventually(|| desk.lines("out.jsonl").len() >= count);
        run.stop().ok();
    }
    assert_eq!(desk.read("out.jsonl"), "1\n2\n");
}

#[test]
fn a_finite_run_moves_its_files_only_if_it_succeeds() {
    let (desk, flow) =
        (Desk::new(), steps(&["read_file: {path: in/*.jsonl, done_dir: done}", "map: . + 1", WRITE]));
    desk.put("in/a.jsonl", "1\n").put("in/b.jsonl", "\"x\"\n").run(&flow, &[]).fails(1, &["in/b.jsonl:1"]);
    assert_eq!(desk.list("in").len(), 2);
    desk.put("in/b.jsonl", "2\n").run(&flow, &[]).ok();
    assert_eq!(desk.list("done"), ["a.jsonl", "b.jsonl"]);
}
