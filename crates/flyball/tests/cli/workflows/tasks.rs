//! Control and data flow.

use serde_json::json;

use super::{fault, fork, list, named, parsed, workflow};
use crate::test_dir::TestDir;

#[test]
fn data_passes_through_input_output_and_export_with_every_digit() {
    let dir = TestDir::new();
    dir.put("in.json", r#"{"order": {"amount": 12345678901234567.10, "note": "${ 1 + 1 }"}}"#);
    let task = "input: {from: .amount}, wait: PT0S, output: {as: {total: '${ . }'}}, export: {as: '{raw: $task.input.note}'}";
    let text = named(
        "main",
        &format!(
            "input: {{from: .order}}\ndo: {}\noutput: {{as: '[.total, $context.raw, $workflow.id]'}}",
            list(&[task])
        ),
    );
    assert_eq!(
        dir.run(&text, &["--input", "in.json", "--id", "7"]).ok(),
        "[12345678901234567.10,\"${ 1 + 1 }\",\"7\"]\n"
    );
}

#[test]
fn then_loops_skips_leaves_and_ends() {
    let dir = TestDir::new();
    assert_eq!(dir.output(&["set: '${ 0 }'", "set: . + 1", "if: . < 5000, set: ., then: t1"]), 5000);
    let inner = |then| format!("do: {}", list(&[&format!("set: '[1]', then: {then}"), "set: '. + [2]'"]));
    assert_eq!(dir.output(&[&inner("exit"), "set: '. + [3]'"]), json!([1, 3]));
    assert_eq!(
        dir.output(&[&fork(false, &[&["wait: PT1H"], &[&inner("end")]]), "set: '. + [3]'"]),
        json!([1])
    );
}

#[test]
fn a_loop_has_its_variables_and_stops_at_while_or_exit() {
    let dir = TestDir::new();
    let add = "set: '. + [[$index, $n]]'";
    let looping =
        |more, body: &[&str]| format!("for: {{each: n, in: '[7, 8, 9]'}}, {more} do: {}", list(body));
    assert_eq!(
        dir.output(&["set: '[]'", &looping("while: $n < 9,", &[add, "wait: PT0S"])]),
        json!([[0, 7], [1, 8]])
    );
    assert_eq!(dir.output(&["set: '[]'", &looping("", &[add, "set: ., then: exit"]), "set: length"]), 1);
    let over_a_number = format!("for: {{in: '5'}}, do: {}", list(&["set: ."]));
    assert_eq!(
        fault(dir.run(&workflow(&[&over_a_number]), &[]))["detail"],
        "`for.in` must give a list, not number"
    );
}

#[test]
fn large_values_outlast_being_stored() {
    let body = list(&["if: $index % 500 == 0, wait: PT0S", "set: '. + $item.n + $context.all[$index].n'"]);
    let tasks = [
        "set: '[range(2000) | {n: .}]', export: {as: '{all: .}'}, output: {as: .}",
        "set: '0'",
        &format!("for: {{in: $context.all}}, do: {body}"),
    ];
    assert_eq!(TestDir::new().output(&tasks), 2000 * 1999);
}

#[test]
fn schemas_are_checked_inline_and_from_files() {
    let dir = TestDir::new();
    dir.put("order.schema.json", r#"{"properties": {"qty": {"type": "integer"}}}"#);
    for place in ["input", "output"] {
        let checked = format!("set: ., {place}: {{schema: {{resource: {{endpoint: order.schema.json}}}}}}");
        assert_eq!(dir.output(&["set: {qty: 1}", &checked]), json!({"qty": 1}));
        let error = fault(dir.run(&workflow(&["set: {qty: many}", &checked]), &[]));
        assert!(
            error["type"].as_str().unwrap().ends_with("/validation")
                && error["detail"].as_str().unwrap().contains("/qty")
        );
    }
    let exported = "set: {}, export: {as: '1', schema: {format: json, document: {type: object}}}";
    assert_eq!(fault(dir.run(&workflow(&[exported]), &[]))["status"], 400);
}

#[test]
fn functions_take_arguments_and_endless_recursion_is_an_error() {
    let uses = "use: {functions: {double: {set: .n * 2}, again: {call: again}}}";
    let run = |task| {
        TestDir::new().run(&named("main", &format!("{uses}\ndo: {}", list(&["set: {n: 4}", task]))), &[])
    };
    assert_eq!(parsed(run("call: double, with: {n: '${ .n + 1 }'}")), 10);
    assert_eq!(parsed(run("call: double")), 8);
    assert_eq!(fault(run("call: again"))["status"], 413);
}

#[test]
fn another_workflow_is_run_by_its_name_and_version() {
    let dir = TestDir::new();
    let child = |task| named("child", &format!("do: {}", list(&["wait: PT0.01S", task])));
    dir.put("old.yaml", child("raise: {error: {type: old, status: 410}}"));
    dir.put("new.yaml", child("set: '[., $context]'").replace("version: 1.0.0", "version: 1.10.0"));
    let run = |more| format!("run: {{workflow: {{namespace: test, name: child, {more}}}}}");
    assert_eq!(dir.output(&["set: {}, export: {as: '{own: 1}'}", &run("input: 5")]), json!([5, {}]));
    assert_eq!(fault(dir.run(&workflow(&[&run("version: 1.0.0")]), &[]))["type"], "old");

    dir.put("new.yaml", child("wait: PT1H").replace("version: 1.0.0", "version: 2.0.0"));
    assert_eq!(dir.output(&[&fork(true, &[&[&run("")], &["wait: PT0.05S", "set: '1'"]])]), 1);
}

#[test]
fn loose_mode_takes_text_for_an_expression_if_it_is_one() {
    let text = named(
        "main",
        &format!(
            "evaluate: {{mode: loose}}\ndo: {}",
            list(&["set: {n: 1}", "set: {a: .n + 1, b: two words}"])
        ),
    );
    assert_eq!(parsed(TestDir::new().run(&text, &[])), json!({"a": 2, "b": "two words"}));
}
