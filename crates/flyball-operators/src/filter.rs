use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{OperatorContext, Transform};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes an expression, and passes on the messages for which it gives anything but `false` or `null`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Filter(Expression);

struct FilterStep(Compiled);

impl Component for Filter {
    const NAME: &str = "filter";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        Ok(Built::transform(FilterStep(context.compiler.condition(&self.0)?)))
    }
}

impl Transform for FilterStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            match self.0.holds(&message, input.origin()) {
                Ok(true) => input.send(0, message),
                Ok(false) => {}
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn needs(&self, downstream: &Projection) -> Projection {
        self.0.needs().union(downstream)
    }
}
