//! `flyball test --crashes`.

use crate::test_dir::{Run, TestDir, steps};
use crate::testing_workflows::{POST, assert_prints, test, workflow};

const CHARGE: &str = "name: charge\ncall_http: {url: 'http://127.0.0.1:1/', method: POST, into: receipt}";

fn crash(subject: &str, cases: &str) -> Run {
    let dir = TestDir::new();
    let run = test(&dir, subject, cases, &["--crashes"]);
    assert_eq!(dir.list(""), ["w.test.yaml", "w.yaml"]);
    run
}

fn repeats(run: &Run) -> Vec<&str> {
    let mut repeats =
        Vec::from_iter(run.out.lines().filter_map(|line| line.trim().strip_prefix("repeated: ")));
    repeats.sort_unstable();
    repeats
}

#[test]
fn a_workflow_repeats_each_call_with_its_id_and_emits_nothing_twice() {
    let each = format!(
        "each: {{for: {{in: .}}, do: [charge: {{{POST}}}, tell: {{emit: {{event: {{with: {{type: told}}}}}}}}]}}"
    );
    let subject = workflow("w", &["log: {run: {shell: {command: 'true'}, await: false}}", &each]);
    let cases = "\n  - {name: a, input: [1, 2], stubs: {charge: [{result: a, after: 1s}, {result: b}]}, expect: {emitted: [told, told]}}";
    let dir = TestDir::new();
    let run = test(&dir, &subject, cases, &["--crashes", "--junit", "report.xml"]);
    // Before and after each of three saves, and after three effects.
    assert_prints(&run, 0, &["9 crash points tried", "may be left out: /do/0/log"]);
    let repeats = repeats(&run);
    assert_eq!(repeats.len(), 2, "{run:?}");
    assert!(repeats.iter().all(|repeat| repeat.starts_with("`charge`, with the call id ")), "{run:?}");
    assert!(dir.read("report.xml").contains(repeats[0]));
    assert_eq!(test(&dir, &subject, cases, &["--crashes"]).out, run.out);
}

#[test]
fn a_crash_that_changes_the_outcome_of_a_workflow_fails_the_case() {
    let subject = workflow("w", &[&format!("charge: {{{POST}, timeout: {{after: PT30S}}}}")]);
    let refused = "\n  - {name: a, stubs: {charge: [{result: 1}, {error: 409}]}, expect: {output: 1}}";
    assert_prints(&test(&TestDir::new(), &subject, refused, &[]), 0, &["1 passed"]);
    let run = crash(&subject, refused);
    assert_prints(
        &run,
        1,
        &["point 3, after `charge` has acted", "point 4, before save 2", "\"status\":409"],
    );
    assert_eq!(run.out.matches("the outcome differs").count(), 2, "{run:?}");

    let slow = "\n  - {name: a, stubs: {charge: {result: 1, after: 20s}}, expect: {output: 1}}";
    let run = crash(&subject, slow);
    assert_prints(&run, 1, &["point 4, before save 2", "no result within 30s"]);
    assert_eq!(run.out.matches("the outcome differs").count(), 1, "{run:?}");
}

#[test]
fn a_task_graph_repeats_only_the_call_that_it_has_not_saved() {
    let go = "{name: go, call_http: {url: 'http://127.0.0.1:1/', method: POST}}";
    let graph = format!("task_graph: {{steps: [{go}]}}");
    let flow =
        steps(&["read_file: in.jsonl", &graph, "map: map(.status)", "name: out\nwrite_file: out.jsonl"]);
    let case = |answers: &str| {
        let input = "[{tasks: [{id: a}, {id: b, needs: [a]}]}]";
        format!(
            "\n  - {{name: a, input: {input}, stubs: {{go: {answers}}}, expect: {{out: [[succeeded, succeeded]]}}}}"
        )
    };
    let run = crash(&flow, &case("{result: 1}"));
    assert_prints(&run, 0, &["crash points tried"]);
    assert_eq!(repeats(&run).len(), 2, "{run:?}");
    let run = crash(&flow, &case("[{result: 1}, {result: 1}, {error: 409}]"));
    assert_prints(&run, 1, &["after `go` has acted", "409"]);
    assert_eq!(run.out.matches("the outcome differs").count(), 2, "{run:?}");
}

#[test]
fn a_case_with_no_crash_point_says_so() {
    let flow = steps(&["read_file: in.jsonl", "map: error(\"no\")", "name: out\nwrite_file: out.jsonl"]);
    let run = crash(&flow, "\n  - {name: a, input: [], expect: {out: []}}");
    assert_prints(&run, 0, &["0 crash points"]);
}

