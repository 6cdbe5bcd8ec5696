//! `flyball replay`.

use serde_json::{Value, json};

use crate::test_dir::{Background, MODELS, PRINT, Run, TestDir, eventually, json_lines, steps};

/// Fails the numbers from the parameter `from` on.
const PICKY: &str = "name: picky\nmap: if . >= $params.from then error(\"no\") end";

fn flow(list: &[&str]) -> String {
    format!("params: {{from: 2}}\ndead_letter: bad.jsonl\n{}", steps(list))
}

fn replay(dir: &TestDir, flags: &[&str]) -> Run {
    Run::of(dir.command(&["replay", "flow.yaml", "bad.jsonl"]).args(flags).spawn().unwrap())
}

fn letters(dir: &TestDir, key: &str) -> Vec<Value> {
    json_lines(&dir.read("bad.jsonl")).iter().map(|letter| letter.pointer(key).unwrap().clone()).collect()
}

#[test]
fn letters_enter_at_their_step_and_a_second_replay_repeats_only_what_still_fails() {
    for model in MODELS {
        let dir = TestDir::new();
        let list = [
            "generate: 5",
            "write_file: seen.json",
            PICKY,
            "map: '{n: ., id: $meta.id}'",
            "write_file: out.csv",
        ];
        dir.run(&flow(&list), &[]).fails(1, &["3 messages failed"]);
        let (ids, seen) = (letters(&dir, "/meta/id"), dir.read("seen.json"));
        replay(&dir, &["--set", "from=4", "--threading-model", model])
            .fails(1, &["1 message failed and went to bad.jsonl"]);
        assert_eq!(
            (letters(&dir, "/message"), letters(&dir, "/meta/id")),
            (vec![json!(4)], ids[2..].to_vec())
        );
        for _ in 0..2 {
            replay(&dir, &["--set", "from=5", "--threading-model", model]).ok();
            let rows: Vec<_> =
                (2..).zip(&ids).map(|(n, id)| format!("{n},{}", id.as_str().unwrap())).collect();
            assert_eq!(dir.lines("out.csv")[3..], rows);
        }
        assert_eq!((dir.read("bad.jsonl"), dir.read("seen.json")), (String::new(), seen));
        assert_eq!(dir.list(""), ["bad.jsonl", "flow.yaml", "out.csv", "seen.json"]);
    }
}

#[test]
fn a_record_that_could_not_be_read_stays_until_it_is_corrected() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "{\"n\": 1}\n{n: 2}\n");
    dir.run(&flow(&["read_file: in.jsonl", "map: .n", PRINT]), &[]).fails(1, &["1 message failed"]);
    let mut letter = dir.json("bad.jsonl");
    replay(&dir, &[]).fails(1, &["bad.jsonl:1", "replace the text in `message`"]);
    assert_eq!(dir.json("bad.jsonl"), letter);
    letter["message"] = json!({"n": 2});
    assert_eq!(replay(dir.put("bad.jsonl", letter.to_string()), &[]).ok(), "2\n");
}

