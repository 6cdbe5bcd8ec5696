//! `flyball test`.

use serde_json::json;

use crate::test_dir::{Run, TestDir, json_lines, repository, steps};

fn test(dir: &TestDir, flow: &str, cases: &str) -> Run {
    dir.put("flow.yaml", flow).put("flow.test.yaml", format!("cases:\n{cases}"));
    Run::of(dir.command(&["test", "flow.yaml", "--junit", "report.xml"]).spawn().unwrap())
}

#[test]
fn the_examples_pass_their_cases() {
    let run = Run::of(
        TestDir::new().command(&["test", repository().join("examples").to_str().unwrap()]).spawn().unwrap(),
    );
    assert!(run.ok().ends_with("\n2 passed\n"));
}

#[test]
fn stubs_take_the_place_of_calls_under_their_retries_and_nothing_is_touched() {
    let dir = TestDir::new();
    let flow = steps(&[
        "read_nats: orders",
        "name: look-up\ncall_http: {url: 'http://127.0.0.1:1/', into: tier}\nretry: {attempts: 3, delay: 1h, max_delay: 1h}\ntimeout: 10m",
        "scope: {transaction: 'sqlite:shop.db', steps: [{name: count, call_sql: {query: select 1, into: n}}, write_sql: orders]}",
        "name: save\nwrite_file: out.jsonl",
    ]);
    let cases = "
  - name: the third attempt counts
    input: [{id: 7}]
    stubs: {look-up: [{error: 503}, {result: late, after: 11m}, {result: 'gold ${ .id }'}], count: {result: 1}}
    expect: {save: [{n: 1.0, id: 7, tier: gold 7}]}
    takes: {at_least: 1h, at_most: 4h}
  - name: a 404 is not retried
    input: [{id: 7}]
    stubs: {look-up: {error: 404}}
    expect: {look-up.error: [{error: {status: 404}}], save: []}
    takes: 0s
  - name: a call needs a stub
    input: [{id: 7}]
    fails: add `look-up` to the case's `stubs`";
    let run = test(&dir, &flow, cases);
    assert!(run.out.ends_with("3 passed\n"), "{run:?}");
    assert_eq!(dir.list(""), ["flow.test.yaml", "flow.yaml", "report.xml"]);
}

#[test]
fn a_stubs_error_has_the_type_of_its_step_and_is_retried_as_the_real_one() {
    let retry = "retry: {attempts: 2, delay: 1m}";
    let flow = steps(&[
        "generate: 1",
        &format!("name: pack\nrun: [pack]\n{retry}"),
        &format!("name: save\nwrite_sql: {{table: parcels, database: 'sqlite:shop.db'}}\n{retry}"),
    ]);
    let cases = "
  - name: an exit code and a conflict may pass
    input: [1]
    stubs: {pack: [{error: 1}, {result: {kg: 2}}], save: [{error: 409}, {result: done}]}
    expect: {save: [{kg: 2}]}
  - name: a missing program does not
    input: [1]
    stubs: {pack: [{error: 127}, {result: {kg: 2}}]}
    expect: {pack.error: [{error: {type: command}}]}
  - name: nor does a refused value
    input: [1]
    stubs: {pack: {result: {kg: 2}}, save: [{error: 422}, {result: done}]}
    expect: {save.error: [{error: {type: sql}}]}";
    let run = test(&TestDir::new(), &flow, cases);
    assert!(run.out.ends_with("3 passed\n"), "{run:?}");
}

#[test]
fn groups_keys_deadlines_and_now_all_follow_the_simulated_clock() {
    let flow = steps(&[
        "generate: {}",
        "dedupe: {key: ., within: 1d}",
        "expire: $meta.until",
        "aggregate: {within: 1h}",
        "delay: 30m",
        "name: out\nmap: '[add, (now | todate)]'",
    ]);
    let cases = "
  - name: time passes
    now: 2031-05-01T00:00:00Z
    input: [1, 2, {$wait: 2h}, 1, {$message: 5, $meta: {until: '2031-05-01T01:00:00Z'}}, {$wait: 1d}, 1]
    expect: {out: [[3, '2031-05-01T01:30:00Z'], [1, '2031-05-02T02:30:00Z']]}";
    let run = test(&TestDir::new(), &flow, cases);
    assert_eq!(run.code, Some(0), "{run:?}");
}

#[test]
fn a_failure_has_a_diff_and_is_in_the_junit_report() {
    let dir = TestDir::new();
    let flow = format!("dead_letter: bad.jsonl\n{}", steps(&["generate: 1", "name: double\nmap: . * 2"]));
    let cases = "  - {name: right, input: [1], expect: {double: [2]}}\n  - {name: <wrong>, input: [1, 2, {}], expect: {double: [2, 5]}}";
    let run = test(&dir, &flow, cases);
    run.fails(1, &["1 of 2 failed"]);
    assert!(
        [
            "FAILED  flow.test.yaml: <wrong>",
            "         2\n        -5\n        +4\n",
            "`dead_letter` has sent other"
        ]
        .iter()
        .all(|part| run.out.contains(part)),
        "{}",
        run.out
    );
    let suite = json_lines(
        &dir.run(&steps(&["read_file: {path: report.xml, record: testsuite}", "write_file: '-'"]), &[]).ok(),
    )
    .remove(0);
    assert_eq!(
        [&suite["@tests"], &suite["@failures"], &suite["testcase"][1]["@name"]],
        [&json!("2"), &json!("1"), &json!("<wrong>")]
    );
    assert!(suite["testcase"][1]["failure"]["#text"].as_str().unwrap().contains("-5\n+4"));
}

#[test]
fn a_case_that_could_not_fail_or_names_nothing_is_refused() {
    let flow = steps(&["generate: 1", "name: double\nmap: . * 2"]);
    for (case, phrase) in [
        ("input: [1]", "checks nothing"),
        ("expect: {duble: []}", "did you mean `double`"),
        ("expect: {double: []}, stubs: {duble: {result: 1}}", "did you mean `double`"),
        ("expect: {double: []}, input: {generate: [1]}", "no source is named"),
        ("expect: {dead_letter: []}", "has no `dead_letter`"),
    ] {
        test(&TestDir::new(), &flow, &format!("  - {{name: x, {case}}}"))
            .fails(2, &["flow.test.yaml:2:", phrase]);
    }
}