#[test]
fn a_large_instance_is_restored_from_its_journal() {
    let branches = Vec::from_iter(
        (0..40).map(|n| format!("b{n}: {{listen: {{to: {{one: {{with: {{type: e{n}}}}}}}}}}}")),
    );
    let subject = workflow(
        "w",
        &[&format!("all: {{fork: {{branches: [{}]}}, output: {{as: length}}}}", branches.join(", "))],
    );
    let events = Vec::from_iter((0..40).map(|n| format!("{{type: e{n}, data: {}}}", "x".repeat(200))));
    let cases = format!("\n  - {{name: a, events: [{}], expect: {{output: 40}}}}", events.join(", "));
    assert_prints(&crash(&subject, &cases), 0, &["122 crash points tried"]);
}

#[test]
fn the_steps_of_a_flow_go_on_with_their_state() {
    let flow = steps(&[
        "read_file: in.jsonl",
        "dedupe: .",
        "aggregate: {size: 2}",
        "map: '{ids: .}'",
        CHARGE,
        "name: save\nwrite_file: out.jsonl",
        "name: tell\nwrite_nats: charged",
    ]);
    let cases = "
  - name: a
    input: [1, {$wait: 1s}, 1, 2, {$wait: 1s}, 3, {$wait: 1s}, 2, 4]
    stubs: {charge: [{result: a, after: 10ms}, {result: b}]}
    expect: {save: [{ids: [1, 2], receipt: a}, {ids: [3, 4], receipt: b}]}";
    let run = crash(&flow, cases);
    assert_prints(&run, 0, &["crash points tried"]);
    let expected = [
        r#"`charge`, with {"ids":[1,2]}"#,
        r#"`charge`, with {"ids":[3,4]}"#,
        r#"`tell`, with {"ids":[1,2],"receipt":"a"}"#,
        r#"`tell`, with {"ids":[3,4],"receipt":"b"}"#,
    ];
    assert_eq!(repeats(&run), expected);
}

#[test]
fn a_checkpoint_an_acknowledgement_or_once_keeps_a_call_from_being_repeated() {
    let cases = "
  - name: a
    input: [{id: 1}, {$wait: 1s}, {id: 2}]
    stubs: {charge: [{result: a}, {result: b}, {error: 409}]}
    expect: {save: [{id: 1, receipt: a}, {id: 2, receipt: b}]}";
    let save = "name: save\nwrite_nats: charged";
    for source in ["read_file: in.jsonl", "read_amqp: orders"] {
        // Only a crash during the work on a message repeats it.
        let run = crash(&steps(&[source, CHARGE, save]), cases);
        assert_prints(&run, 1, &["after `save` has acted on {\"id\":1", "the flow has failed"]);
        let last_crash = run.out.rfind("the outcome differs").unwrap();
        assert!(run.out[last_crash..].contains("message 1"), "{}", run.out);

        // With `once`, only a crash before the key is saved does.
        let run = crash(&steps(&[source, &format!("{CHARGE}\nonce: .id"), save]), cases);
        assert_eq!(run.out.matches("the outcome differs").count(), 2, "{}", run.out);
        assert_eq!(run.out.matches("after `charge` has acted").count(), 2, "{}", run.out);
    }
}

#[test]
fn a_message_that_a_crash_changes_fails_the_case() {
    let flow = steps(&["read_file: in.jsonl", CHARGE, "name: save\nwrite_file: out.jsonl"]);
    let cases = "\n  - {name: a, input: [{}], stubs: {charge: [{result: 1}, {result: 2}]}, expect: {save: [{receipt: 1}]}}";
    assert_prints(
        &crash(&flow, cases),
        1,
        &["`save` lacks {\"receipt\":1}", "`save` also has {\"receipt\":2}"],
    );
}

#[test]
fn retries_scopes_and_dead_letters_come_out_the_same() {
    let scope = "scope: {steps: [dedupe: ., {name: log, write_file: log.jsonl}]}";
    let flow = steps(&[
        "read_nats: orders",
        &format!("{CHARGE}\nretry: {{attempts: 2, delay: 1m}}"),
        scope,
        "name: save\nwrite_file: out.jsonl",
    ]);
    let cases = "
  - name: a
    input: [{id: 1}, {$wait: 1h}, {id: 2}]
    stubs: {charge: [{error: 503}, {result: a}, {error: 404}]}
    expect: {save: [{id: 1, receipt: a}], dead_letter: [{error: {status: 404}}]}";
    let run = crash(&format!("dead_letter: failed.jsonl\n{flow}"), cases);
    assert_prints(&run, 0, &["1 passed"]);
    assert_eq!(repeats(&run), [r#"`charge`, with {"id":1}"#, r#"`charge`, with {"id":2}"#]);
}

#[test]
fn a_file_inside_once_loses_what_the_crash_undoes() {
    let scope = "name: keep\nscope: {steps: [{name: log, write_file: log.jsonl}]}\nonce: .";
    let run =
        crash(&steps(&["read_file: in.jsonl", scope]), "\n  - {name: a, input: [1], expect: {keep: [1]}}");
    assert_prints(&run, 1, &["has saved the key 1\n", "log` lacks 1", "at most once: "]);
}
