//! `try`, retries and timeouts.

use serde_json::json;

use super::{fault, list, listen, named, trace, workflow};
use crate::test_dir::TestDir;

const COUNT: &str = "set: {}, export: {as: '{tries: ($context.tries + 1), times: ($context.times + [$task.startedAt.epoch.milliseconds])}'}";
const RAISE: &str =
    "raise: {error: {type: 'https://serverlessworkflow.io/spec/1.0.0/errors/communication', status: 503}}";

fn attempt(tasks: &[&str], catch: &str) -> String {
    format!("try: {}, catch: {{{catch}}}", list(tasks))
}

#[test]
fn a_catch_takes_only_what_its_filter_and_conditions_allow() {
    let is_caught = |catch| TestDir::new().run(&workflow(&[&attempt(&[RAISE], catch)]), &[]).code == Some(0);
    for kind in
        ["open-workflow-specification.org/spec/1.0.0/errors", "serverlessworkflow.io/dsl/errors/types"]
    {
        assert!(
            TestDir::new()
                .run(
                    &workflow(&[&attempt(
                        &[RAISE],
                        &format!("errors: {{with: {{type: 'https://{kind}/communication'}}}}")
                    )]),
                    &[]
                )
                .code
                == Some(0)
        );
    }
    assert!(is_caught("") && is_caught("as: e, when: $e.status == 503"));
    assert!(!is_caught("errors: {with: {status: 404}}") && !is_caught("exceptWhen: $error.status == 503"));
    assert_eq!(
        TestDir::new().output(&[&attempt(&[RAISE], "then: t2"), "set: '1', then: end", "set: '2'"]),
        2
    );
}

#[test]
fn retries_back_off_until_they_succeed() {
    let catch = "retry: {delay: {milliseconds: 20}, backoff: {exponential: {}}, jitter: {from: PT0.005S, to: PT0.01S}}";
    let tasks =
        [&attempt(&[COUNT, &format!("if: $context.tries < 4, {RAISE}")], catch), "set: $context.times"];
    let times: Vec<i64> = serde_json::from_value(TestDir::new().output(&tasks)).unwrap();
    assert_eq!(times.len(), 4);
    assert!(times.windows(2).zip([25, 45, 85]).all(|(pair, least)| pair[1] - pair[0] >= least), "{times:?}");
}

#[test]
fn an_error_that_outlasts_its_retries_goes_to_do_or_further_up() {
    let dir = TestDir::new();
    let retry = "retry: {delay: PT0S, limit: {attempt: {count: 2}}}";
    assert_eq!(
        dir.output(&[&attempt(&[COUNT, RAISE], &format!("{retry}, do: {}", list(&["set: $context.tries"])))]),
        3
    );
    assert_eq!(fault(dir.run(&workflow(&[&attempt(&[RAISE], retry)]), &[]))["status"], 503);
    let too_late = "retry: {delay: PT1H, limit: {duration: PT1M}}";
    assert_eq!(fault(dir.run(&workflow(&[&attempt(&[RAISE], too_late)]), &[]))["status"], 503);
}

#[test]
fn timeouts_end_waits_programs_and_loops() {
    let endless = format!("do: {}", list(&["set: ., then: t0"]));
    for task in [
        "wait: PT1H",
        &listen("never"),
        "run: {shell: {command: sleep 600}}, metadata: {yield: false}",
        &endless,
    ] {
        let error =
            fault(TestDir::new().run(&workflow(&[&format!("{task}, timeout: {{after: PT0.05S}}")]), &[]));
        assert_eq!((&error["status"], &error["instance"]), (&json!(408), &json!("/do/0/t0")));
        assert_eq!(error["type"], "https://open-workflow-specification.org/spec/1.0.0/errors/timeout");
    }
    let whole = format!(
        "use: {{timeouts: {{short: {{after: PT0.05S}}}}}}\ntimeout: short\ndo: {}",
        list(&[&attempt(&["wait: PT1H"], "")])
    );
    assert_eq!(fault(TestDir::new().run(&named("main", &whole), &[]))["instance"], "/");
}

#[test]
fn each_attempt_can_have_a_time_limit() {
    let dir = TestDir::new();
    let task = attempt(
        &[&trace("try"), "wait: PT1H"],
        "retry: {delay: PT0S, limit: {attempt: {count: 1, duration: PT0.02S}}}",
    );
    assert_eq!(fault(dir.run(&workflow(&[&task]), &["--emitted", "out.jsonl"]))["status"], 408);
    assert_eq!(dir.traces(), "try try");
}

#[test]
fn a_child_whose_input_cannot_be_stored_fails_its_parent() {
    let dir = TestDir::new();
    dir.put("child.yaml", named("child", "do: [a: {set: {}}]"));
    let input = "{deep: '${ reduce range(1100) as $n (0; [.]) }'}";
    let run = format!("run: {{workflow: {{namespace: test, name: child, version: 1.0.0, input: {input}}}}}");
    let error = fault(dir.run(&workflow(&[&run]), &[]));
    assert_eq!((&error["status"], &error["instance"]), (&json!(413), &json!("/do/0/t0")));
    assert!(error["detail"].as_str().unwrap().contains("cannot be stored"), "{error}");
}
