//! Seeded random workflows, on a simulated clock.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use flyball_json::Value;
use flyball_workflow::{Awaited, Instance, Note};

use crate::support::{Simulated, Storage, library};

fn tasks(random: &mut Rng, depth: u8, may_leave: bool, may_undo: bool) -> String {
    let task = |index| {
        let mut inner = |may_leave| tasks(random, depth.saturating_sub(1), may_leave, may_undo);
        let (first, second, branches) =
            if depth > 0 { (inner(true), inner(true), inner(false)) } else { Default::default() };
        let kind = match random.u8(..if depth > 0 { 13 } else { 7 }) {
            0 => "set: '[range(600)]', export: {as: '{n: ($context.n + 1), big: .}'}".into(),
            1 => format!("wait: {{milliseconds: {}}}", random.u8(..5)),
            2 => {
                format!("emit: {{event: {{with: {{type: e{}, data: '${{ $context.n }}'}}}}}}", random.u8(..2))
            }
            3 => format!(
                "listen: {{to: {{one: {{with: {{type: e{}}}}}}}}}, timeout: {{after: PT0.004S}}",
                random.u8(..2)
            ),
            4 => format!("run: {{shell: {{command: x}}}}, metadata: {{yield: {}}}", random.bool()),
            5 => "if: $context.n == 1, raise: {error: {type: x, status: 400}}".into(),
            6 => "set: '${ $context.big | length }'".into(),
            7 | 8 => format!("fork: {{compete: {}, branches: {branches}}}", random.bool()),
            9 => format!("for: {{in: '[1, 2]'}}, do: {first}"),
            10 => format!(
                "try: {first}, catch: {{do: {second}, retry: {{delay: PT0.001S, limit: {{attempt: {{count: 1}}}}}}}}"
            ),
            11 => format!(
                "listen: {{to: {{any: [with: {{type: e0}}], until: length > 1}}}}, foreach: {{do: {first}}}, timeout: {{after: PT0.02S}}"
            ),
            _ => format!("do: {first}, timeout: {{after: PT0.006S}}"),
        };
        let then = if may_leave && random.u8(..12) == 0 {
            random.choice(["exit", "end"]).unwrap()
        } else {
            "continue"
        };
        let kind = if may_undo && !kind.contains("metadata: {yield") && random.bool() {
            let undo_depth = random.u8(..2);
            format!("{kind}, metadata: {{compensate: {}}}", tasks(random, undo_depth, true, false))
        } else {
            kind
        };
        format!("{{t{index}: {{{kind}, then: {then}}}}}")
    };
    format!("[{}]", (0..3).map(task).collect::<Vec<_>>().join(", "))
}

fn workflow(seed: u64) -> String {
    workflow_with(seed, false)
}

fn workflow_with(seed: u64, may_undo: bool) -> String {
    format!(
        "document: {{dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}}\ndo: {}",
        tasks(&mut Rng::with_seed(seed), 3, true, may_undo)
    )
}

/// The same tasks in a race with branches that never end, which make the instance large enough for a journal.
fn enlarged(small: &str) -> String {
    let idle = |n| format!("i{n}: {{listen: {{to: {{one: {{with: {{type: never}}}}}}}}}}");
    let idle = (0..40).map(idle).collect::<Vec<_>>().join(", ");
    let (head, tasks) = small.split_once("\ndo: ").unwrap();
    format!("{head}\ndo: [race: {{fork: {{compete: true, branches: [{idle}, all: {{do: {tasks}}}]}}}}]")
}

