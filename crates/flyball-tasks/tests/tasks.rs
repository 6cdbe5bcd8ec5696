//! `task_graph` in small flows, on a simulated clock.

use flyball_component::{Registry, Services};
use flyball_flow::Environment;
use flyball_flow::testing::Suite;
use serde_json::{Value, json};

const WORK: &str = "delay: '${ .seconds }s'";

/// Runs one case of `flyball test` on a flow whose source is followed by `steps`.
#[track_caller]
fn check(steps: &str, case: &str) {
    let folder = tempfile::tempdir().unwrap();
    let tests = folder.path().join("flow.test.yaml");
    std::fs::write(folder.path().join("flow.yaml"), format!("steps: [generate: 1, {steps}]")).unwrap();
    std::fs::write(&tests, format!("cases: [{{name: only, {case}}}]")).unwrap();
    let mut registry = Registry::default();
    flyball_operators::register(&mut registry);
    flyball_tasks::register(&mut registry);
    let suite = Suite::run(&tests, &Environment::new(Services::default(), registry)).unwrap();
    assert_eq!(suite.results[0].failures, Vec::<String>::new(), "{steps} {case}");
}

fn takes(seconds: u32) -> String {
    format!("takes: {{at_least: {seconds}s, at_most: {seconds}.5s}}")
}

#[test]
fn the_longest_remaining_path_goes_first() {
    let tasks =
        "[{id: a, seconds: 5}, {id: b, seconds: 5}, {id: c, seconds: 1}, {id: d, seconds: 10, needs: c}]";
    check(
        &format!(
            "task_graph: {{max_parallel: 2, estimate: .seconds, steps: [{WORK}]}}, {{name: out, map: 'sort_by(.started) | map(.id)'}}"
        ),
        &format!("input: [{tasks}], expect: {{out: [[a, c, d, b]]}}, {}", takes(11)),
    );
}

#[test]
fn a_second_message_goes_by_the_times_that_the_first_has_taken() {
    let tasks = "[{id: a, seconds: 5}, {id: b, seconds: 5}, {id: c, seconds: 10}]";
    check(
        &format!("task_graph: {{max_parallel: 2, steps: [{WORK}]}}"),
        &format!("input: [{tasks}, {tasks}], {}", takes(15 + 10)),
    );
}

#[test]
fn a_failure_skips_only_what_needs_its_success() {
    let tasks = "[{id: 1, bad: true}, {id: 2, needs: ['1']}, {id: 3, needs: [2]}, {id: 4}, {id: 5, needs: [3, 4], needs_success: false}]";
    check(
        "{name: all, task_graph: {steps: [map: 'if .bad then error(\"no\") else .id * 10 end']}}, \
         {name: out, input: all.error, map: '.error.tasks | map([.id, .status, .result // .error.status])'}",
        &format!(
            "input: [{tasks}], expect: {{out: [[[1, failed, 400], [2, skipped, 424], [3, skipped, 424], [4, succeeded, 40], [5, succeeded, 50]]]}}"
        ),
    );
}

#[test]
fn a_list_that_is_no_graph_fails_before_anything_runs() {
    for (tasks, phrase) in [
        ("[{id: a, needs: [c]}, {id: b, needs: [c]}, {id: c, needs: [b]}]", "cycle: `c` needs `b` needs `c`"),
        ("[{id: a, needs: a}]", "cycle: `a` needs `a`"),
        ("[{id: 1}, {id: '1'}]", "`1` is repeated, in tasks 1 and 2"),
        ("[{id: facts}, {id: b, needs: [fact]}]", "did you mean `facts`"),
        ("[{id: a}, {name: b}]", "(task 2 of the list)"),
        ("[{id: a}, 7]", "not null"),
    ] {
        check(
            &format!(
                "{{name: all, task_graph: {{steps: [delay: 1h]}}}}, {{name: out, input: all.error, map: '.error.detail | contains(\"{phrase}\") // .'}}"
            ),
            &format!("input: [{tasks}], expect: {{out: [true]}}, takes: {{at_most: 1s}}"),
        );
    }
    check("{name: out, task_graph: {steps: [map: .]}}", "input: [[]], expect: {out: [[]]}");
}

