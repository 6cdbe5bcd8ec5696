use flyball_component::{BuildContext, Built, Component, Grouping};
use flyball_engine::{StepId, Work};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Written `join: {}`. Gathers what has come of the parts of the last `split` into a list, in order, even an
/// empty one. If a part has failed, the others finish and then the message that was split fails.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Join {}

impl Component for Join {
    const NAME: &str = "join";
    const GROUPING: Grouping = Grouping::Join;

    fn build(self, _context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        // Which split it is becomes known when the steps are wired.
        Ok(Built::new(Work::Join(StepId::default())))
    }
}
