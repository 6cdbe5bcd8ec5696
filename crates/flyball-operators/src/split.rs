use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Grouping};
use flyball_engine::{OperatorContext, Transform};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes an expression that gives a list, and sends each item as a message. A later `join` gathers them again.
/// See [Fan-out](../how-to/fan-out.md#split-and-join).
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Split(Expression);

struct SplitStep(Compiled);

impl Component for Split {
    const NAME: &str = "split";
    const GROUPING: Grouping = Grouping::Split;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        Ok(Built::transform(SplitStep(context.compiler.expression(&self.0)?)))
    }
}

impl Transform for SplitStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            match self.0.list("split", &message, input.origin()) {
                Ok(items) => input.send_parts(&message, &items),
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn needs(&self, _downstream: &Projection) -> Projection {
        self.0.needs()
    }
}