/// Runs to the end, resuming after the first two faults and compensating after the third. Calls take 3 ms. With `restore_every`, each turn is saved,
/// and every so many start from JSON.
fn play(text: &str, restore_every: Option<usize>) -> (Vec<(usize, Note)>, Result<Value, Value>) {
    let library = library(text).unwrap();
    let workflow = library.get("w.yaml").unwrap();
    let mut world = Simulated { is_hasty: restore_every.is_some(), ..Simulated::default() };
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    let mut storage = Storage::default();
    let mut resumptions = 0;
    let mut turns = 0;
    let mut calls = BTreeMap::new();
    loop {
        let now = world.now;
        let is_incremental = instance.is_incremental();
        let due = instance.advance(workflow, &mut world, now);
        let awaited: HashSet<_> = instance.awaited(workflow).into_iter().map(Awaited::serial).collect();
        assert_eq!(instance.has_calls(), !awaited.is_empty());
        if is_incremental {
            let changed = instance.changed_waits();
            let before = HashSet::from_iter(calls.keys().copied());
            assert!(awaited.symmetric_difference(&before).all(|serial| changed.contains(serial)));
        }
        if let Some(every) = restore_every {
            storage.save(&mut instance);
            turns += 1;
            if turns % every == 0 {
                instance = storage.restore().unwrap();
            }
        }
        match instance.ending() {
            Some(Err(_)) if resumptions < 2 => {
                resumptions += 1;
                instance.resume(workflow, &mut world, now);
                continue;
            }
            Some(Err(fault)) if instance.has_undos() && !instance.is_undoing_all() => {
                instance.compensate(workflow, &fault);
                continue;
            }
            Some(result) => {
                assert!(result.is_err() || instance.termination().is_none() || !instance.has_undos());
                return (
                    world.notes,
                    result.map(|output| output.type_name().into()).map_err(|fault| fault.to_value()),
                );
            }
            None => {}
        }
        calls.retain(|serial, _| awaited.contains(serial));
        for serial in awaited {
            calls.entry(serial).or_insert(now + 3000);
        }
        world.now = calls.values().copied().chain(due).min().expect("every wait has an end");
        for (&serial, &time) in calls.iter().filter(|(_, time)| **time <= world.now) {
            instance.answer(serial, Ok(instance.call(workflow, serial).unwrap().id.into()), time);
        }
    }
}

#[test]
fn being_stored_and_interrupted_changes_nothing() {
    let mut completed = 0;
    for seed in 0..300 {
        let text = workflow(seed);
        let straight = play(&text, None);
        assert_eq!(straight, play(&text, Some(1)), "seed {seed}");
        completed += usize::from(straight.1.is_ok());
    }
    assert!((30..290).contains(&completed), "{completed}");
}

#[test]
fn being_stored_as_a_journal_changes_nothing() {
    let library = library(&enlarged(&workflow(0))).unwrap();
    let workflow = library.get("w.yaml").unwrap();
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    instance.advance(workflow, &mut Simulated::default(), 0);
    assert!(instance.save().unwrap().state.contains("journal"));

    for seed in 0..80 {
        let text = enlarged(&workflow_with(seed, false));
        let straight = play(&text, None);
        for every in [3, 10, usize::MAX] {
            assert_eq!(straight, play(&text, Some(every)), "seed {seed}, restored every {every}");
        }
    }
}

#[test]
fn being_stored_changes_nothing_about_what_is_undone() {
    let mut undoing = 0;
    for seed in 0..60 {
        let plain = workflow_with(seed, true);
        let (head, tasks) = plain.split_once("\ndo: ").unwrap();
        // Without these events, most would time out before they have anything to undo.
        let emit = "emit: {event: {with: {type: '${ \"e\\($item % 2)\" }'}}}";
        let events = format!("events: {{for: {{in: '[range(40)]'}}, do: [one: {{{emit}}}]}}");
        let body =
            format!("[{events}, all: {{do: {tasks}}}, fail: {{raise: {{error: {{type: x, status: 400}}}}}}]");
        let small = match seed % 2 {
            0 => format!("{head}\ndo: {body}"),
            _ => format!("{head}\ndo: [saga: {{try: {body}, catch: {{}}}}]"),
        };
        for text in [enlarged(&small), small] {
            let straight = play(&text, None);
            for every in [1, 7] {
                assert_eq!(straight, play(&text, Some(every)), "seed {seed}, restored every {every}");
            }
            undoing += usize::from(straight.0.iter().any(|(_, note)| *note == Note::Undone));
        }
    }
    assert!(undoing > 30, "{undoing}");
}

#[test]
fn a_damaged_definition_is_refused_or_read_but_never_panics() {
    let mut random = Rng::with_seed(7);
    let mut refused = 0;
    for seed in 0..400 {
        let text = workflow(seed);
        let mut words: Vec<_> = text.split_inclusive([' ', '{', '[', ':', ',']).collect();
        let (from, to) = (random.usize(..words.len()), random.usize(..words.len()));
        words[to] = if random.bool() { words[from] } else { "" };
        refused += usize::from(library(&words.concat()).is_none());
    }
    assert!((100..400).contains(&refused), "{refused}");
}
