use flyball_engine::{Transform, Turn, Work};
use flyball_json::Needs;
use flyball_yaml::Mistake;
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
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        Ok(Work::Transform(Box::new(Filtering(context.compiler.condition(&self.0)?))))
    }
}

impl Transform for Filtering {
    fn apply(&self, turn: &mut Turn<'_>) {
        while let Some(message) = turn.take() {
            match self.0.holds(&message, turn.origin()) {
                Ok(true) => turn.send(0, message),
                Ok(false) => {}
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn needs(&self, downstream: &Needs) -> Needs {
        self.0.needs().union(downstream)
    }
}
