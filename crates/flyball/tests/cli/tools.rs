//! `check`, `schema`, `graph` and `completions`.

use crate::test_dir::{Run, TestDir, repository, steps};

fn call(dir: &TestDir, arguments: &[&str]) -> Run {
    Run::of(dir.command(arguments).spawn().unwrap())
}

/// Each line must start with its place, and have its phrase.
#[track_caller]
fn assert_mistakes(dir: &TestDir, expected: &[(&str, &str)]) {
    let run = call(dir, &["check", "flow.yaml"]);
    run.fails(2, &[&format!("\n{} mistakes\n", expected.len())]);
    for (line, (place, phrase)) in run.err.lines().zip(expected) {
        assert!(line.starts_with(&format!("flow.yaml:{place}:")) && line.contains(phrase), "{}", run.err);
    }
}

#[test]
fn check_finds_all_mistakes_of_a_flow_and_no_others() {
    let dir = TestDir::new();
    dir.put("inner.yaml", steps(&["map: .a +", "fliter: .b"]));
    let flow = steps(&[
        "raed_file: in.csv",
        "name: size\nroute: {large: .total >}",
        "input: size.large\ndedupe: {key: .id, witin: 1s}\nconcurency: 2",
        "delay: soon\npool: slow",
        "split: .lines)",
        "join: {}",
        "scope: inner.yaml",
        "input: szie.small\nwrite_file: out.csv",
    ]);
    dir.put("flow.yaml", format!("dead_leter: bad.jsonl\npools: {{slow: {{threads: many}}}}\n{flow}"));
    let expected = [
        ("1:1", "`dead_letter`"),
        ("2:25", "whole number"),
        ("4:5", "`read_file`"),
        ("6", ""),
        ("8:24", "`within`"),
        ("9:5", "`concurrency`"),
        ("10:12", "duration"),
        ("12", ""),
        ("14:12", "inner.yaml:2:"),
        ("14:12", "inner.yaml:3:5"),
        ("15:12", "did you mean `size`"),
    ];
    assert_mistakes(&dir, &expected);
}

#[test]
fn check_finds_all_mistakes_of_a_workflow() {
    let dir = TestDir::new();
    let tasks = "  - first: {sett: {a: 1}}\n  - second: {wait: PT1S, then: first}\n  - third: {set: '${ . + }'}\n  - fourth: {wait: PT1S, then: fith}\n";
    dir.put("flow.yaml", format!("document: {{dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}}\ndo:\n{tasks}schedule: {{cron: often}}"));
    assert_mistakes(&dir, &[("3:13", "`set`"), ("5", ""), ("6:32", "fith"), ("7:18", "`cron`")]);
}

#[test]
fn check_touches_nothing_and_passes_all_examples_as_does_the_schema() {
    let (dir, folder) = (TestDir::new(), repository().join("examples"));
    let service = crate::service::Service::start(|_| String::new());
    let flow = steps(&[
        "read_file: missing.csv",
        &format!("call_http: {}", service.url),
        "run: [touch, ran]",
        "call_sql: {query: select 1, database: 'sqlite:new.db'}",
        "write_file: out/new.csv",
    ]);
    dir.put("schema.json", call(&dir, &["schema"]).ok()).put("flow.yaml", flow);
    let examples = folder.read_dir().unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let files = Vec::from_iter(
        examples
            .filter(|path| path.ends_with(".yaml") && !path.ends_with(".test.yaml"))
            .chain([dir.path("flow.yaml").display().to_string()]),
    );
    Run::of(dir.command(&["check"]).args(&files).spawn().unwrap()).ok();
    assert_eq!((dir.list(""), service.connections()), (vec!["flow.yaml".into(), "schema.json".into()], 0));

    let schema = flyball_workflow::Schema::new(&dir.read("schema.json").parse().unwrap()).unwrap();
    let check = |text: &str| {
        schema.check(
            &flyball_yaml::Document::parse("", text)
                .unwrap()
                .root()
                .to_value(&flyball_yaml::Verbatim)
                .unwrap(),
        )
    };
    files.iter().for_each(|file| {
        check(&std::fs::read_to_string(file).unwrap()).unwrap_or_else(|reason| panic!("{file}: {reason}"))
    });
    for wrong in [
        "steps: [raed_file: x]",
        "steps: [dedupe: {witin: 1s}]",
        "steps: [{map: ., filter: .}]",
        "steps: [scope: {steps: [generate: many]}]",
        "threading: {model: fast}\nsteps: [map: .]",
        "flow: x",
    ] {
        assert!(check(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn graph_draws_ports_inner_steps_and_names_that_are_markup() {
    let dir = TestDir::new();
    dir.put(
        "flow.yaml",
        steps(&[
            "generate: 1",
            "name: a\"]<b>\nroute: {big: . > 1}",
            "input: a\"]<b>.big\nscope: {steps: [map: ., log: x]}",
            "input: scope-3.error\nlog: y",
        ]),
    );
    let lines = [
        "s1[\"a#34;#93;#60;b#62; (route)\"]",
        "subgraph s2 [\"scope-3\"]",
        "  s2_0 --> s2_1",
        "s1 -->|\"big\"| s2",
        "s2 -.->|\"error\"| s3",
    ];
    let graph = call(&dir, &["graph", "flow.yaml"]).ok();
    assert!(
        graph.starts_with("flowchart") && lines.iter().all(|line| graph.contains(&format!("\n  {line}\n"))),
        "{graph}"
    );
    let tasks = "[pick: {switch: [late: {when: .late, then: last}]}, pause: {wait: PT1S, then: end}, last: {set: {a: 1}}]";
    dir.put(
        "flow.yaml",
        format!("document: {{dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}}\ndo: {tasks}"),
    );
    assert!(
        call(&dir, &["graph", "flow.yaml"])
            .ok()
            .ends_with("s2[\"last (set)\"]\n  s0 --> s1\n  s0 -->|\"late\"| s2\n")
    );
}

#[test]
fn bash_completes_a_command() {
    let script = call(&TestDir::new(), &["completions", "bash"]).ok()
        + "\nCOMP_WORDS=(flyball subm); COMP_CWORD=1; _flyball flyball subm flyball; echo ${COMPREPLY[@]}";
    assert_eq!(
        Run::from(std::process::Command::new("bash").args(["-c", &script]).output().unwrap()).ok(),
        "submit\n"
    );
}
