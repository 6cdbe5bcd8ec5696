//! Ten times the items or branches is about ten times the work.

use flyball_json::Value;
use flyball_workflow::Instance;

use crate::support::{Simulated, library};

/// Runs to the end. Gives the bytes that were stored, and how often an event was searched for.
fn work(tasks: &str) -> (usize, usize) {
    let text = format!("document: {{dsl: 1.0.3, namespace: a, name: b, version: 1.0.0}}\ndo: {tasks}");
    let library = library(&text).unwrap();
    let workflow = library.get("w.yaml").unwrap();
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    let mut world = Simulated::default();
    let mut bytes = 0;
    let mut now = 0;
    while let Some(due) = instance.advance(workflow, &mut world, now) {
        let saved = instance.save().unwrap();
        bytes += saved.state.len() + saved.new_parts.iter().map(|(_, json)| json.len()).sum::<usize>();
        now = due;
    }
    instance.ending().unwrap().unwrap();
    (bytes, world.searches)
}

#[test]
fn a_loop_that_hands_its_list_on_stores_it_once() {
    let bytes = |count| {
        let list = format!("list: {{set: '${{ [range({count}) | {{id: .}}] }}'}}");
        let body = "[pause: {wait: PT0S, output: {as: $input}, export: {as: .}}]";
        work(&format!("[{list}, each: {{for: {{in: .}}, do: {body}}}]")).0
    };
    assert!(bytes(2000) < 12 * bytes(200));
}

#[test]
fn waking_one_branch_does_not_search_for_the_events_of_all_others() {
    let searches = |count| {
        let each = |task: &dyn Fn(usize) -> String| (0..count).map(task).collect::<Vec<_>>().join(", ");
        let emits = each(&|n| format!("e{n}: {{emit: {{event: {{with: {{type: t{n}}}}}}}}}"));
        let listens = each(&|n| format!("l{n}: {{listen: {{to: {{one: {{with: {{type: t{n}}}}}}}}}}}"));
        work(&format!("[{emits}, all: {{fork: {{branches: [{listens}]}}}}]")).1
    };
    assert!(searches(200) < 12 * searches(20));
}
