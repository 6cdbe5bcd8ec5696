//! `flyball test` of workflows.

use crate::test_dir::{Run, TestDir};

pub const POST: &str = "call: http, with: {method: post, endpoint: 'http://127.0.0.1:1/', body: '${ . }'}";

pub fn workflow(name: &str, tasks: &[&str]) -> String {
    let tasks: String = tasks.iter().map(|task| format!("  - {task}\n")).collect();
    format!("document: {{dsl: 1.0.3, namespace: t, name: {name}, version: 1.0.0}}\ndo:\n{tasks}")
}

pub fn test(dir: &TestDir, subject: &str, cases: &str, flags: &[&str]) -> Run {
    dir.put("w.yaml", subject).put("w.test.yaml", format!("cases:{cases}"));
    Run::of(dir.command(&[&["test", "w.yaml"], flags].concat()).spawn().unwrap())
}

#[track_caller]
pub fn assert_prints(run: &Run, code: i32, phrases: &[&str]) {
    assert_eq!(run.code, Some(code), "{}{}", run.out, run.err);
    for phrase in phrases {
        assert!(run.out.contains(phrase), "no `{phrase}` in: {}", run.out);
    }
}

#[test]
fn events_race_timers_on_the_simulated_clock() {
    let dir = TestDir::new();
    dir.put(
        "paid.jsonl",
        r#"{"specversion": "1.0", "id": "1", "source": "bank", "type": "paid", "data": 3}"#,
    );
    let race = workflow(
        "w",
        &[
            "race: {fork: {compete: true, branches: [paid: {listen: {to: {one: {with: {type: paid}}}}}, late: {wait: P30D}]}}",
            "stamp: {set: {got: '${ . }', at: '${ now | todate }'}}",
        ],
    );
    let cases = "
  - {name: in time, events: [{type: paid, data: 1, after: 29d}], expect: {output: {got: [1], at: '2030-01-30T00:00:00Z'}}}
  - name: delays add up
    events: [other, {$wait: 20d}, {type: paid, data: 2, after: 11d}]
    expect: {output: {got: {}, at: '2030-01-31T00:00:00Z'}}
    takes: {at_least: 30d, at_most: 30d}
  - {name: a file, now: '2040-05-05T00:00:00Z', events: paid.jsonl, expect: {output: {got: [3], at: '2040-05-05T00:00:00Z'}}}";
    assert_prints(&test(&dir, &race, cases, &["--crashes"]), 0, &["3 passed"]);
}

#[test]
fn a_case_can_expect_the_calls_and_their_order() {
    let book = format!("book: {{{POST}, metadata: {{compensate: [cancel: {{{POST}}}]}}}}");
    let subject = workflow("w", &[&format!("trip: {{try: [{book}, pay: {{{POST}}}], catch: {{}}}}")]);
    let run = |calls: &str| {
        let stubs = "{book: {result: 1}, cancel: {result: 1}, pay: {error: 402}}";
        let cases = format!("\n  - {{name: a, stubs: {stubs}, expect: {{calls: {calls}}}}}");
        test(&TestDir::new(), &subject, &cases, &["--crashes"])
    };
    assert_prints(&run("[book, pay, cancel]"), 0, &["1 passed"]);
    for wrong in ["[book, cancel, pay]", "[book, pay]", "[]"] {
        assert_prints(&run(wrong), 1, &["it has made other calls"]);
    }
    let misspelt = run("[bok]");
    assert!(format!("{}{}", misspelt.out, misspelt.err).contains("is named `bok`"), "{misspelt:?}");
}

