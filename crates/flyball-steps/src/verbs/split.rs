use flyball_engine::{OperatorContext, Transform, Work};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::{Compiled, Expression};

/// Takes an expression that gives a list, and sends each item as a message. A later `join` gathers them again.
/// See [Fan-out](fan-out.md#split-and-join).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Split(Expression);

struct Splitting(Compiled);

impl Verb for Split {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        Ok(Work::Transform(Box::new(Splitting(context.compiler.expression(&self.0)?))))
    }
}

impl Transform for Splitting {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            match self.0.list("split", &message, turn.origin()) {
                Ok(items) => turn.send_parts(&message, &items),
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn needs(&self, _downstream: &Projection) -> Projection {
        self.0.needs()
    }
}