#[test]
fn a_task_that_waits_for_a_lock_leaves_its_place_even_deep_inside_its_steps() {
    let tasks = "[{id: a, lock: x}, {id: b, lock: x}, {id: c, lock: x}, {id: d}, {id: e}, {id: f}]";
    let locked = "{delay: 10s, synchronized: '${ .lock }'}";
    for steps in [locked.to_string(), format!("{{scope: {{steps: [{locked}]}}, synchronized: '${{ .id }}'}}")]
    {
        check(
            &format!(
                "task_graph: {{max_parallel: 2, steps: [{steps}]}}, {{name: out, map: 'map(.seconds) | unique'}}"
            ),
            &format!("input: [{tasks}], expect: {{out: [[10]]}}, {}", takes(30)),
        );
    }
}

#[test]
fn a_task_keeps_its_place_while_a_branch_of_it_works() {
    let steps = "{name: first, map: .}, {delay: 1s, synchronized: x}, {input: first, delay: 10s}";
    check(
        &format!("task_graph: {{max_parallel: 2, steps: [{steps}]}}"),
        "input: [[{id: a}, {id: b}, {id: c}, {id: d}]], takes: {at_least: 20s, at_most: 23s}",
    );
}

#[test]
fn parts_of_tasks_that_wait_for_one_lock_do_not_hold_up_its_holder() {
    let steps = "split: '[1, 2, 3]', {delay: 1s, synchronized: x, concurrency: 2}, join: {}";
    check(
        &format!("task_graph: {{max_parallel: 1, steps: [{steps}]}}"),
        &format!("input: [[{{id: a}}, {{id: b}}, {{id: c}}]], {}", takes(9)),
    );
}

#[test]
fn graphs_inside_tasks_share_locks_without_a_deadlock() {
    let inner =
        "task_graph: {tasks: '[{id: 1}, {id: 2}]', max_parallel: 1, steps: [{delay: 1s, synchronized: x}]}";
    check(
        &format!("task_graph: {{max_parallel: 2, steps: [{inner}]}}"),
        &format!("input: [[{{id: a}}, {{id: b}}, {{id: c}}]], {}", takes(6)),
    );
}

#[test]
fn a_retry_of_the_whole_graph_runs_only_what_is_left() {
    let steps = "{scope: {steps: [delay: '${ .seconds }s']}, timeout: 50s}";
    check(
        &format!(
            "{{name: all, task_graph: {{max_parallel: 1, steps: [{steps}]}}, retry: {{attempts: 3, delay: 1ms}}}}, {{name: out, input: all.error, map: '[.error.tasks[].status]'}}"
        ),
        &format!(
            "input: [[{{id: a, seconds: 20}}, {{id: b, seconds: 60}}]], expect: {{out: [[succeeded, failed]]}}, {}",
            takes(20 + 3 * 50)
        ),
    );
}

#[test]
fn auto_widens_while_tasks_get_no_slower() {
    check(
        "task_graph: {tasks: '[range(2000) | {id: .}]', steps: [delay: 1s]}",
        "input: [1], takes: {at_least: 8s, at_most: 100s}",
    );
}

#[test]
fn seeded_graphs_keep_their_order_their_limit_and_their_locks() {
    // Times are whole seconds, so the starts and ends can be compared exactly.
    let times = "map({key: .id, value: ((.started[:19] + \"Z\" | fromdate) as $start | {$start, end: ($start + .seconds)} + .result)}) | from_entries";
    let running = "[.[] as $task | [.[] | select(.start <= $task.start and $task.start < .end)]]";
    let rules = format!(
        "{times} | . as $all | [all(.[]; .start >= $all[.needs[]].end), ({running} | all(length <= 3), all(map(.lock // empty) | length == (unique | length)))]"
    );
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let task = |number: usize| {
            let needs =
                Vec::from_iter((0..number).filter(|_| random.u8(..8) == 0).map(|need| format!("t{need}")));
            let lock = random.choice([json!("x"), json!("y"), Value::Null]).unwrap();
            json!({"id": format!("t{number}"), "needs": needs, "lock": lock, "seconds": random.u8(1..9)})
        };
        let tasks = Value::from_iter((0..25).map(task));
        check(
            &format!(
                "task_graph: {{max_parallel: 3, steps: [{{{WORK}, synchronized: '${{ .lock }}'}}]}}, {{name: out, map: '{rules}'}}"
            ),
            &format!("input: [{tasks}], expect: {{out: [[true, true, true]]}}"),
        );
    }
}
