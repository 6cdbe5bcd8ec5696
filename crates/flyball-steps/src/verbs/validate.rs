use flyball_engine::{MessageError, OperatorContext, Transform, Work};
use flyball_workflow::Schema;
use flyball_yaml::{ConfigError, Verbatim};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::AnyTree;

/// Passes on the messages that fit a JSON Schema. The others fail with the type `validation`, and the place that does not fit.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Validate {
    /// The schema, or its file in JSON or YAML, relative to this file. It cannot refer to other files.
    #[serde(rename = "schema")]
    #[schemars(with = "serde_json::Value", extend("format" = "text or mapping"))]
    _schema: AnyTree,
}

struct Validating(Schema);

impl Verb for Validate {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let node = context.settings.get("schema").unwrap_or(&context.settings).clone();
        let mut document = if node.scalar().is_some() {
            node.to_value(&context.compiler)
        } else {
            node.to_value(&Verbatim)
        }?;
        if let Some(file) = document.as_str() {
            let file = context
                .files
                .open(&context.nesting.beside(file.as_ref()))
                .map_err(|invalid| node.error(invalid))?;
            document =
                file.root().to_value(&Verbatim).map_err(|mistake| node.error(file.explain(&mistake)))?;
        }
        Ok(Work::Transform(Box::new(Validating(
            Schema::new(&document).map_err(|reason| node.error(reason))?,
        ))))
    }
}

impl Transform for Validating {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            match self.0.check(message.value()) {
                Ok(()) => turn.send(0, message),
                Err(reason) => turn.fail(&message, MessageError::new("validation", 400, reason)),
            }
        }
    }
}
