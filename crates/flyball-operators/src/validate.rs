use flyball_component::settings::AnyTree;
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{MessageError, OperatorContext, Transform};
use flyball_workflow::Schema;
use flyball_yaml::{ConfigError, Verbatim};
use schemars::JsonSchema;
use serde::Deserialize;

/// Passes on the messages that fit a JSON Schema. The others fail with the type `validation`, and the place that does not fit.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Validate {
    /// The schema, or its file in JSON or YAML, relative to this file. It cannot refer to other files.
    #[serde(rename = "schema")]
    #[schemars(with = "serde_json::Value", extend("format" = "text or mapping"))]
    _schema: AnyTree,
}

struct ValidateStep(Schema);

impl Component for Validate {
    const NAME: &str = "validate";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let node = context.settings.get("schema").unwrap_or(context.settings);
        let mut document =
            if node.scalar().is_some() { node.to_value(context.compiler) } else { node.to_value(&Verbatim) }?;
        if let Some(file) = document.as_str() {
            let file = context
                .flow
                .files
                .open(&context.relative_path(file.as_ref()))
                .map_err(|invalid| node.error(invalid))?;
            document = file.root().to_value(&Verbatim).map_err(|error| node.error(file.explain(&error)))?;
        }
        Ok(Built::transform(ValidateStep(Schema::new(&document).map_err(|reason| node.error(reason))?)))
    }
}

impl Transform for ValidateStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            match self.0.check(message.value()) {
                Ok(()) => input.send(0, message),
                Err(reason) => input.fail(&message, MessageError::new("validation", 400, reason)),
            }
        }
    }
}
