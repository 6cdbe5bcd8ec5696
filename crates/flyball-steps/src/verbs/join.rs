use flyball_engine::{StepId, Work};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;

/// Written `join: {}`. Gathers what has come of the parts of the last `split` into a list, in order, even an
/// empty one. If a part has failed, the others finish and then the message that was split fails.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Join {}

impl Verb for Join {
    fn build(self, _context: &mut Context) -> Result<Work, ConfigError> {
        // Which split it is becomes known when the steps are wired.
        Ok(Work::Join(StepId::default()))
    }
}
