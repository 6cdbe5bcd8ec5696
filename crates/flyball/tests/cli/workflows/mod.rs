//! Workflows, from the command line and in flows.

mod branches;
mod calls;
mod config_errors;
mod crashes;
mod events;
mod faults;
mod in_flows;
mod instances;
mod kit;
mod large;
mod tasks;
mod undoing;

use serde_json::{Value, json};

use crate::test_dir::{Run, STATE, TestDir, eventually, json_lines};

/// A workflow named `name` with these further keys.
fn named(name: &str, rest: &str) -> String {
    format!("document: {{dsl: 1.0.3, namespace: test, name: {name}, version: 1.0.0}}\n{rest}\n")
}

/// A list of tasks, each written as the inside of a flow mapping. They are named t0, t1…
fn list(tasks: &[&str]) -> String {
    let items = tasks.iter().enumerate().map(|(index, task)| format!("{{t{index}: {{{task}}}}}"));
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn workflow(tasks: &[&str]) -> String {
    named("main", &format!("do: {}", list(tasks)))
}

fn fork(compete: bool, branches: &[&[&str]]) -> String {
    let branches: Vec<_> = branches.iter().map(|tasks| format!("do: {}", list(tasks))).collect();
    format!(
        "fork: {{compete: {compete}, branches: {}}}",
        list(&Vec::from_iter(branches.iter().map(String::as_str)))
    )
}

fn trace(text: &str) -> String {
    format!("emit: {{event: {{with: {{type: trace, data: '{text}'}}}}}}")
}

fn listen(kind: &str) -> String {
    format!("listen: {{to: {{one: {{with: {{type: {kind}}}}}}}}}")
}

/// One line for each type and data, numbered as ids.
fn events(events: &[(&str, Value)]) -> String {
    let line = |(id, (kind, data)): (usize, &(&str, Value))| {
        format!(
            "{}\n",
            json!({"specversion": "1.0", "id": id.to_string(), "source": "test", "type": kind, "data": data})
        )
    };
    events.iter().enumerate().map(line).collect()
}

fn parsed(run: Run) -> Value {
    json_lines(&run.ok()).remove(0)
}

/// The error of a run that must have faulted.
#[track_caller]
fn fault(run: Run) -> Value {
    assert_eq!(run.code, Some(1), "{}{}", run.out, run.err);
    serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{}", run.err))
}

impl TestDir {
    fn output(&self, tasks: &[&str]) -> Value {
        parsed(self.run(&workflow(tasks), &[]))
    }

    /// The data of what has been emitted to `out.jsonl`.
    fn traces(&self) -> String {
        let whole =
            self.lines("out.jsonl").into_iter().filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        whole.map(|event| event["data"].as_str().unwrap().to_string()).collect::<Vec<_>>().join(" ")
    }

    fn shown(&self, id: &str) -> Value {
        serde_json::from_str(&self.on_state(&["instances", "show", id, "--json"]).out).unwrap_or_default()
    }

    #[track_caller]
    fn await_status(&self, id: &str, status: &str) {
        eventually(|| self.shown(id)["status"] == status);
    }
}
