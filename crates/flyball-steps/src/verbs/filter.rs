use flyball_engine::{OperatorContext, Transform, Work};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::{Compiled, Expression};

/// Takes an expression, and passes on the messages for which it gives anything but `false` or `null`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter(Expression);

struct Filtering(Compiled);

impl Verb for Filter {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        Ok(Work::Transform(Box::new(Filtering(context.compiler.condition(&self.0)?))))
    }
}

impl Transform for Filtering {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            match self.0.holds(&message, turn.origin()) {
                Ok(true) => turn.send(0, message),
                Ok(false) => {}
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn needs(&self, downstream: &Projection) -> Projection {
        self.0.needs().union(downstream)
    }
}
