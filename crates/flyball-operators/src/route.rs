use std::collections::BTreeMap;

use flyball_component::settings::{Compiled, Expression, Ordered};
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes a mapping of port names to conditions. A message leaves by the first port whose condition holds, or
/// else by the port `other`. Later steps read a port with `input: step.port`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Route(#[schemars(with = "BTreeMap<String, Expression>")] Ordered<Expression>);

struct RouteStep {
    conditions: Vec<Compiled>,
    other: usize,
}

impl Component for Route {
    const NAME: &str = "route";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        if self.0.is_empty() {
            return Err(context.settings.error("`route` needs ports, as in `route: {large: .total > 100}`"));
        }
        if let Some((port, _)) = self.0.iter().find(|(port, _)| port.text() == "error") {
            return Err(
                port.error("every step has a port `error`, for its failures; give this one another name")
            );
        }
        let conditions = self.0.iter().map(|(_, condition)| context.compiler.condition(condition));
        let conditions = conditions.collect::<Result<_, _>>()?;
        let mut ports = Vec::from_iter(self.0.iter().map(|(port, _)| port.text().to_string()));
        let other = ports.iter().position(|port| port == "other").unwrap_or(ports.len());
        if other == ports.len() {
            ports.push("other".into());
        }
        Ok(Built { ports, ..Built::transform(RouteStep { conditions, other }) })
    }
}

impl RouteStep {
    fn port(&self, message: &Message, origin: &dyn Origin) -> Result<usize, MessageError> {
        for (port, condition) in self.conditions.iter().enumerate() {
            if condition.holds(message, origin)? {
                return Ok(port);
            }
        }
        Ok(self.other)
    }
}

impl Transform for RouteStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            match self.port(&message, input.origin()) {
                Ok(port) => input.send(port, message),
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn needs(&self, downstream: &Projection) -> Projection {
        self.conditions.iter().fold(downstream.clone(), |needs, condition| needs.union(&condition.needs()))
    }
}
