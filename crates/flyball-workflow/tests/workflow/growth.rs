//! Ten times the items, branches or events is about ten times the work.

use flyball_json::Value;
use flyball_workflow::{Event, Instance, Library};

use crate::support::{Simulated, Storage, library};

struct Work {
    written_bytes: usize,
    /// How often an event was searched for.
    searches: usize,
    /// How many branches and waits the owner of the instance had to look at.
    visits: usize,
    output: Value,
}

fn read(tasks: &str) -> Library {
    library(&format!("document: {{dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}}\ndo: {tasks}")).unwrap()
}

/// Runs to the end. Whenever it has no timer, its first call is answered, or else the next numbered event comes.
fn work(tasks: &str) -> Work {
    let library = read(tasks);
    let workflow = library.get("w.yaml").unwrap();
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    let mut world = Simulated::default();
    let mut storage = Storage::default();
    let mut visits = 0;
    let mut now = 0;
    for turn in 0.. {
        let is_incremental = instance.is_incremental();
        let due = instance.advance(workflow, &mut world, now);
        if instance.ending().is_some() {
            break;
        }
        visits += if is_incremental { instance.changed_waits().len() } else { instance.width() };
        let saved = storage.save(&mut instance);
        visits += saved.changed_branches.map_or(instance.width(), |changed| changed.len());
        // A few restarts, so that the output is made of what was stored.
        if turn == 7 || turn == 90 {
            instance = storage.restore().unwrap();
        }
        if let Some(due) = due {
            now = due;
        } else if let Some(call) = instance.awaited(workflow).first() {
            instance.answer(call.serial(), Ok(Value::from(turn as usize)), now);
        } else {
            let json = format!(r#"{{"type":"e","source":"s","id":"{turn}","data":{turn}}}"#);
            world.events.push((now, Event::new(json.parse().unwrap()).unwrap()));
        }
    }
    let output = instance.ending().unwrap().unwrap();
    Work { written_bytes: storage.written_bytes, searches: world.searches, visits, output }
}

fn each(count: usize, task: impl Fn(usize) -> String) -> String {
    (0..count).map(task).collect::<Vec<_>>().join(", ")
}

fn fork(count: usize, task: impl Fn(usize) -> String) -> String {
    format!("[all: {{fork: {{branches: [{}]}}}}]", each(count, |n| format!("b{n}: {{{}}}", task(n))))
}

/// The tasks must give the numbers below their count, in order.
#[track_caller]
fn assert_linear(tasks: impl Fn(usize) -> String) {
    let [small, large] = [150, 1500].map(|count| {
        let work = work(&tasks(count));
        assert_eq!(work.output, Value::Array((0..count).map(Value::from).collect()));
        [work.written_bytes, work.searches, work.visits]
    });
    assert!(small.iter().zip(large).all(|(small, large)| large <= 13 * small), "{small:?} and {large:?}");
}

#[test]
fn a_loop_that_hands_its_list_on_stores_it_once() {
    let bytes = |count| {
        let list = format!("list: {{set: '${{ [range({count}) | {{id: .}}] }}'}}");
        let body = "[pause: {wait: PT0S, output: {as: $input}, export: {as: .}}]";
        work(&format!("[{list}, each: {{for: {{in: .}}, do: {body}}}]")).written_bytes
    };
    assert!(bytes(2000) < 12 * bytes(200));
}

#[test]
fn a_task_and_its_undo_cost_the_same_however_many_are_to_be_undone() {
    let undo = "[undo: {wait: PT0S, export: {as: '{last: $item}'}}]";
    let [small, large] = [300, 3000].map(|count| {
        let each = format!(
            "for: {{in: '[range({count})]'}}, do: [pause: {{wait: PT0S, metadata: {{compensate: {undo}}}}}]"
        );
        let body = format!("[each: {{{each}}}, fail: {{raise: {{error: {{type: x, status: 400}}}}}}]");
        let work = work(&format!("[all: {{try: {body}, catch: {{}}, output: {{as: $context.last}}}}]"));
        assert_eq!(work.output, Value::from(0_usize));
        work.written_bytes
    });
    assert!(large < 13 * small, "{small} and {large}");
}

#[test]
fn waking_one_branch_does_not_search_for_the_events_of_all_others() {
    let searches = |count| {
        let emits = each(count, |n| format!("e{n}: {{emit: {{event: {{with: {{type: t{n}}}}}}}}}"));
        let listens = each(count, |n| format!("l{n}: {{listen: {{to: {{one: {{with: {{type: t{n}}}}}}}}}}}"));
        work(&format!("[{emits}, all: {{fork: {{branches: [{listens}]}}}}]")).searches
    };
    assert!(searches(200) < 12 * searches(20));
}

#[test]
fn a_branch_that_wakes_by_itself_costs_the_same_however_many_there_are() {
    assert_linear(|count| {
        fork(count, |n| format!("wait: {{seconds: {}}}, output: {{as: '{n}'}}", 1 + n * 7 % count))
    });
}

#[test]
fn an_answer_costs_the_same_however_many_branches_await_one() {
    for yields in [true, false] {
        assert_linear(|count| {
            fork(count, |_| format!("run: {{shell: {{command: x}}}}, metadata: {{yield: {yields}}}"))
        });
    }
}

#[test]
fn an_event_costs_the_same_however_many_branches_listen_for_others() {
    for filter in [
        "{with: {type: e}, correlate: {n: {from: .data, expect: 'N'}}}",
        "{with: {type: e, source: s, data: N}}",
    ] {
        let listen = format!("listen: {{to: {{one: {filter}}}}}, output: {{as: '.[0]'}}");
        assert_linear(|count| fork(count, |n| listen.replace('N', &n.to_string())));
    }
}

#[test]
fn an_event_costs_the_same_however_many_have_been_gathered() {
    // Events this large soon make the instance a large one.
    let listen = |count| {
        format!("listen: {{to: {{any: [with: {{type: e}}], until: length >= {count}}}, read: envelope}}")
    };
    for body in ["", ", foreach: {do: [keep: {set: '${ . }'}]}"] {
        assert_linear(|count| format!("[all: {{{}{body}, output: {{as: map(.data)}}}}]", listen(count)));
    }
}

#[test]
fn a_journal_stays_in_proportion_to_its_instance_and_a_gap_in_it_is_noticed() {
    let ticks = "tick: {for: {in: '[range(500)]'}, do: [pause: {wait: PT1S}]}";
    let sleepers = each(100, |n| format!("b{n}: {{wait: PT1H}}"));
    let library = read(&format!("[all: {{fork: {{branches: [{ticks}, {sleepers}]}}}}]"));
    let workflow = library.get("w.yaml").unwrap();
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    let mut storage = Storage::default();
    let mut now = 0;
    let mut sizes = Vec::new();
    while sizes.len() < 400 || storage.parts.len() < 4 {
        now = instance.advance(workflow, &mut Simulated::default(), now).unwrap();
        storage.save(&mut instance);
        sizes.push(storage.parts.values().map(String::len).sum::<usize>());
    }
    assert!(sizes.iter().all(|&size| size < 3 * sizes[0]));
    storage.parts.pop_last();
    assert_eq!(storage.restore().err().unwrap(), "an instance is damaged: a part is missing");
}
