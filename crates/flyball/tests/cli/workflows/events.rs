//! `listen`.

use serde_json::{Value, json};

use super::{STATE, events, fork, list, listen, parsed, trace, workflow};
use crate::test_dir::TestDir;

fn heard(tasks: &[&str], sent: &[(&str, Value)]) -> Value {
    parsed(TestDir::new().put("in.jsonl", events(sent)).run(&workflow(tasks), &["--events", "in.jsonl"]))
}

#[test]
fn events_may_come_in_any_order_and_each_is_taken_once() {
    let keep = |kind| format!("{}, output: {{as: $input + .}}", listen(kind));
    let sent = [("b", json!(1)), ("other", json!(0)), ("b", json!(2)), ("a", json!(3))];
    assert_eq!(heard(&["set: '[]'", &keep("a"), &keep("b"), &keep("b")], &sent), json!([3, 1, 2]));
    assert_eq!(heard(&[&fork(false, &[&[&listen("b")], &[&listen("b")]])], &sent), json!([[1], [2]]));
}

#[test]
fn filters_take_values_patterns_and_expressions() {
    let sent = [
        ("a.x", json!({"n": 1})),
        ("aax", json!({"n": 9})),
        ("a.y", json!({"n": 9, "m": 1})),
        ("a.x", json!({"n": 9})),
    ];
    let first = |with| {
        heard(
            &[&format!("listen: {{to: {{one: {{with: {{{with}}}}}}}, read: envelope}}"), "set: '.[0].id'"],
            &sent,
        )
    };
    assert_eq!(first("type: a.x, data: '${ .n > 5 }'"), "3");
    assert_eq!(first(r"type: 'a\.(y|z)'"), "2");
    assert_eq!(first("data: {m: 1}"), "2");
    assert_eq!(first(r#"type: '${ "aa" + "x" }'"#), "1");
}

#[test]
fn all_waits_for_each_and_correlates_on_the_first_value() {
    let filter = |kind| format!("{{with: {{type: {kind}}}, correlate: {{room: {{from: .data.room}}}}}}");
    let all =
        format!("listen: {{to: {{all: [{}, {}]}}}}, output: {{as: map(.n)}}", filter("heat"), filter("damp"));
    let reading = |kind, room: Value, n| (kind, json!({"room": room, "n": n}));
    let sent = [
        reading("damp", json!(7), 1),
        reading("heat", json!(8), 2),
        reading("damp", json!(7), 3),
        reading("heat", json!("7"), 4),
    ];
    assert_eq!(heard(&[&all], &sent), json!([1, 4]));
}

#[test]
fn until_ends_on_a_condition_or_on_an_event_that_is_left_out() {
    let sent = [("n", json!(1)), ("n", json!(2)), ("stop", json!(0)), ("n", json!(3))];
    assert_eq!(
        heard(&["listen: {to: {any: [with: {type: n}], until: length == 3}}"], &sent),
        json!([1, 2, 3])
    );
    assert_eq!(heard(&["listen: {to: {any: [], until: {one: {with: {type: stop}}}}}"], &sent), json!([1, 2]));
    assert_eq!(heard(&["listen: {to: {any: [with: {type: stop}, with: {type: n}]}}"], &sent), json!([1]));
}

#[test]
fn foreach_finishes_one_event_before_the_next_and_does_not_hear_itself() {
    let body = list(&[&trace("seen"), "wait: PT0.03S", "set: '[$at, $item]'"]);
    let task = format!(
        "listen: {{to: {{any: [], until: length == 2}}}}, foreach: {{at: at, do: {body}, output: {{as: '. + [0]'}}}}"
    );
    assert_eq!(heard(&[&task], &[("n", json!(5)), ("n", json!(6))]), json!([[0, 5, 0], [1, 6, 0]]));
}

#[test]
fn one_branch_can_wake_another_by_an_event() {
    assert_eq!(
        TestDir::new().output(&[&fork(false, &[&[&listen("trace")], &[&trace("hello")]]), "set: '.[0]'"]),
        json!(["hello"])
    );
}

#[test]
fn a_malformed_event_is_named_and_a_repeated_one_ignored() {
    let dir = TestDir::new();
    let good = events(&[("n", json!(1)), ("n", json!(2))]);
    let first = good.lines().next().unwrap();
    dir.put("in.jsonl", format!("{first}\n{{\"id\": \"9\", \"source\": \"x\"}}\nnot json\n\n{good}"));
    let run = dir.run(&workflow(&["listen: {to: {any: [], until: length == 2}}"]), &["--events", "in.jsonl"]);
    run.fails(0, &["in.jsonl:2: rejected, because the event has no `type`", "in.jsonl:3: rejected"]);
    assert_eq!(run.out, "[1,2]\n");
}

#[test]
fn when_the_events_end_the_run_says_what_is_missing_and_keeps_the_state() {
    let dir = TestDir::new();
    let paid = "listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data, expect: '17'}}}}}";
    let (text, flags) = (
        workflow(&[&trace("once"), paid]),
        [&STATE[..], &["--events", "in.jsonl", "--emitted", "out.jsonl"]].concat(),
    );
    dir.put("in.jsonl", events(&[("paid", json!(16))]));
    dir.run(&text, &flags).fails(1, &[r#"for the event `paid`, in /do/1/t1, where `.data` is "17""#]);
    dir.put("in.jsonl", events(&[("paid", json!(16)), ("paid", json!(17))]));
    assert_eq!((dir.run(&text, &flags).ok().as_str(), dir.traces().as_str()), ("[17]\n", "once"));

    // Those events were for that instance alone.
    dir.put("in.jsonl", "").run(&text, &[&flags[..], &["--id", "other"]].concat()).fails(1, &["still waits"]);
    dir.run(&text, &[]).fails(1, &["still waits", "--state"]);
}

#[test]
fn the_values_in_a_filter_are_found_whatever_their_keys_and_spelling() {
    let wanted = json!({"a.b": {"\"\\(é)": "17"}, "list": [1.0, {"x": true}], "more": 1});
    let others = [json!([1]), json!({"a.b": 17}), json!({"a.b": {"\"\\(é)": 17}, "list": []})];
    let all = Vec::from_iter(others.into_iter().chain([wanted.clone()]).map(|data| ("e", data)));
    let data = r#"{a.b: {'"\(é)': 17}, list: [1, {x: true}], none: null}"#;
    let listen = format!("listen: {{to: {{one: {{with: {{source: test, data: {data}}}}}}}}}");
    assert_eq!(heard(&[&listen], &all), json!([wanted]));
}