#[test]
fn a_failed_join_is_done_again_from_its_split_and_each_part_once() {
    let dir = TestDir::new();
    let list = ["generate: 1", "map: '[1, 2, 3]'", "split: .", PICKY, "join: {}", PRINT];
    dir.run(&flow(&list), &[]).fails(1, &["3 messages failed"]);
    let all = dir.lines("bad.jsonl");
    assert_eq!(replay(&dir, &["--set", "from=9"]).ok(), "[1,2,3]\n");
    assert_eq!(dir.read("bad.jsonl"), "");

    let parts: Vec<_> = all.into_iter().filter(|line| line.contains(r#""step":"picky""#)).collect();
    replay(dir.put("bad.jsonl", parts.join("\n")), &["--set", "from=9"]).fails(1, &["`join`", "2 messages"]);
    assert_eq!(dir.lines("bad.jsonl"), parts);
}

#[test]
fn a_flow_that_is_running_loses_no_letter_to_a_replay() {
    let dir = TestDir::new();
    let gate = "run: [sh, -c, 'touch entered; until [ -e open ]; do sleep 0.01; done']";
    let list =
        ["read_file: {path: 'in/*.jsonl', watch: true, settle: 10ms}", PICKY, gate, "map: .code", PRINT];
    dir.put("in/a.jsonl", "2\n");
    let (running, count) = (dir.serve(&flow(&list), &["--state", "state"]), || dir.lines("bad.jsonl").len());
    eventually(|| count() == 1);

    let mut command =
        dir.command(&["replay", "flow.yaml", "bad.jsonl", "--set", "from=3", "--state", "state"]);
    let replaying = Background::new(command.spawn().unwrap());
    eventually(|| dir.path("entered").exists());
    replay(&dir, &[]).fails(2, &["another replay"]);
    dir.put("in/b.jsonl", "3\n");
    eventually(|| count() == 2);
    dir.put("open", "");
    assert_eq!(replaying.wait().ok(), "0\n");

    dir.put("in/c.jsonl", "4\n");
    eventually(|| count() == 2);
    running.stop().fails(1, &["3 messages failed"]);
    assert_eq!(letters(&dir, "/message"), [json!(3), json!(4)]);
}

#[test]
fn compressed_letters_are_replayed_too() {
    let dir = TestDir::new();
    dir.run(&flow(&["generate: 4", PICKY, PRINT]).replace("bad.jsonl", "bad.jsonl.gz"), &[])
        .fails(1, &["2 messages"]);
    for (from, printed) in [("from=3", "2\n"), ("from=4", "3\n"), ("from=4", "")] {
        let run =
            Run::of(dir.command(&["replay", "flow.yaml", "bad.jsonl.gz", "--set", from]).spawn().unwrap());
        assert_eq!((run.out.as_str(), run.code == Some(0)), (printed, from == "from=4"), "{}", run.err);
    }
}

#[test]
fn a_replay_that_cannot_be_done_changes_nothing() {
    let dir = TestDir::new();
    let text = flow(&["generate: 3", PICKY, "write_file: out.json"]);
    replay(dir.put("flow.yaml", &text), &[]).fails(2, &["bad.jsonl: cannot be replayed"]);
    dir.run(&text, &[]).fails(1, &["1 message"]);
    let (letter, output) = (dir.read("bad.jsonl"), dir.read("out.json"));
    let cases = [
        (format!("{letter}{{\"id\": 1}}\n"), 2, "bad.jsonl:2: this is not a dead letter"),
        (format!("{letter}{{\"mess"), 2, "bad.jsonl:2: not valid JSON"),
        (letter.replace("picky", "pickey"), 2, "did you mean `picky`?"),
        (letter, 1, "a JSON list cannot be added to"),
    ];
    for (content, code, phrase) in cases {
        replay(dir.put("bad.jsonl", &content), &["--set", "from=3"]).fails(code, &[phrase]);
        assert_eq!((dir.read("bad.jsonl"), dir.read("out.json")), (content, output.clone()));
    }
}

#[test]
fn a_flow_that_goes_on_from_its_checkpoint_keeps_what_a_replay_has_written() {
    for (writer, first, rows) in [
        ("write_file: out.csv", "1\n2\n", "n\n1\n2\n0\n"),
        ("write_file: out.csv", "2\n", "n\n2\n0\n"),
        ("write_file: {path: out.csv, append: true}", "1\n2\n", "n\n1\n2\n0\n"),
    ] {
        let dir = TestDir::new();
        let source = "read_file: {path: 'in/*.jsonl', watch: true, settle: 10ms, done_dir: done}";
        let text = flow(&[source, PICKY, "map: '{n: .}'", writer]);
        let take_in = |name: &str, content: &str| {
            let running = dir.put(&format!("in/{name}"), content).serve(&text, &["--state", "state"]);
            eventually(|| dir.path("done").join(name).exists());
            running.stop()
        };
        take_in("a.jsonl", first).fails(1, &["1 message"]);
        replay(&dir, &["--set", "from=3"]).ok();
        take_in("empty.jsonl", "\n").ok();
        take_in("b.jsonl", "0\n").ok();
        assert_eq!(dir.read("out.csv"), rows);
        take_in("c.jsonl", "-1\n").ok();
        assert_eq!(dir.read("out.csv"), format!("{rows}-1\n"));
    }
}

#[test]
fn a_replay_that_is_stopped_leaves_the_letters_and_the_output_as_they_were() {
    let dir = TestDir::new();
    let slow = "run: [sh, -c, 'touch entered; sleep 0.05']";
    dir.run(&flow(&["generate: 2000", PICKY, slow, "write_file: out.jsonl"]), &[])
        .fails(1, &["1998 messages"]);
    let before = (dir.read("bad.jsonl"), dir.read("out.jsonl"));
    std::fs::remove_file(dir.path("entered")).unwrap();
    let mut command = dir.command(&["replay", "flow.yaml", "bad.jsonl", "--set", "from=2000"]);
    let replaying = Background::new(command.spawn().unwrap());
    eventually(|| dir.path("entered").exists());
    replaying.stop().fails(1, &["stopped"]);
    assert!((dir.read("bad.jsonl"), dir.read("out.jsonl")) == before);
}

#[test]
fn a_replay_takes_only_the_letters_of_its_flow_and_id() {
    for file in ["bad.jsonl", "bad.jsonl.gz"] {
        let dir = TestDir::new();
        let flow = |name: &str, number: u32| {
            let list = ["generate: 1", &format!("map: '{number}'"), PICKY, PRINT];
            format!("flow: {name}\n{}", flow(&list).replace("bad.jsonl", file))
        };
        let replay = |name: &str, flags: &[&str]| {
            let mut command = dir.put("flow.yaml", flow(name, 0)).command(&["replay", "flow.yaml", file]);
            Run::of(command.args(flags).spawn().unwrap())
        };
        dir.run(&flow("a", 2), &[]).fails(1, &["1 message"]);
        dir.run(&flow("b", 3), &["--id", "north"]).fails(1, &["1 message"]);
        dir.run(&flow("b", 4), &["--id", "south"]).fails(1, &["1 message"]);

        replay("a", &[]).fails(1, &["1 message"]);
        assert_eq!(replay("a", &["--set", "from=9"]).ok(), "2\n");
        let again = replay("a", &["--set", "from=9"]);
        assert!(again.err.contains("1 of the flow `b` with the id `north`"), "{}", again.err);
        assert_eq!(again.ok(), "");
        replay("b", &["--set", "from=9"]).fails(2, &["`--id`: `north`, `south`"]);
        assert_eq!(replay("b", &["--set", "from=9", "--id", "south"]).ok(), "4\n");
        // The only run that is left needs no id, and keeps a letter that fails again.
        replay("b", &[]).fails(1, &["1 message"]);
        assert_eq!(replay("b", &["--set", "from=9", "--id", "north"]).ok(), "3\n");
    }
}

#[test]
fn a_letter_without_an_owner_is_replayed_by_any_run() {
    let dir = TestDir::new();
    dir.put("flow.yaml", flow(&["generate: 1", PICKY, PRINT]));
    dir.put("bad.jsonl", r#"{"message":7,"meta":{"id":"x"},"step":"picky","error":{"type":"expression"}}"#);
    assert_eq!(replay(&dir, &["--set", "from=9", "--id", "other"]).ok(), "7\n");
    assert_eq!(dir.read("bad.jsonl"), "");
}

#[test]
fn letters_that_come_again_after_a_full_disk_are_written_and_counted_once() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "1\n".repeat(4000));
    let text = flow(&["read_file: in.jsonl", "map: error(\"x\" * 1000)"]);
    let limited = "trap '' XFSZ; ulimit -f 2000; exec \"$0\" run flow.yaml --state state";
    let mut command = std::process::Command::new("sh");
    command.args(["-c", limited, crate::test_dir::FLYBALL]).current_dir(dir.put("flow.yaml", &text).path(""));
    Run::from(command.output().unwrap()).fails(1, &["bad.jsonl: cannot be written"]);
    // Another run's letters have the same ids, and must not be taken for this one's.
    let written = dir.read("bad.jsonl");
    dir.put("bad.jsonl", &written[..written.rfind('\n').map_or(0, |end| end + 1)]);
    dir.run(&text, &["--state", "state", "--id", "other"]).fails(1, &["4000 messages failed"]);
    dir.run(&text, &["--state", "state"]).fails(1, &["4000 messages failed"]);
    assert_eq!(letters(&dir, "/owner/id").iter().filter(|id| *id == "default").count(), 4000);
}

#[test]
fn a_resumed_run_keeps_the_compressed_letters_of_other_runs() {
    for name in ["bad.jsonl.gz", "bad.jsonl.zst"] {
        let dir = TestDir::new();
        let failing = |source| flow(&[source, "map: error(\"no\")"]).replace("bad.jsonl", name);
        let length = || dir.path(name).metadata().map_or(0, |metadata| metadata.len());
        let run_until_it_writes = || {
            let before = length();
            let running =
                Background::new(dir.start(&failing("generate: {every: 10ms}"), &["--state", "state"]));
            eventually(|| length() > before);
            running.stop();
        };
        run_until_it_writes();
        dir.run(&failing("generate: 3"), &["--id", "other"]).fails(1, &["3 messages"]);
        run_until_it_writes();
        let read = format!("read_file: {name}");
        let letters = json_lines(&dir.run(&steps(&[&read, PRINT]), &[]).ok());
        assert_eq!(letters.iter().filter(|letter| letter["owner"]["id"] == "other").count(), 3, "{name}");
    }
}
