//! `read_events`. A workflow in another process emits the events, on the same state.

use std::sync::Mutex;

use crate::adapter::{Ability, Adapter, Channel, Check, Server, Sink, Source};
use crate::flow::Flow;
use crate::message::{Message, to_lines};

#[derive(Default)]
pub struct Events {
    /// How many runs have emitted. Only one process at a time runs the workflows of a state.
    runs: Mutex<usize>,
}

impl Adapter for Events {
    const VERBS: &[&str] = &["read_events"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Ok(self)
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Err("it is no sink")
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Err("the events are in Flyball's own state")
    }

    fn exemption(&self, check: Check) -> Option<&'static str> {
        (check == Check::Backlog).then_some("workflows take minutes to emit that much in a debug build")
    }
}

impl Source for Events {
    fn source(&self, channel: &Channel) -> Vec<String> {
        vec![format!("read_events: {}", channel.part), "map: .data".into()]
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        let mut runs = self.runs.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *runs += 1;
        let dir = &channel.sandbox.dir;
        let document = "document: {dsl: 1.0.3, namespace: test, name: emit, version: 1.0.0}";
        let event = format!("{{type: {}, data: '${{ . }}'}}", channel.part);
        dir.put("emit.yaml", format!("{document}\ndo: [{{emit: {{emit: {{event: {{with: {event}}}}}}}}}]"));
        dir.put("events.jsonl", to_lines(messages));
        let start = format!("workflow: {{file: emit.yaml, id: '{runs}-${{ .n }}'}}");
        Flow::start(dir, "emitter", &["read_file: events.jsonl", &start]).ends_with(0);
    }
}
