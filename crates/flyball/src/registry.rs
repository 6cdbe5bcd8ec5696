//! The verbs and formats that flows can use.

use crate::extension::{self, Format, Sink, Source, StatefulStep};

/// The verbs and formats that flows can use. One that is added takes the place of any with its name.
#[derive(Clone)]
#[must_use]
pub struct Registry(pub(crate) flyball_component::Registry);

impl Registry {
    /// Those that Flyball has, as far as its cargo features include them.
    pub fn new() -> Self {
        let mut registry = flyball_component::Registry::default();
        flyball_connectors::register(&mut registry);
        flyball_operators::register(&mut registry);
        flyball_tasks::register(&mut registry);
        flyball_workflow_host::register(&mut registry);
        Self(registry)
    }

    /// Adds a source.
    pub fn source<S: Source>(mut self) -> Self {
        self.0.add_verb(extension::source_verb::<S>());
        self
    }

    /// Adds a sink.
    pub fn sink<S: Sink>(mut self) -> Self {
        self.0.add_verb(extension::sink_verb::<S>());
        self
    }

    /// Adds a step that remembers.
    pub fn stateful_step<S: StatefulStep>(mut self) -> Self {
        self.0.add_verb(extension::stateful_verb::<S>());
        self
    }

    /// Adds a format, for files, requests, brokers, `decode` and `encode` alike.
    pub fn format(mut self, format: impl Format) -> Self {
        self.0.formats.add(extension::FormatAdapter::new(format));
        self
    }

    /// The JSON Schema of flow files with these verbs, as `flyball schema` prints it.
    #[must_use]
    pub fn schema(&self) -> String {
        flyball_flow::flow_schema(&self.0)
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}
