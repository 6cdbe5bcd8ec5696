//! The verb `signal`. A message is passed on only once its event is stored.

use std::sync::Arc;

use flyball_component::meta::message_id;
use flyball_component::settings::{AnyTree, Duration, Pattern, Template, Tree};
use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, SideOutput};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Object;
use flyball_workflow::Event;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{Topic, WorkflowSource};
use super::{flow_registration, sink_options};
use crate::event::event_with_default_id;
use crate::host::EventOptions;
use crate::time::microseconds;
use crate::workflows::Workflows;

const UNCLAIMED: &str = "unclaimed";

/// Stores a CloudEvent for workflows, once for each source and id, and passes the message on. See
/// [Workflows](workflows.md#events).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Signal {
    /// The event's type.
    #[serde(rename = "type")]
    kind: Template,
    /// Its data. Default: the message.
    #[serde(rename = "data")]
    _data: Option<AnyTree>,
    /// Its id. Default: `$meta.id`.
    id: Option<Template>,
    /// Its source. Default: `/flyball/` and its type.
    source: Option<Template>,
    /// Its subject.
    subject: Option<Template>,
    /// If no instance has taken it after this long, it is withdrawn and leaves by the port `unclaimed`. Default: it is
    /// kept for 30 days.
    within: Option<Duration>,
}

struct EventSink {
    workflows: Workflows,
    attributes: Vec<(&'static str, Pattern)>,
    data: Option<Tree>,
    options: Arc<EventOptions>,
}

impl Component for Signal {
    const NAME: &'static str = "signal";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let templates =
            [("type", Some(self.kind)), ("id", self.id), ("source", self.source), ("subject", self.subject)];
        let mut attributes = Vec::new();
        for (key, template) in templates {
            if let Some(template) = template {
                attributes.push((key, context.compiler.pattern(&template.0)?));
            }
        }

        let registration = flow_registration(context)?;
        let expires_after = self.within.map(|within| microseconds(within.0));
        let mut options = EventOptions { expires_after, ..EventOptions::default() };
        let mut side_output = None;
        if context.loader.is_port_read(UNCLAIMED) {
            if expires_after.is_none() {
                return Err(context.settings.error(
                    "`unclaimed` gets the events that nobody takes in time; say how long that is with `within`",
                ));
            }
            let channel = format!("unclaimed in {}/{}", context.flow.name, context.step);
            registration.add_expiry_channel(&channel);
            options.unclaimed_channel = Some(channel.clone());
            let source =
                Box::new(WorkflowSource::new(Topic::Unclaimed { channel }, registration.clone(), context));
            side_output = Some(SideOutput { source, port: Some(UNCLAIMED), main_port: None });
        }

        let sink = EventSink {
            workflows: registration.workflows.clone(),
            attributes,
            data: context.tree("data")?,
            options: options.into(),
        };
        Ok(Built { side_output, ..sink::build(sink, sink_options(), context) })
    }
}

impl BatchSink for EventSink {
    type Item = Event;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Event, MessageError> {
        let mut attributes = Object::new();
        for (key, pattern) in &self.attributes {
            attributes.insert((*key).into(), pattern.required_text(key, message, origin)?.into());
        }
        let data = match &self.data {
            Some(data) => data.value(message, origin)?,
            None => message.value().clone(),
        };
        attributes.insert("data".into(), data);
        event_with_default_id(&attributes, &message_id(message, origin))
            .map_err(|error| MessageError::new("expression", 400, error))
    }

    async fn write(&self, items: &Items<Event>) -> Result<Vec<Outcome>, SinkError> {
        let events = items.shared();
        let options = self.options.clone();
        let stored = self.workflows.execute(move |round| {
            for event in events.iter() {
                round.signal(event, &options)?;
            }
            Ok(())
        });
        stored.map_err(|error| SinkError::Fatal(error.to_string()))?;
        Ok(vec![Outcome::Written; items.len()])
    }
}
