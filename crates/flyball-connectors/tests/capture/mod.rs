//! Runs a flow that has one more verb, `capture`, which records the messages that reach it.

use std::path::Path;
use std::sync::Arc;

use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError, SinkOptions};
use flyball_component::{BuildContext, Built, Component, Logger, Registry, Role, Services};
use flyball_engine::{Message, MessageError, Origin};
use flyball_flow::{Environment, Flow, Submission};
use flyball_yaml::{ConfigError, Document};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Capture {}

#[derive(Default)]
struct Captured(Mutex<Vec<String>>);

struct CaptureSink(Arc<Captured>);

/// Gives the captured messages as text, or the error that has ended the run.
pub fn run(services: Services, yaml: &str) -> Result<Vec<String>, String> {
    let mut registry = Registry::default();
    flyball_operators::register(&mut registry);
    flyball_connectors::register(&mut registry);
    registry.add::<Capture>();
    let captured = services.shared.get_or_insert_with(Captured::default);
    let environment = Environment::new(services, registry);

    let document = Document::parse("test.yaml", yaml).unwrap();
    let flow = Flow::load(Path::new("test.yaml"), document, &environment, Submission::default()).unwrap();
    flow.claim().unwrap();
    let finished = flow.run_to_end(&environment, Logger::none(), || false);
    match finished.outcome.error {
        Some(error) => Err(error.to_string()),
        None => Ok(std::mem::take(&mut captured.0.lock())),
    }
}

impl Component for Capture {
    const NAME: &'static str = "capture";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let captured = context.services().shared.get().unwrap();
        Ok(sink::build(CaptureSink(captured), SinkOptions::new("memory"), context))
    }
}

impl BatchSink for CaptureSink {
    type Item = String;

    fn encode(&self, message: &Message, _origin: &dyn Origin) -> Result<String, MessageError> {
        Ok(message.value().to_text().into())
    }

    async fn write(&self, items: &Items<String>) -> Result<Vec<Outcome>, SinkError> {
        self.0.0.lock().extend_from_slice(items);
        Ok(vec![Outcome::Written; items.len()])
    }
}