#[test]
fn stubs_answer_under_retries_and_timeouts_and_nothing_is_touched() {
    let dir = TestDir::new();
    let ask = format!(
        "attempt: {{try: [ask: {{{POST}, timeout: {{after: PT1M}}}}], catch: {{retry: {{delay: PT1H, limit: {{attempt: {{count: 2}}}}}}}}}}"
    );
    let subject = workflow(
        "w",
        &[
            "log: {run: {shell: {command: touch log}, await: false}}",
            &ask,
            "print: {run: {shell: {command: touch ran}}}",
        ],
    );
    let cases = "
  - name: the third attempt counts
    input: {id: 7}
    stubs:
      ask: [{error: 503}, {result: late, after: 2m}, {result: '${ $meta.request.method } ${ $meta.request.body.id }'}]
      print: {result: 'got ${ . }'}
    expect: {output: got POST 7}
    takes: {at_least: 121m, at_most: 121m}
  - {name: a request, stubs: {ask: {error: 404}}, expect: {error: {type: communication, status: 404}}}
  - {name: a type of its own, stubs: {ask: {error: {type: 'urn:no', detail: sold out}}}, expect: {error: sold out}}
  - {name: a program, stubs: {ask: {result: 1}, print: {error: 3}}, expect: {error: {type: runtime, status: 500}}}
  - {name: no catch hides a missing stub, fails: add `ask` to the case's `stubs`, takes: 0s}";
    assert_prints(&test(&dir, &subject, cases, &[]), 0, &["5 passed"]);
    assert_eq!(dir.list(""), ["w.test.yaml", "w.yaml"]);
}

#[test]
fn functions_and_other_workflows_run_or_have_stubs() {
    let dir = TestDir::new();
    let tell = "tell: {emit: {event: {with: {type: told, data: '${ . }'}}}, output: {as: .data}}";
    dir.put(
        "child.yaml",
        workflow(
            "child",
            &["go: {listen: {to: {one: {with: {type: go}}}}}", &format!("inner: {{{POST}}}"), tell],
        ),
    );
    let run = "sub: {run: {workflow: {namespace: t, name: child, version: 1.0.0}}, timeout: {after: PT1H}}";
    let function = "{call: http, with: {method: get, endpoint: 'http://127.0.0.1:1/', headers: {key: '${ $secrets.key }'}}}";
    let subject = workflow("w", &[run, "look: {call: fetch}"])
        + &format!("use: {{secrets: [key], functions: {{fetch: {function}}}}}");
    let cases = "
  - name: the child runs
    events: [{type: go, after: 1m}]
    stubs: {inner: {result: 1}, fetch: {result: '${ . + 1 }'}}
    expect: {output: 2, emitted: [{type: told, data: 1}]}
  - {name: the child has a stub, stubs: {sub: {result: 5}, look: {result: '${ . + 1 }'}}, expect: {output: 6, emitted: []}}
  - {name: the child fails, events: [go], stubs: {inner: {error: 418}}, expect: {error: 418}}
  - {name: the child is late, events: [{type: go, after: 2h}], expect: {error: {type: timeout}, emitted: []}}";
    assert_prints(&test(&dir, &subject, cases, &["--crashes"]), 0, &["4 passed", "repeated: `inner`"]);
}

#[test]
fn a_case_that_fails_says_why() {
    let subject = workflow(
        "w",
        &[
            "get: {listen: {to: {one: {with: {type: paid}, correlate: {id: {from: .data, expect: '${ .id }'}}}}}}",
            "tell: {emit: {event: {with: {type: told, data: '${ 1 / .[0] }'}}}, output: {as: .data}}",
        ],
    );
    let cases = "
  - {name: a, input: {id: 1}, events: [{type: paid, data: 2}], expect: {output: 1}}
  - {name: b, input: {id: 1}, events: [{type: paid, data: 1}], expect: {output: 5, emitted: [other]}, takes: {at_least: 1s}}
  - {name: c, input: {id: 1}, events: [{type: paid, data: 1}], expect: {error: 500}}
  - {name: d, input: {id: 0}, events: [{type: paid, data: 0}], expect: {emitted: []}}
  - {name: e, input: {id: 0}, events: [{type: paid, data: 0}], expect: {error: {type: timeout}}}";
    let run = test(&TestDir::new(), &subject, cases, &[]);
    let phrases = [
        "would wait for ever\n        it waits for the event `paid`, in /do/0/get, where `.data` is",
        "-5\n        +1\n",
        "-{\"type\":\"other\"}\n        +{\"type\":\"told\"}\n",
        "which is less than 1s",
        "has not failed; its output is 1",
        "d\n        the workflow has failed: ",
        "e\n        the workflow has failed with another error",
    ];
    assert_prints(&run, 1, &phrases);
    run.fails(1, &["5 of 5 failed"]);
}

#[test]
fn an_endless_workflow_ends_its_case() {
    let dir = TestDir::new();
    let case = "\n  - {name: a, expect: {output: 1}}";
    for task in ["spin: {set: {a: 1}, then: spin}", "nap: {wait: PT1H, then: nap}"] {
        assert_prints(&test(&dir, &workflow("w", &[task]), case, &[]), 1, &["does not come to an end"]);
    }
    let listen = workflow("w", &["get: {listen: {to: {one: {with: {type: late}}}}}"]);
    let too_late = "\n  - {name: a, now: '9999-06-01T00:00:00Z', events: [{type: late, after: 365d}], expect: {output: 1}}";
    assert_prints(&test(&dir, &listen, too_late, &[]), 1, &["by the year 9999"]);
    let limited =
        workflow("w", &["outer: {do: [spin: {set: {a: 1}, then: spin}], timeout: {after: PT0.1S}}"]);
    assert_prints(&test(&dir, &limited, "\n  - {name: a, expect: {error: 408}}", &[]), 0, &["1 passed"]);
}

#[test]
fn mistakes_in_a_case_are_named_with_their_line() {
    let dir = TestDir::new();
    let subject = workflow("w", &[&format!("charge: {{{POST}}}")]);
    for (keys, phrase) in [
        ("stubs: {chrage: {result: 1}}, takes: 1s", "`charge`"),
        ("stubs: {charge: {after: 1s}}, takes: 1s", "either `result` or `error`"),
        ("expect: {outptu: 1}", "`output`"),
        ("expect: {output: 1, error: 500}", "one or the other"),
        ("expect: {emitted: paid}", "must be a list"),
        ("events: [{data: 1}], takes: 1s", "has no `type`"),
        ("events: none.jsonl, takes: 1s", "none.jsonl cannot be read"),
        ("input: 1", "checks nothing"),
    ] {
        test(&dir, &subject, &format!("\n  - {{name: a, {keys}}}"), &[])
            .fails(2, &["w.test.yaml:2:", phrase]);
    }
    dir.put("alone.yaml", subject);
    Run::of(dir.command(&["test", "alone.yaml"]).spawn().unwrap())
        .fails(2, &["write them in alone.test.yaml"]);
}

#[test]
fn a_folder_may_have_the_cases_of_flows_and_of_workflows() {
    let dir = TestDir::new();
    dir.put("jobs/w.yaml", workflow("w", &["one: {set: {a: 1}}"]));
    dir.put("jobs/w.test.yaml", "cases: [{name: wrong, expect: {output: {a: 2}}}]");
    dir.put("jobs/f.yaml", "steps: [read_file: in.jsonl, {name: save, write_file: out.jsonl}]");
    dir.put("jobs/f.test.yaml", "cases: [{name: right, input: [1], expect: {save: [1]}}]");
    let run = Run::of(dir.command(&["test", "jobs"]).spawn().unwrap());
    assert_prints(&run, 1, &["f.test.yaml: right", "w.test.yaml: wrong"]);
    run.fails(1, &["1 of 2 failed"]);
}

#[test]
fn undos_have_stubs_also_in_other_workflows() {
    let dir = TestDir::new();
    let undoable = |name: &str| {
        let tell = "tell: {emit: {event: {with: {type: '${ . }'}}}}";
        format!("{name}: {{{POST}, metadata: {{compensate: [un{name}: {{{POST}}}, {tell}]}}}}")
    };
    dir.put("child.yaml", workflow("child", &[&undoable("book"), &format!("confirm: {{{POST}}}")]));
    let run = "sub: {run: {workflow: {namespace: t, name: child, version: 1.0.0}}, timeout: {after: PT1H}}";
    let tasks = format!("[{}, {run}, pay: {{{POST}}}]", undoable("hold"));
    let catch = "{do: [done: {set: {undone: true}}]}";
    let subject = workflow("w", &[&format!("all: {{try: {tasks}, catch: {catch}}}")]);
    let case = |name: &str, stubs: &str, emitted: &str| {
        let usual =
            "hold: {result: 1}, book: {result: 1}, unhold: {result: unheld}, unbook: {result: unbooked}";
        let expect = format!("{{output: {{undone: true}}, emitted: {emitted}}}");
        format!("\n  - {{name: {name}, stubs: {{{usual}, {stubs}}}, expect: {expect}}}")
    };
    let cases = [
        case("a completed child", "confirm: {result: 1}, pay: {error: 402}", "[unbooked, unheld]"),
        case("a faulted child", "confirm: {error: 500}", "[unbooked, unheld]"),
        case("a running child", "confirm: {result: 1, after: 2h}", "[unbooked, unheld]"),
        case("a child with a stub", "sub: {result: 1}, pay: {error: 402}", "[unheld]"),
    ];
    let run = test(&dir, &subject, &cases.concat(), &["--crashes"]);
    assert_prints(&run, 0, &["4 passed", "repeated: `unbook`", "repeated: `unhold`"]);
}
