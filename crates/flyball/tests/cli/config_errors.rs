//! A mistake in a flow is reported with its place and its fix before anything runs.

use crate::test_dir::{Run, TestDir, steps};

#[test]
fn a_mistake_in_a_step_names_its_place_and_its_fix() {
    let cases = [
        ("fliter: .a", "4:5", "did you mean `filter`?"),
        ("filter: .a\nconcurency: 2", "5:5", "did you mean `concurrency`?"),
        ("filter: .a\nconcurrency: 0", "5:18", "`auto` or a whole number from 1"),
        ("filter: .a\nqueue: 0", "5:12", "1 or more"),
        ("filter: .a\nthreading: {model: dinamic}", "5:24", "did you mean `dynamic`?"),
        ("filter: .a\nmap: .b", "5:5", "start a new one with `- map:`"),
        ("filter: .a | lenght", "4:18", "did you mean `length`?"),
        ("filter: $prams.a", "4:13", "did you mean `$params`?"),
        ("map: |\n  {a: 1,\n   b: (.x}", "6:", "`)`"),
        ("map: {a: .b}", "4:10", "single quotes"),
        ("map: .a | {b: 1}", "4:", "single quotes"),
        ("map:", "4:", "has no value"),
        ("name: lone", "4:5", "no verb"),
        ("write_file: {paht: a.csv}", "4:18", "did you mean `path`?"),
        ("write_file: a.csv\nappend: true", "5:5", "indent it"),
        ("write_file: a.xyz", "4:17", "set `format`"),
        ("write_file: {path: a.json, append: true}", "4:24", "use `jsonl`"),
        ("write_file: {path: a.jsonl, delimiter: ;}", "4:44", "is for tables"),
        ("write_file: x/../made.txt", "4:17", "`write_file-2` already writes this file"),
        ("write_file: ${ .a", "4:", "never closed"),
        ("read_file: {path: a.csv, encoding: klingon}", "4:40", "windows-1252"),
        ("read_file: ${ .file }", "4:16", "not the message"),
        ("generate: 1\ninput: first", "5:12", "is a source"),
        ("generate: -1", "4:15", "not negative"),
        ("filter: .a = 1", "4:", "=="),
        ("filter: .a == \"x #y\"", "4:", "start of a comment"),
        ("map: \"hello\"", "4:", "single quotes around them"),
        ("throttle: 100", "4:15", "such as `100/s`"),
        ("call_http: example.com/${ . }", "4:16", "must start with `http://`"),
        ("call_http: {url: 'http://a', method: GTE}", "4:42", "did you mean `GET`?"),
        ("call_http: {url: 'http://a', auth: {}}", "4:40", "exactly one of"),
        ("run: []", "4:10", "name a program"),
        ("run: [a]\nretry: {attemps: 2}", "5:13", "did you mean `attempts`?"),
        ("filter: .\ntimeout: 1s", "5:14", "for steps that wait"),
        ("delay: 5", "4:12", "such as `250ms`"),
        ("map: .\ninput: frist", "5:12", "did you mean `first`?"),
        ("map: .\ninput: first.eror", "5:18", "did you mean `error`?"),
        ("map: .\nname: first", "5:11", "step 1 is also named `first`"),
        ("map: .\nname: loop\ninput: [first, loop]", "6:12", "`loop` reads `loop`"),
        ("route: {error: 'true'}", "4:13", "another name"),
    ];
    for (step, place, fix) in cases {
        let dir = TestDir::new();
        let run = dir.run(&steps(&["{name: first, generate: 1}", "write_file: made.txt", step]), &[]);
        run.fails(2, &[&format!("flow.yaml:{place}"), fix]);
        assert_eq!(dir.list("."), ["flow.yaml"], "{step}");
    }
}

#[test]
fn a_mistake_in_the_whole_flow_names_its_place_and_its_fix() {
    let cases = [
        ("", "1:1", "needs `steps`"),
        ("- generate: 1", "1:1", "under `steps:`"),
        ("setps: []", "1:1", "did you mean `steps`?"),
        ("version: 2\nsteps: [generate: 1]", "1:10", "`version: 1`"),
        ("threading: {threads: 0}\nsteps: [generate: 1]", "1:22", "from 1 to"),
        ("steps: [map: .]", "1:9", "put a source"),
        ("steps:\n- generate: 1\n- route: {big: . > 1}\n- log:", "4:3", "input: route-2.big"),
        ("params: {input: a}\nsteps:\n- read_file: ${ $params.inptu }", "3:", "did you mean `input`?"),
        ("steps:\n\t- generate: 1", "2:", "spaces, not tabs"),
    ];
    for (flow, place, fix) in cases {
        TestDir::new().run(flow, &[]).fails(2, &[&format!("flow.yaml:{place}"), fix]);
    }
}

#[test]
fn a_wrong_call_exits_with_2() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "treading: manual");
    let flow = steps(&["generate: 1"]);
    Run::of(dir.command(&["run", "absent.yaml"]).spawn().unwrap()).fails(2, &["absent.yaml"]);
    dir.put("in.jsonl", "1")
        .run(&steps(&["read_file: in.jsonl"]), &["--stats", "./in.jsonl"])
        .fails(2, &["already uses"]);
    assert_eq!(dir.read("in.jsonl"), "1");
    dir.run(&flow, &["--report", "flow.yaml"]).fails(2, &["already uses"]);
    dir.run(&flow, &["--threads", "0"]).fails(2, &["from 1 to"]);
    dir.run(&flow, &["--set", "input"]).fails(2, &["NAME=VALUE"]);
    dir.run(&flow, &["--threading-model", "dinamic"]).fails(2, &["did you mean `dynamic`?"]);
    dir.run(&flow, &["-C", "dynamicThreadingElastic=maybe"]).fails(2, &["true or false"]);
    dir.run(&flow, &["--config", "settings.yaml"])
        .fails(2, &["settings.yaml:1:1", "did you mean `threading`?"]);
}

#[test]
fn a_bare_dash_is_standard_output() {
    let flow =
        steps(&["generate: 1", "write_file: - # out", "write_file: {path: -}", "write_file:\n  path: -"]);
    assert_eq!(TestDir::new().run(&flow, &[]).ok(), "0\n0\n0\n");
}
