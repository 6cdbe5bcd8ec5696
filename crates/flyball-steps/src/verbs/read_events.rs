use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::workflows::{Feed, Topic};

/// A source of the CloudEvents that workflows emit. With `--state`, each is read once across runs. It ends with the flow's
/// own `workflow` steps, and never if there are none.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadEvents {
    /// The type of the events. Default: all.
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Verb for ReadEvents {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        context.progress.add_source();
        context.reads_events = true;
        let reader = format!("{}/{}/{}", context.flow, context.step, context.id);
        Ok(Work::Source(Box::new(Feed::new(Topic::Emitted { reader, kind: self.kind }, context))))
    }
}
