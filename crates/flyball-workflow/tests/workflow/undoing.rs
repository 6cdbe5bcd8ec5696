//! Compensation and `Retry-After`. Each scenario is also restored after every turn, in both of its stored forms.

use std::collections::HashSet;
use std::time::Duration;

use flyball_json::{Object, Value};
use flyball_workflow::{Action, ExpressionConfig, Instance, Library, Problem, Time};

use crate::support::{Simulated, Storage, library};

const HEAD: &str = "document: {dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}";

/// What an operator does when the instance has faulted.
#[derive(Clone, Copy)]
enum Operator {
    Resumes,
    Compensates,
}

#[derive(Debug, Default, PartialEq)]
struct Played {
    /// The arguments of the calls, with `!` for each fault of the instance.
    words: Vec<String>,
    ids: Vec<String>,
    times: Vec<Time>,
    termination: Option<Value>,
}

/// A task that calls with `word`, and gives that as its output.
fn call(word: &str) -> String {
    format!("run: {{shell: {{command: x, arguments: ['{word}']}}}}")
}

fn undone_by(task: &str, undo: &str) -> String {
    format!("{task}, metadata: {{compensate: [{undo}]}}")
}

/// Its undo calls with `-` and its output.
fn undoable(word: &str) -> String {
    undone_by(&call(word), &format!("undo: {{{}}}", call(r#"${ "-" + . }"#)))
}

fn list(tasks: &[&str]) -> String {
    let items = tasks.iter().enumerate().map(|(index, task)| format!("t{index}: {{{task}}}"));
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn caught(tasks: &[&str]) -> String {
    format!("try: {}, catch: {{do: {}}}", list(tasks), list(&[&call("catch")]))
}

fn retried(tasks: &[&str]) -> String {
    let retry = "{limit: {attempt: {count: 1}}}";
    format!("try: {}, catch: {{retry: {retry}, do: {}}}", list(tasks), list(&[&call("catch")]))
}

/// One call is answered in each turn. `fail` always fails, `flaky` does the first time, and `busy` asks for a wait.
fn play_once(tasks: &str, operator: &[Operator], input: Value, is_restored: bool) -> Played {
    let library = library(&format!("{HEAD}\ndo: {tasks}")).unwrap();
    let workflow = library.get("w.yaml").unwrap();
    let mut world = Simulated { is_hasty: is_restored, ..Simulated::default() };
    let mut instance = Instance::new(workflow, "id", input, 1, 0);
    let mut storage = Storage::default();
    let mut operator = operator.iter();
    let mut played = Played::default();
    let mut now = 0;
    loop {
        let due = instance.advance(workflow, &mut world, now);
        if is_restored {
            storage.save(&mut instance);
            instance = storage.restore().unwrap();
        }
        if let Some(ending) = instance.ending() {
            played.words.extend(ending.is_err().then(|| "!".into()));
            match (ending, operator.next()) {
                (Err(_), Some(Operator::Resumes)) => instance.resume(workflow, &mut world, now),
                (Err(fault), Some(Operator::Compensates)) => instance.compensate(workflow, &fault),
                _ => {
                    return Played {
                        termination: instance.termination().map(|why| why.to_value()),
                        ..played
                    };
                }
            }
            continue;
        }
        let awaited = instance.awaited(workflow).into_iter().map(|awaited| awaited.serial()).min();
        let Some(serial) = awaited.filter(|_| due != Some(now)) else {
            now = due.unwrap();
            continue;
        };
        let call = instance.call(workflow, serial).unwrap();
        let Action::Program(program) = call.action else { panic!("only programs are called") };
        let word = program.words.last().unwrap().clone();
        let failure = Problem::new("communication", 503, "no");
        let result = match word.as_str() {
            "fail" => Err(failure),
            "flaky" if !played.words.contains(&word) => Err(failure),
            "busy" => Err(failure.with_retry_after(Duration::from_millis(6500))),
            _ => Ok(word.as_str().into()),
        };
        instance.answer(serial, result, now);
        played.words.push(word);
        played.ids.push(call.id);
        played.times.push(now);
    }
}

#[track_caller]
fn play(tasks: &[&str], operator: &[Operator], expected: &str) -> Played {
    let straight = play_once(&list(tasks), operator, Value::Null, false);
    assert_eq!(straight.words.join(" "), expected);
    // The second input is stored in each frame, which makes the instance large enough for a journal.
    for input in [Value::Null, "x".repeat(5000).into()] {
        assert_eq!(straight, play_once(&list(tasks), operator, input, true));
    }
    straight
}

#[test]
fn the_completed_tasks_of_a_try_are_undone_latest_first_and_then_it_catches() {
    let skipped = format!("if: 'false', {}", undoable("skipped"));
    let body = caught(&[&undoable("a"), &skipped, &undoable("b"), &undoable("fail"), &undoable("never")]);
    let played = play(&[&undoable("outside"), &body, &call("on")], &[], "outside a b fail -b -a catch on");
    assert_eq!(HashSet::<_>::from_iter(&played.ids).len(), played.ids.len());
}

#[test]
fn nothing_is_undone_without_a_fault_that_is_caught() {
    play(&[&caught(&[&undoable("a")])], &[], "a");
    let tasks = list(&[&undoable("a"), &call("flaky")]);
    for catch in ["{errors: {with: {status: 404}}}", "{retry: {limit: {attempt: {count: 0}}}}"] {
        play(&[&format!("try: {tasks}, catch: {catch}")], &[Operator::Resumes], "a flaky ! flaky");
    }
}

#[test]
fn an_undo_has_the_transformed_output_and_the_variables_of_its_task() {
    let undo = format!("undo: {{{}}}", call(r#"${ "\(.)/\($row)/\($item)/\($index)" }"#));
    let task = undone_by(&format!("{}, output: {{as: ascii_upcase}}", call("${ $item }")), &undo);
    let inner = format!(r#"for: {{in: '["x", "y"]'}}, do: {}"#, list(&[&task]));
    let outer = format!("for: {{each: row, in: '[1, 2]'}}, do: {}", list(&[&inner]));
    play(&[&caught(&[&outer, &call("fail")])], &[], "x y x y fail Y/2/y/1 X/2/x/0 Y/1/y/1 X/1/x/0 catch");
}

#[test]
fn branches_are_undone_in_the_order_in_which_their_tasks_completed() {
    let left = format!("do: {}", list(&[&undoable("a"), &undoable("c"), &undoable("cancelled")]));
    let right = format!("do: {}", list(&[&undoable("b"), &call("fail")]));
    let fork = |right: &str| format!("fork: {{branches: {}}}", list(&[&left, right]));
    play(&[&caught(&[&fork(&right)])], &[], "a b c fail -c -b -a catch");

    let own = caught(&[&undoable("b"), &call("fail")]);
    play(&[&fork(&own)], &[], "a b c fail cancelled -b catch");
}

#[test]
fn an_outer_try_undoes_what_the_inner_ones_have_left() {
    let passed = caught(&[&undoable("a")]);
    let mended = format!(
        "try: {}, catch: {{do: {}}}",
        list(&[&undoable("b"), &call("fail")]),
        list(&[&undoable("c")])
    );
    let group =
        undone_by(&format!("do: {}", list(&[&undoable("d")])), &format!("all: {{{}}}", call("-group")));
    play(
        &[&caught(&[&passed, &mended, &group, &call("fail")])],
        &[],
        "a b fail -b c d fail -group -d -c -a catch",
    );
}

#[test]
fn a_task_that_retries_have_repeated_is_undone_once() {
    let played = play(&[&retried(&[&undoable("a"), &call("fail")])], &[], "a fail a fail -a catch");
    assert_eq!(played.ids[0], played.ids[2]);

    // Only the first attempt gets as far as `b`.
    let guard = "if: $context.seen, raise: {error: {type: x, status: 400}}";
    let mark = "set: {}, export: {as: '{seen: true}'}";
    play(&[&retried(&[guard, mark, &undoable("b"), &call("fail")])], &[], "b fail -b catch");
}

#[test]
fn a_task_that_is_done_again_after_its_undo_has_a_new_id() {
    let inner = format!("try: {}, catch: {{}}", list(&[&undoable("a"), &call("fail")]));
    let played = play(&[&retried(&[&inner, &call("flaky")])], &[], "a fail -a flaky a fail -a flaky");
    let is_repeat: Vec<_> = (0..4).map(|at| played.ids[at] == played.ids[at + 4]).collect();
    assert_eq!(is_repeat, [false, true, false, true]);
}

#[test]
fn a_failing_undo_faults_the_instance_and_is_resumed_with_its_id() {
    let fragile = undone_by(&call("b"), &format!("first: {{{}}}, second: {{{}}}", call("-b"), call("flaky")));
    let inner = caught(&[&undoable("a"), &fragile, &undoable("c"), &call("fail")]);
    let played = play(&[&caught(&[&inner])], &[Operator::Resumes], "a b c fail -c -b flaky ! flaky -a catch");
    assert_eq!(played.ids[6], played.ids[7]);
}

#[test]
fn an_undo_that_a_fault_beside_it_cancels_is_done_again_with_its_ids() {
    let undo = format!("first: {{{}}}, pause: {{wait: PT2S}}, second: {{{}}}", call("-a"), call("--a"));
    let inner = caught(&[&undone_by(&call("a"), &undo), &call("fail")]);
    let beside = format!("do: {}", list(&["wait: PT1S", &call("fail")]));
    let fork = format!("fork: {{branches: {}}}", list(&[&inner, &beside]));
    let played = play(&[&caught(&[&fork])], &[], "a fail -a fail -a --a catch");
    assert_eq!(played.ids[2], played.ids[4]);

    let played = play(&[&retried(&[&fork])], &[], "a fail -a fail -a --a a fail -a fail -a --a catch");
    assert_ne!(played.ids[0], played.ids[6]);
}

#[test]
fn undos_that_a_race_or_an_end_cuts_off_are_finished() {
    let undo = format!("first: {{{}}}, pause: {{wait: PT2S}}, second: {{{}}}", call("-b"), call("--b"));
    let loser = caught(&[&undoable("a"), &undone_by(&call("b"), &undo), &call("fail")]);
    let fork = |compete: bool, left: &str, wait: &str, last: &str| {
        let right = format!("do: {}", list(&[wait, last]));
        format!("fork: {{compete: {compete}, branches: {}}}", list(&[left, &right]))
    };
    let race = fork(true, &loser, "wait: PT1S", &undoable("won"));
    let played =
        play(&[&undoable("kept"), &race, &call("${ . }")], &[], "kept a b fail -b won -b --b -a won");
    assert_eq!(played.ids[4], played.ids[6]);

    let outer = fork(true, &race, "wait: PT2S", &call("outer"));
    play(&[&outer, &call("${ . }")], &[], "a b fail -b won -b outer -b --b -a outer");
    let ending = fork(false, &loser, "wait: PT1S", "set: {}, then: end");
    play(&[&undoable("kept"), &ending, &call("never")], &[], "kept a b fail -b -b --b -a");
}

#[test]
fn what_another_attempt_has_done_in_the_same_place_is_undone_too() {
    let mark = "set: {}, export: {as: '{seen: true}'}";
    let by_variable = undone_by("set: {}", &format!("undo: {{{}}}", call(r#"${ "-" + $item }"#)));
    for (task, expected) in [(undoable("${ $item }"), "a b fail c fail"), (by_variable, "fail fail")] {
        let items = r#"'if $context.seen then ["c"] else ["a", "b"] end'"#;
        let each = format!("for: {{in: {items}}}, do: {}", list(&[&task]));
        let played =
            play(&[&retried(&[&each, mark, &call("fail")])], &[], &format!("{expected} -c -b -a catch"));
        assert_eq!(HashSet::<_>::from_iter(played.ids.iter().rev().take(4)).len(), 4);
    }
}

#[test]
fn a_task_keeps_its_id_and_its_one_undo_when_a_retry_jumps_to_it() {
    let switch = "switch: [again: {when: $context.seen, then: t2}]";
    let mark = "set: {}, export: {as: '{seen: true}'}";
    let played =
        play(&[&retried(&[switch, mark, &undoable("a"), &call("fail")])], &[], "a fail a fail -a catch");
    assert_eq!(played.ids[0], played.ids[2]);
}

#[test]
fn a_task_whose_output_or_export_fails_is_undone() {
    for (flow, undo) in [
        ("output: {as: error}", "-a"),
        ("output: {as: ascii_upcase, schema: {document: {type: number}}}", "-a"),
        ("output: {as: ascii_upcase}, export: {as: error}", "-A"),
    ] {
        let task = format!("{}, {flow}", undoable("a"));
        play(&[&caught(&[&task])], &[], &format!("a {undo} catch"));
        play(&[&task], &[Operator::Resumes, Operator::Compensates], &format!("a ! a ! {undo}"));
    }
}

#[test]
fn an_undo_can_retry_and_can_end_early() {
    let undo = format!(
        "u: {{{}}}, stop: {{set: {{}}, then: end}}, v: {{{}}}",
        retried(&[&call("flaky")]),
        call("never")
    );
    let body = caught(&[&undoable("a"), &undone_by(&call("b"), &undo), &call("fail")]);
    play(&[&body, &call("on")], &[], "a b fail flaky flaky -a catch on");
}

#[test]
fn a_terminated_instance_undoes_everything_and_catches_nothing() {
    let fragile = undone_by(&call("b"), &format!("undo: {{{}}}", call("flaky")));
    let tasks = [&*undoable("a"), &caught(&[&fragile, &undoable("c")]), &call("fail"), &call("never")];
    let played =
        play(&tasks, &[Operator::Compensates, Operator::Resumes], "a b c fail ! -c flaky ! flaky -a");
    assert_eq!(played.termination.unwrap().field("instance"), Some(&"/do/2/t2".into()));
}

#[test]
fn a_retry_waits_as_long_as_the_error_asks_unless_that_passes_its_limit() {
    let task = |retry| format!("try: {}, catch: {{retry: {{{retry}}}, then: exit}}", list(&[&call("busy")]));
    for (delay, seconds) in [("PT1S", 7), ("PT9S", 9)] {
        let played =
            play(&[&task(format!("delay: {delay}, limit: {{attempt: {{count: 1}}}}"))], &[], "busy busy");
        assert_eq!(played.times[1] / 1_000_000, seconds);
    }
    play(&[&task("limit: {duration: PT5S}".into())], &[], "busy");
}

#[test]
fn an_instance_from_before_compensate_had_a_meaning_goes_on() {
    let text =
        |metadata| format!("{HEAD}\ndo: [a: {{wait: PT1S, metadata: {metadata}}}, b: {{set: {{b: 1}}}}]");
    let old = library(&text("{}")).unwrap();
    let old = old.get("w.yaml").unwrap();
    let mut instance = Instance::new(old, "id", Value::Null, 1, 0);
    let due = instance.advance(old, &mut Simulated::default(), 0).unwrap();
    let mut storage = Storage::default();
    assert!(!storage.save(&mut instance).state.contains("undo"));

    for metadata in ["{compensate: by hand}", "{compensate: [undo: {set: {}}]}"] {
        let files = Value::from(Object::from_iter([("w.yaml", text(metadata).into())]));
        let library =
            Library::restore_started(&files.to_string(), "w.yaml", &ExpressionConfig::default()).unwrap();
        let mut instance = storage.restore().unwrap();
        instance.advance(library.get("w.yaml").unwrap(), &mut Simulated::default(), due);
        assert_eq!(instance.ending().unwrap().unwrap().to_string(), r#"{"b":1}"#);
    }
}
