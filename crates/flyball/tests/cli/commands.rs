//! `run`, and what becomes of its processes.

use serde_json::json;

use crate::pipes::terminate;
use crate::test_dir::{PRINT, Run, TestDir, eventually, json_lines, kill, steps};

fn ids(dir: &TestDir) -> Vec<String> {
    std::fs::read_to_string(dir.path("ids")).unwrap_or_default().lines().map(String::from).collect()
}

fn has_ended(id: &String) -> bool {
    !std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn arguments_input_and_environment_reach_the_program_as_they_are() {
    let dir = TestDir::new();
    dir.put("sub/here", "found").put("in.jsonl", r#"{"text": "a b; $(touch hit) *", "n": 1.10}"#);
    let run = r#"run:
  command: [sh, -c, 'printf "%s|" "$@" "$MODE"; cat here -; echo warned >&2', sh, '${ .text }', 007, 'n=${ .n }']
  stdin: {n: '${ .n }'}
  env: {MODE: no}
  dir: sub
  into: result"#;
    let printed = dir.run(&steps(&["read_file: in.jsonl", run, "map: .result", PRINT]), &[]).ok();
    let stdout = "a b; $(touch hit) *|007|n=1.10|no|found{\"n\":1.10}\n";
    assert_eq!(json_lines(&printed), [json!({"code": 0, "stdout": stdout, "stderr": "warned\n"})]);
    assert_eq!(dir.list("sub"), ["here"]);
}

#[test]
fn a_failing_program_can_be_retried_and_a_missing_one_fails_at_once() {
    let dir = TestDir::new();
    let run = |command: &str| {
        let step = format!("run: {command}\nretry: {{attempts: 3, delay: 1ms}}");
        dir.run(&("dead_letter: /dev/stderr\n".to_string() + &steps(&["generate: 1", &step])), &[])
    };
    run("[sh, -c, 'echo . >> tries; echo no luck >&2; exit 3']")
        .fails(1, &["\"status\":3", "exited with code 3: no luck (after 3 attempts)"]);
    assert_eq!(dir.read("tries").lines().count(), 3);
    let missing = run("ls -l");
    missing.fails(1, &["\"status\":127", "write `command` as a list"]);
    assert!(!missing.err.contains("attempts"));
}

#[test]
fn a_program_may_write_much_before_it_reads_and_endless_output_is_cut_off() {
    let dir = TestDir::new();
    let chatty = "run:\n  command: [sh, -c, 'head -c 5000000 /dev/zero; head -c 5000000 /dev/zero >&2; wc -c']\n  stdin: ${ . }";
    let flow = steps(&[
        "generate: 1",
        "map: '\"x\" * 5000000'",
        chatty,
        "map: '[(.stdout[5000000:] | trim), (.stderr | length)]'",
        PRINT,
    ]);
    assert_eq!(dir.run(&flow, &[]).ok(), "[\"5000000\",5000000]\n");
    dir.run(&steps(&["generate: 1", "run: [yes]"]), &[]).fails(1, &["limits.response"]);
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let dir = TestDir::new();
    let step =
        "run: [sh, -c, 'echo $$ >> ids; sh -c \"echo \\$$ >> ids; exec sleep 900\" | cat']\ntimeout: 1s";
    dir.run(&steps(&["generate: 1", step]), &[]).fails(1, &["no result within 1s"]);
    assert!(!ids(&dir).is_empty());
    eventually(|| ids(&dir).iter().all(has_ended));
}

#[test]
fn a_killed_run_takes_its_programs_and_their_children_with_it() {
    let dir = TestDir::new();
    // `timeout` puts its child into another process group.
    dir.put("child.sh", "echo $$ >> ids; exec sleep 900");
    let step = "run: [sh, -c, 'echo $$ >> ids; sh child.sh & timeout 900 sh child.sh; echo went on > log']";
    let child = dir.start(&steps(&["generate: 2", &format!("{step}\nconcurrency: 2")]), &[]);
    eventually(|| ids(&dir).len() == 6);
    kill(child);
    eventually(|| ids(&dir).iter().all(has_ended));
    assert!(!dir.path("log").exists());
}

#[test]
fn commands_go_one_at_a_time_unless_a_level_or_a_pool_says_otherwise() {
    let dir = TestDir::new();
    // Each waits until four have started, so this ends only if four can run at once.
    let together = "run: [sh, -c, 'echo $$ >> ids; until [ $(wc -l < ids) -ge 4 ]; do sleep 0.01; done']";
    for (step, peak) in [
        ("run: [true]", 1),
        (&format!("{together}\nconcurrency: 4"), 4),
        (&format!("{together}\nconcurrency: 9\npool: four"), 4),
    ] {
        let flow = "pools: {four: 4}\n".to_string() + &steps(&["generate: 12", step]);
        dir.put("ids", "").run(&flow, &["--threads", "1", "--report", "report.json"]).ok();
        assert_eq!(dir.json("report.json")["steps"][1]["peak_concurrency"], peak, "{step}");
    }
}

#[test]
fn a_signal_lets_the_commands_in_progress_finish_and_starts_no_more() {
    let dir = TestDir::new();
    let step =
        "run: [sh, -c, 'echo $$ >> ids; until [ -e go ]; do sleep 0.01; done; echo ${ . }']\nconcurrency: 3";
    let mut child = dir.start(
        &steps(&["generate: {}", step, "map: .stdout | trim | tonumber", "write_file: out.jsonl"]),
        &[],
    );
    eventually(|| ids(&dir).len() == 3);
    terminate(&child);
    let mut said = [0];
    std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut said).unwrap();
    dir.put("go", "");
    Run::of(child).ok();
    assert_eq!((dir.read("out.jsonl").as_str(), ids(&dir).len()), ("0\n1\n2\n", 3));
}

#[test]
fn a_second_signal_or_a_failure_leaves_no_child_behind() {
    let stuck = "run: [sh, -c, 'echo $$ >> ids; exec sleep 900']\nconcurrency: 2";
    for keys in ["", "\npool: general"] {
        let dir = TestDir::new();
        let mut child = dir.start(&steps(&["generate: 9", &format!("{stuck}{keys}")]), &["--threads", "2"]);
        eventually(|| ids(&dir).len() == 2);
        while child.try_wait().unwrap().is_none() {
            terminate(&child);
        }
        Run::of(child).fails(1, &["stopped"]);
        eventually(|| ids(&dir).iter().all(has_ended));
    }

    let dir = TestDir::new();
    let fails_later = "input: generate-1\nrun: [sh, -c, 'until [ -s ids ]; do sleep 0.01; done; false']";
    dir.run(&steps(&["generate: 1", stuck, fails_later]), &[]).fails(1, &["code 1"]);
    eventually(|| ids(&dir).iter().all(has_ended));
}
