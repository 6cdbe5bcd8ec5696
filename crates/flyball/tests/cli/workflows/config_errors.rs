use super::named;
use crate::test_dir::{TestDir, steps};

#[test]
fn a_mistake_is_found_before_anything_runs_and_has_its_position() {
    let cases = [
        ("sett: {}", "5:7: there is no task `sett`; did you mean `set`?"),
        ("set: {a: '${ .b | lenght }'}", "5:25: there is no function `lenght`"),
        ("set: {a: '${ $item }'}", "5:20: "),
        (
            "set: {}\n      then: frist",
            "6:13: `then` can only lead to a task in the same list, not to `frist`; did you mean `first`?",
        ),
        ("set: {}\n      wait: PT1S", "6:7: a `set` task has no key `wait`"),
        ("wait: soon", "5:13: \"soon\" is not a duration"),
        ("wait: {second: 1}", "5:14: a duration has no key `second`; did you mean `seconds`?"),
        ("set: {}\n      metadata: {compensate: release}", "6:30: `compensate` must be a list of tasks"),
        ("set: {}\n      metadata: {compensate: [a: {sett: {}}]}", "6:35: there is no task `sett`"),
        ("set: {}\n      metadata: {compensate: [a: {set: {}, then: first}]}", "6:50: `then` can only lead"),
        (
            "set: {}\n      metadata: {compensate: [a: {set: {}, metadata: {compensate: []}}]}",
            "6:67: an undo is never undone itself",
        ),
        ("set: {}\n      compensate: []", "6:19: `compensate` belongs under the task's `metadata`"),
        ("call: grpc", "5:13: `call: grpc` is not supported"),
        ("call: asyncapi", "5:13: `call: asyncapi` is not supported"),
        ("call: notify", "5:13: `use.functions` has no `notify`"),
        ("run: {container: {image: x}}", "5:13: `container` is not supported"),
        (
            "run: {workflow: {namespace: a, name: b}}",
            "5:23: no file in this one's folder holds the workflow a/b",
        ),
        ("call: http\n      with: {method: get}", "6:13: an HTTP call needs `endpoint`"),
        ("listen: {to: {one: {with: {type: a}}, all: []}}", "5:20: `to` needs exactly one of"),
        (
            "set: {}\n      input: {schema: {document: {type: nothing}}}",
            "6:34: this is not a valid JSON Schema",
        ),
    ];
    for (task, expected) in cases {
        let dir = TestDir::new();
        let text = named(
            "main",
            &format!("do:\n  - first: {{run: {{shell: {{command: touch ran}}}}}}\n  - second:\n      {task}"),
        );
        dir.run(&text, &[]).fails(2, &[&format!("flow.yaml:{expected}")]);
        assert!(!dir.path("ran").exists());
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name_also_through_a_flow() {
    let dir = TestDir::new();
    dir.put("w.yaml", named("main", "use: {extensions: []}\ndo: []"));
    dir.run(&steps(&["generate: 1", "workflow: w.yaml"]), &[])
        .fails(2, &["flow.yaml:3:", "w.yaml:2:7: `extensions` is not supported"]);
    dir.run(&named("main", "do: []").replace("1.0.3", "0.8"), &[])
        .fails(2, &["1:17: Flyball reads the DSL 1.0.3, not 0.8"]);
    dir.run(&named("main", "do:\n  - a:\n    set: {}"), &[]).fails(2, &["3:5: write each task as `- NAME:`"]);
}
