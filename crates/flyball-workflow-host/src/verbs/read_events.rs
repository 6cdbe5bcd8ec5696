//! The verb `read_events`.

use flyball_component::{BuildContext, Built, Capabilities, Component, Role, SourceEnd};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flow_registration;
use super::source::{Topic, WorkflowSource};

/// A source of the CloudEvents that workflows emit. With `--state`, each is read once across runs. It ends with the flow's
/// own `workflow` steps, and never if there are none.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadEvents {
    /// The type of the events. Default: all.
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Component for ReadEvents {
    const NAME: &'static str = "read_events";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let reader = format!("{}/{}/{}", context.flow.name, context.step, context.flow.id);
        let topic = Topic::Emitted { reader, kind: self.kind };
        let source = WorkflowSource::new(topic, flow_registration(context)?, context);
        Ok(Built::source(source)
            .with(Capabilities { end: SourceEnd::WithProducers, ..Capabilities::default() }))
    }
}
